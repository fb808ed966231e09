//! The faults, by what they strike.

mod disk;
#[cfg(feature = "long-tests")]
mod failovers;
mod ledger;
mod links;
mod nodes;
mod rabbitmq;
mod redis;

use rustix::process::Signal;

use super::node::Node;
use crate::servers::{Daemon, SqlKind};

/// SIGKILL and a new start, or SIGSTOP and SIGCONT.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Harm {
    Killed,
    Frozen,
}

impl Harm {
    /// Of the case in which this befalls `victim`.
    fn name(self, victim: &str) -> String {
        format!("{victim} {}", if self == Self::Killed { "killed" } else { "frozen" })
    }

    fn strike(self, server: &Daemon) {
        match self {
            Self::Killed => server.kill(),
            Self::Frozen => server.freeze(),
        }
    }

    async fn undo(self, server: &Daemon) {
        match self {
            Self::Killed => server.run().await,
            Self::Frozen => server.thaw(),
        }
    }

    async fn strike_node(self, node: &mut Node) {
        match self {
            Self::Killed => drop(node.stop(Signal::KILL).await),
            Self::Frozen => node.freeze().await,
        }
    }

    async fn undo_on_node(self, node: &mut Node) {
        match self {
            Self::Killed => node.start().await,
            Self::Frozen => node.thaw(),
        }
    }
}

fn name_of(kind: SqlKind) -> &'static str {
    match kind {
        SqlKind::Postgres => "PostgreSQL",
        SqlKind::MySql => "MariaDB",
    }
}
