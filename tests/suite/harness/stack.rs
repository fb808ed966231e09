//! The back ends that a case runs on, and the nodes that it starts on them in this process.

use std::{
    ops::Deref,
    sync::{Arc, Weak},
};

use doorbuster::{app::App, clock::SystemClock, config::Settings, engine::Engine};
use doorbuster_core::Clock;
use doorbuster_ledger::Ledger;
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{ADMIN_KEY, Site, TOKEN_SECRET, eventually};

const LENIENT: &[(&str, u32)] = &[
    ("--buyer-rate", 0),
    ("--address-rate", 0),
    ("--sign-in-rate", 0),
    ("--redis-timeout-ms", 20_000),
    ("--amqp-timeout-ms", 20_000),
];

/// Makes each `async fn(&Stack)` a test per stack, named `<stack>::<case>`.
///
/// To add a stack, add a line here and a constructor of the same name to [`Stack`]. Name it for its servers:
/// scripts/test picks by name the cases to run again on other versions.
#[macro_export]
macro_rules! on_every_stack {
    ($($case:ident),+ $(,)?) => {
        $crate::on_stack!(embedded: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(postgres: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(mysql: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(embedded_redis_rabbitmq: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(postgres_redis_rabbitmq: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(mysql_redis_rabbitmq: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(postgres_redis: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(postgres_rabbitmq: $($case),+);
    };
}

/// Like [`on_every_stack`], for cases in which Redis and RabbitMQ have no part.
#[macro_export]
macro_rules! on_every_ledger {
    ($($case:ident),+ $(,)?) => {
        $crate::on_stack!(embedded: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(postgres: $($case),+);
        #[cfg(feature = "system-tests")]
        $crate::on_stack!(mysql: $($case),+);
    };
}

#[macro_export]
macro_rules! on_stack {
    ($stack:ident: $($case:ident),+) => {
        mod $stack {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                let stack = $crate::harness::Stack::$stack().await;
                super::$case(&stack).await;
                stack.audit().await;
            }
        )+}
    };
}

/// Empty back ends for one case, and the flags that lead a node to them.
pub struct Stack {
    pub(super) flags: Vec<String>,
    #[cfg(feature = "system-tests")]
    pub(super) database: Option<crate::servers::Database>,
    folder: TempDir,
    nodes: TaskTracker,
    stop: CancellationToken,
}

pub struct NodeBuilder {
    flags: Vec<String>,
    clock: Arc<dyn Clock>,
    is_demo: bool,
    nodes: TaskTracker,
    stop: CancellationToken,
}

/// It runs until it is stopped or its case ends.
pub struct Node {
    site: Site,
    /// Weak, so that a handle does not keep a stopped node's ledger open.
    engine: Weak<Engine>,
    stop: CancellationToken,
    running: JoinHandle<()>,
}

impl Stack {
    pub async fn embedded() -> Self {
        Self::with_flags(Vec::new())
    }

    pub fn with_flags(flags: Vec<String>) -> Self {
        Self {
            flags,
            #[cfg(feature = "system-tests")]
            database: None,
            folder: TempDir::new().unwrap(),
            nodes: TaskTracker::new(),
            stop: CancellationToken::new(),
        }
    }

    pub fn node(&self) -> NodeBuilder {
        let own = [
            "--listen=127.0.0.1:0".to_owned(),
            format!("--data-dir={}", self.folder.path().display()),
            format!("--admin-key={ADMIN_KEY}"),
            format!("--token-secret={TOKEN_SECRET}"),
        ];
        NodeBuilder {
            flags: own.into_iter().chain(self.flags.clone()).collect(),
            clock: Arc::new(SystemClock),
            is_demo: false,
            nodes: self.nodes.clone(),
            stop: self.stop.child_token(),
        }
    }

    /// Of an embedded ledger.
    pub fn ledger_path(&self) -> std::path::PathBuf {
        self.folder.path().join("ledger.sqlite")
    }

    pub async fn start(&self) -> Node {
        self.node().start().await
    }

    pub async fn restart(&self, node: Node) -> Node {
        node.stop().await;
        self.start().await
    }

    /// Stops every node and audits through a new one, which sees only what was stored.
    pub async fn audit(mut self) {
        std::mem::take(&mut self.stop).cancel();
        self.nodes.close();
        self.nodes.wait().await;
        let node = self.start().await;
        assert_eq!(node.ledger().audit_all().await.unwrap().differences, [""; 0], "the books do not balance");
        node.stop().await;
    }
}

impl NodeBuilder {
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    /// As `doorbuster demo` runs it.
    pub fn demo(self) -> Self {
        Self { is_demo: true, ..self }
    }

    /// Only an embedded ledger follows it.
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Cases poll and flood freely, and a machine that stalls must not pass for a dead server. So rate limits are
    /// off and deadlines are long, unless a case sets them.
    pub async fn start(mut self) -> Node {
        for (setting, value) in LENIENT {
            if !self.flags.iter().any(|flag| flag.starts_with(setting)) {
                self.flags.push(format!("{setting}={value}"));
            }
        }
        let mut started = None;
        // A process that another test is spawning holds a copy of the last node's lock until it calls exec.
        eventually("the data folder is free", async || {
            let mut settings = Settings::from_flags(&self.flags).unwrap();
            settings.payments.is_demo = self.is_demo;
            match App::start(settings, self.clock.clone()).await {
                Err(error) if error.to_string().starts_with("another Doorbuster") => {}
                result => started = Some(result.unwrap()),
            }
            started.is_some()
        })
        .await;
        let app = started.unwrap();
        let (site, engine) = (Site::at(app.address().unwrap()), Arc::downgrade(&app.api().engine));
        let stopped = self.stop.clone().cancelled_owned();
        let running = self.nodes.spawn(async { app.run(stopped).await.unwrap() });
        Node { site, engine, stop: self.stop, running }
    }
}

impl Node {
    pub fn ledger(&self) -> Ledger {
        self.engine().ledger().clone()
    }

    pub fn engine(&self) -> Arc<Engine> {
        self.engine.upgrade().expect("the node is running")
    }

    pub async fn stop(self) {
        self.stop.cancel();
        self.running.await.unwrap();
        eventually("the engine is gone", async || self.engine.strong_count() == 0).await;
    }
}

impl Deref for Node {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}
