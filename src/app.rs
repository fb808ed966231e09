//! Wires a node together from its settings.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, bail};
use doorbuster_core::Clock;
use doorbuster_ledger::{Access, Ledger, SqliteFile};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    config::Settings,
    data_dir::{DataDir, DataDirLock, Secret},
    engine::{Engine, NodeId, Parts},
    guard::{AdminKey, Tokens},
    http::{self, Api},
    jobs,
};

/// A node that is ready to serve.
pub struct App {
    api: Arc<Api>,
    listener: TcpListener,
    settings: Settings,
    _lock: DataDirLock,
}

impl App {
    pub async fn start(settings: Settings, clock: Arc<dyn Clock>) -> anyhow::Result<Self> {
        let folder = DataDir::at(&settings.data.data_dir);
        let lock = folder.lock()?;
        let admin_key = AdminKey::new(&folder.secret_or_new(Secret::AdminKey, &settings.secrets)?);
        let tokens = Tokens::new(&folder.secret_or_new(Secret::TokenSecret, &settings.secrets)?);

        folder.create_ledger_file()?;
        let path = folder.ledger_path();
        let open = async { Ledger::open(Arc::new(SqliteFile::open(&path, Access::ReadWrite, &clock)?)).await };
        let ledger = open.await.with_context(|| format!("cannot open the ledger {}", path.display()))?;
        let engine = Engine::start(Parts { ledger, clock, node: NodeId::default(), limits: settings.limits() }).await?;

        let listener = http::bind(settings.listen).with_context(|| format!("cannot listen on {}", settings.listen))?;
        Ok(Self { api: Arc::new(Api { engine, tokens, admin_key }), listener, settings, _lock: lock })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn api(&self) -> &Arc<Api> {
        &self.api
    }

    /// Serves until `stop` is ready, then answers the requests in hand and closes the ledger.
    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let mut background = JoinSet::new();
        background.spawn(self.api.engine.clone().run());
        background.spawn(jobs::run(self.api.engine.clone()));
        tokio::select! {
            () = http::serve(self.listener, self.api, self.settings.idle_timeout_seconds, stop) => {}
            // A node without its writer must not go on looking healthy.
            stopped = background.join_next() => bail!("the engine stopped: {stopped:?}"),
        }
        background.shutdown().await;
        Ok(())
    }
}
