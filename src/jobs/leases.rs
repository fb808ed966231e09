//! Keeps a node's id, and perhaps the right to run the jobs, on a ledger that it shares.

use std::time::Duration;

use doorbuster_ledger::{Exclusion, Leases, Ledger, Member, NODE_LEASE_MS};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::engine::{Engine, NodeId};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Membership {
    member: Member,
    leases: Leases,
}

impl Membership {
    /// Fails if the nodes that are running have other secrets.
    pub async fn join(ledger: &Ledger, member: Member) -> anyhow::Result<Self> {
        if ledger.last_seen_nodes_differ(member.clone()).await? {
            // If they are running, this node is refused now; if they were only cut off, they are back within a lease.
            let came_at = Instant::now();
            while !ledger.any_node_running().await? && came_at.elapsed().as_millis() < NODE_LEASE_MS as u128 {
                sleep(HEARTBEAT_INTERVAL).await;
            }
        }
        Ok(Self { leases: ledger.heartbeat(member.clone()).await??, member })
    }

    pub fn node(&self) -> NodeId {
        NodeId(self.leases.node_id)
    }

    /// The others take over at once, instead of when the leases run out.
    pub async fn leave(&self, ledger: &Ledger) {
        if let Err(fault) = ledger.leave(self.member.holder).await {
            tracing::warn!(%fault, "cannot give up this node's leases; they will run out");
        }
    }

    pub(super) fn runs_jobs(&self) -> bool {
        self.leases.runs_jobs
    }

    pub(super) async fn keep(self, engine: &Engine, holds_jobs: &watch::Sender<bool>) -> Exclusion {
        loop {
            sleep(HEARTBEAT_INTERVAL).await;
            let runs_jobs = match engine.ledger().heartbeat(self.member.clone()).await {
                Ok(Ok(leases)) => {
                    engine.set_node(NodeId(leases.node_id));
                    leases.runs_jobs
                }
                Ok(Err(exclusion)) => return exclusion,
                // The follower logs a ledger that fails.
                Err(_) => false,
            };
            if holds_jobs.send_replace(runs_jobs) != runs_jobs {
                tracing::info!(runs_jobs, "the lease on the jobs has moved");
            }
        }
    }
}
