//! One seed, from an empty ledger to the checker's findings.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{runtime::Builder, time::timeout};

use super::{
    checker::{Evidence, Finding, check},
    machines::Cluster,
    people::{self, Desk},
    plan::Plan,
    world::{Reached, World},
};

/// In virtual time. A run takes about 20 s of it.
const RUN_TIME_MAX: Duration = Duration::from_secs(300);

pub struct Report {
    pub findings: Vec<Finding>,
    pub reached: Reached,
    pub trace: Vec<String>,
}

pub fn run(seed: u64, is_traced: bool) -> Report {
    run_narrowed(seed, is_traced, |_| {})
}

/// One thread and a paused clock leave the seed as the only source of chance.
pub fn run_narrowed(seed: u64, is_traced: bool, narrow: fn(&mut Plan)) -> Report {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(async {
        let world = Arc::new(World::new(seed, is_traced, narrow));
        let cluster = Cluster::start(world.clone()).await;
        let desk = Arc::new(Desk::new(world.clone(), cluster.clone()));

        if timeout(RUN_TIME_MAX, people::come_and_go(&desk)).await.is_err() {
            world.breakdowns.lock().push("the run did not end".to_owned());
        }

        let ledger_time = cluster.database.time();
        let audit = cluster.stop_and_audit().await;
        let (calls, commits) = (desk.take_calls(), cluster.database.take_commits());
        let findings = check(&Evidence { world: &world, calls: &calls, commits: &commits, ledger_time, audit: &audit });
        let trace = world.trace.as_ref().map(Mutex::lock).map(|trace| trace.clone()).unwrap_or_default();
        Report { findings, reached: world.reached.lock().clone(), trace }
    })
}
