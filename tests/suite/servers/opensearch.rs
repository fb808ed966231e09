//! One OpenSearch node, from a conda environment.

use std::{env, ops::Deref, path::PathBuf};

use reqwest::Method;
use tokio::sync::OnceCell;

use super::{Daemon, Port, ServerFolder};
use crate::harness::{Call, Site};

const CONDA_VARIABLE: &str = "DOORBUSTER_TEST_OPENSEARCH";
/// It wants a home that it can write to. With only the module that serves HTTP, it starts in half the time.
const MAKE_HOME: &str = r#"mkdir modules plugins logs && cp -r "$0/bin" "$0/config" "$0/lib" . &&
    cp -r "$0/modules/transport-netty4" modules"#;

pub struct OpenSearch(Daemon);

impl OpenSearch {
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<OpenSearch> = OnceCell::const_new();
        SHARED.get_or_init(Self::start).await
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    pub fn call(&self, method: Method, path: &str) -> Call {
        Site::at(([127, 0, 0, 1], self.port()).into()).call(method, path)
    }

    async fn start() -> Self {
        let prefix = PathBuf::from(env::var_os(CONDA_VARIABLE).unwrap_or_else(|| {
            panic!(
                "this test needs OpenSearch: run scripts/test, or set {CONDA_VARIABLE} to the folder of \
                 `micromamba create -p FOLDER -c conda-forge opensearch=2.19.1 openjdk=21`"
            )
        }));
        let (folder, port, transport) = (ServerFolder::new(), Port::reserve(), Port::reserve());
        let mut make_home = folder.command("sh");
        make_home.args(["-c", MAKE_HOME]).arg(prefix.join("libexec/opensearch"));
        let http = port.number();
        let daemon = Daemon::new(folder, port, move |folder| {
            let mut command = folder.command(folder.join("bin/opensearch"));
            command.env("OPENSEARCH_JAVA_HOME", prefix.join("lib/jvm")).env("OPENSEARCH_TMPDIR", folder.path());
            command.env("OPENSEARCH_JAVA_OPTS", "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1");
            command.args(["-Enetwork.host=127.0.0.1", "-Ediscovery.type=single-node"]);
            command.args([format!("-Ehttp.port={http}"), format!("-Etransport.port={transport}")]);
            command.arg("-Ecluster.routing.allocation.disk.threshold_enabled=false");
            // It counts garbage too, and so would refuse requests by chance on a heap this small.
            command.arg("-Eindices.breaker.total.use_real_memory=false");
            command
        });
        daemon.prepare(make_home).await;
        daemon.run().await;
        Self(daemon)
    }
}

impl Deref for OpenSearch {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.0
    }
}
