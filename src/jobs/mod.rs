//! Work that nobody asks for by a request.

mod backlog_age;
mod consumer;
mod expiry;
mod folding;
mod gate_resets;
mod jwks;
mod leases;
mod rate_sharing;

use std::sync::Arc;

use doorbuster_ledger::Exclusion;
use tokio::sync::watch;

pub use self::{jwks::Jwks, leases::Membership, rate_sharing::share_rates};
use crate::engine::Engine;

/// Runs this node's jobs until it is dropped, or the other nodes shut it out. `membership` is `None` for the one
/// node of an embedded ledger.
pub async fn run(engine: Arc<Engine>, membership: Option<Membership>, is_worker: bool) -> Exclusion {
    let holds_lease = watch::Sender::new(membership.as_ref().is_none_or(Membership::runs_jobs));
    let heartbeats = async {
        match membership {
            Some(membership) => membership.keep(&engine, &holds_lease).await,
            None => std::future::pending().await,
        }
    };
    let consume = async {
        if is_worker {
            consumer::run(&engine).await;
        }
    };
    let work = async {
        tokio::join!(consume, backlog_age::run(&engine), run_leased(&engine, holds_lease.subscribe()));
    };
    tokio::select! {
        biased;
        exclusion = heartbeats => exclusion,
        () = work => unreachable!("the leased jobs never end"),
    }
}

/// The jobs that one node runs for all. Each is harmless if two nodes overlap for a moment.
async fn run_leased(engine: &Engine, mut holds_lease: watch::Receiver<bool>) {
    loop {
        let _ = holds_lease.wait_for(|holds| *holds).await.map(drop);
        engine.metrics().runs_jobs.set(1);
        tokio::select! {
            biased;
            _ = holds_lease.wait_for(|holds| !*holds) => {}
            _ = async { tokio::join!(expiry::run(engine), gate_resets::run(engine), folding::run(engine)) } => {}
        }
        engine.metrics().runs_jobs.set(0);
    }
}
