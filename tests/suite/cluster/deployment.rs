//! Nodes of the real binary that share their servers.

use serde_json::json;
use tokio::process::Command;

use crate::{
    binary::process::{Finished, Folder, KNOWN_SECRETS, Process, SERVE, Server},
    harness::Site,
    servers::Database,
};

pub struct Deployment {
    pub folder: Folder,
    flags: Vec<String>,
}

impl Deployment {
    /// With an embedded ledger, until it is given another.
    pub fn new() -> Self {
        Self { folder: Folder::new(), flags: Vec::new() }
    }

    pub fn on(database: &Database) -> Self {
        Self::new().with("ledger", &database.url())
    }

    pub fn with(mut self, setting: &str, value: &str) -> Self {
        self.flags.push(format!("--{setting}={value}"));
        self
    }

    pub fn serve(&self) -> Command {
        let mut command = self.folder.command(&SERVE);
        command.args(&self.flags).envs(KNOWN_SECRETS);
        command
    }

    pub async fn start(&self) -> Server {
        Server::start(&mut self.serve()).await
    }

    pub async fn start_as(&self, role: &str) -> Server {
        Server::start(self.serve().args(["--role", role])).await
    }
}

/// Runs a node that is expected not to start.
pub async fn attempt(command: &mut Command) -> Finished {
    let finished = Process::spawn(command).finish().await;
    assert!(!finished.stdout.contains("Listening"), "{finished:?}");
    finished
}

/// `name` is without its `doorbuster_`, and with any labels.
pub async fn metric(node: &Site, name: &str) -> f64 {
    let value = node.metric(name).await;
    assert!(!value.is_nan(), "there is no metric {name}");
    value
}

/// Opens a sale and sells its one unit.
pub async fn assert_sells(node: &Site) {
    let operator = node.open_sale(1, json!({})).await;
    node.buyer("alice").buy().await.created();
    assert_eq!(operator.counts().await, [0, 1, 0]);
}
