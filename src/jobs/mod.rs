//! Work that nobody asks for by a request.

mod backlog_age;
mod consumer;
mod expiry;
mod folding;
mod gate_resets;
mod jwks;
mod leases;
mod mail;
mod notices;
mod providers;
mod publishing;
mod rate_sharing;
mod turns;

use std::sync::Arc;

use doorbuster_ledger::Exclusion;
use tokio::sync::watch;

pub use self::{
    jwks::Jwks,
    leases::Membership,
    mail::Mailer,
    providers::watch_providers,
    publishing::{EXCHANGE_CURSOR, publish_events},
    rate_sharing::share_rates,
};
use crate::engine::Engine;

/// Runs this node's jobs until it is dropped, or the other nodes shut it out. `membership` is `None` for the one
/// node of an embedded ledger.
pub async fn run(engine: Arc<Engine>, membership: Option<Membership>, is_worker: bool) -> Exclusion {
    run_with(engine, membership, is_worker, std::future::pending::<()>).await
}

/// Like [`run`]. `more` starts the leased jobs that need more than the engine, each time that this node gets the lease.
pub async fn run_with<More: Future>(
    engine: Arc<Engine>,
    membership: Option<Membership>,
    is_worker: bool,
    more: impl Fn() -> More,
) -> Exclusion {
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
        tokio::join!(consume, backlog_age::run(&engine), run_leased(&engine, holds_lease.subscribe(), more));
    };
    tokio::select! {
        biased;
        exclusion = heartbeats => exclusion,
        () = work => unreachable!("the leased jobs never end"),
    }
}

/// The jobs that one node runs for all. Each is harmless if two nodes overlap for a moment.
async fn run_leased<More: Future>(engine: &Engine, mut holds_lease: watch::Receiver<bool>, more: impl Fn() -> More) {
    loop {
        let _ = holds_lease.wait_for(|holds| *holds).await.map(drop);
        engine.metrics().runs_jobs.set(1);
        let jobs = async {
            tokio::join!(
                expiry::run(engine),
                turns::run(engine),
                gate_resets::run(engine),
                folding::run(engine),
                engine.keep_feed(),
                more()
            );
        };
        tokio::select! {
            biased;
            _ = holds_lease.wait_for(|holds| !*holds) => {}
            () = jobs => {}
        }
        engine.metrics().runs_jobs.set(0);
    }
}
