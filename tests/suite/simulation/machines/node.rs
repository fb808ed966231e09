//! A machine that runs the engine and the jobs, wired as the application wires them, and restarts them when they die.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use doorbuster::{
    config::Role,
    engine::{Engine, NodeId, Parts},
    guard::Seals,
    jobs::{self, Membership},
    payments::Payments,
};
use doorbuster_ledger::{Ledger, Member};
use futures_util::FutureExt;
use parking_lot::Mutex;

use super::{Cluster, bank_link, broker::BrokerLink, clock::SkewedClock, gate::GateLink, process::Process, wire::Wire};
use crate::{harness::TOKEN_SECRET, simulation::faults::Fault};

pub struct Node {
    pub(super) role: Role,
    pub(super) clock: Arc<SkewedClock>,
    process: Mutex<Option<Arc<Process>>>,
    serving: Mutex<Option<Serving>>,
    is_retired: AtomicBool,
}

#[derive(Clone)]
pub struct Serving {
    pub id: NodeId,
    pub engine: Arc<Engine>,
    pub payments: Arc<Payments>,
    pub process: Arc<Process>,
}

impl Node {
    pub(super) fn new(role: Role, clock: Arc<SkewedClock>) -> Self {
        Self { role, clock, process: Mutex::default(), serving: Mutex::default(), is_retired: AtomicBool::new(false) }
    }

    /// `None` while it refuses connections.
    pub fn serving(&self) -> Option<Serving> {
        self.serving.lock().clone()
    }

    pub(super) fn process(&self) -> Option<Arc<Process>> {
        self.process.lock().clone()
    }

    pub(super) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
        self.process().inspect(|process| process.kill());
    }

    pub(super) async fn keep_running(&self, cluster: &Cluster, index: usize) {
        let world = &cluster.world;
        while !self.is_retired.load(Relaxed) {
            let process = Process::new(world.clone(), format!("node {index}"));
            *self.process.lock() = Some(process.clone());
            match process.host(AssertUnwindSafe(self.run(cluster, &process)).catch_unwind()).await {
                None => {}
                Some(Ok(Err(error))) => world.note(format_args!("node {index} cannot start: {error}")),
                Some(Ok(Ok(reason))) => world.breakdowns.lock().push(format!("node {index} stopped: {reason}")),
                Some(Err(_)) => world.breakdowns.lock().push(format!("node {index} panicked")),
            }
            process.kill();
            (*self.process.lock(), *self.serving.lock()) = (None, None);
            world.wait_until(world.fault_end_ms(0..1000)).await;
            world.wait(5..20).await;
            if world.strikes(Fault::ClockFallsBackAtRestart) {
                self.clock.fall_back();
            }
            if !world.is_storm_over() {
                world.reach("restart");
            }
        }
    }

    /// Gives the reason for which it stopped by itself, or fails to start.
    async fn run(&self, cluster: &Cluster, process: &Arc<Process>) -> anyhow::Result<String> {
        let (plan, is_worker) = (&cluster.world.plan, self.role != Role::Api);
        let ledger = Ledger::open_existing(Arc::new(Wire::new(cluster.database.clone(), process.clone()))).await?;
        let mut membership = None;
        if plan.is_shared {
            let member = Member {
                holder: cluster.world.dice.within(0..u64::MAX).cast_signed(),
                can_run_jobs: is_worker,
                admin_key_print: "admin".to_owned(),
                token_secret_print: "token".to_owned(),
            };
            membership = Some(Membership::join(&ledger, member).await?);
        }
        let id = membership.as_ref().map(Membership::node).unwrap_or_default();
        let parts = Parts {
            // The same on every run, so that a seed replays.
            entropy: || [7; 32],
            ledger,
            gate: plan.has_gate.then(|| Arc::new(GateLink::new(cluster.permits.clone(), process.clone())) as _),
            broker: plan.has_broker.then(|| Arc::new(BrokerLink::new(cluster.queue.clone(), process.clone())) as _),
            clock: self.clock.clone(),
            seals: Seals::new(&TOKEN_SECRET.into()),
            node: id,
            limits: plan.limits,
        };
        let engine = Engine::start(parts).await?;
        let payments = Arc::new(Payments::new(engine.clone(), bank_link::gateways(&cluster.bank, process), false));
        let watch = async || {
            if plan.watches_providers {
                jobs::watch_providers(&payments).await;
            }
        };
        *self.serving.lock() =
            Some(Serving { id, engine: engine.clone(), payments: payments.clone(), process: process.clone() });
        tokio::select! {
            biased;
            () = engine.clone().run() => Ok("its engine ended".to_owned()),
            exclusion = jobs::run_with(engine, membership, is_worker, watch) => Ok(exclusion.to_string()),
        }
    }
}
