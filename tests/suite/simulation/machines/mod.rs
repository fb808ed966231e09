//! The nodes and the servers behind them, and the faults that strike them at instants of their own.

mod bank;
mod bank_link;
mod broker;
mod circuit;
mod clock;
mod database;
mod gate;
mod node;
mod process;
mod rows;
mod wire;

use std::sync::Arc;

use doorbuster::config::Role;
use doorbuster_ledger::Ledger;

pub use self::{
    bank::{Bank, Word},
    node::Node,
    rows::{Commit, ItemRow, OrderRow, Rows},
};
use self::{broker::Queue, clock::SkewedClock, database::Database, gate::Permits, process::Process, wire::Wire};
use super::{
    faults::{Fault, TIMED},
    world::World,
};

pub struct Cluster {
    pub database: Arc<Database>,
    pub bank: Arc<Bank>,
    nodes: Vec<Node>,
    permits: Arc<Permits>,
    queue: Arc<Queue>,
    /// Used only outside the storm.
    pub ledger: Ledger,
    world: Arc<World>,
}

impl Cluster {
    pub async fn start(world: Arc<World>) -> Arc<Self> {
        let ledger_clock = Arc::new(SkewedClock::new(world.clone()));
        let database = Database::start(world.clone(), ledger_clock.clone());
        let wire = Wire::new(database.clone(), Process::new(world.clone(), "setup".to_owned()));
        let ledger = Ledger::open(Arc::new(wire)).await.unwrap();
        ledger.identity("simulated".to_owned()).await.unwrap();
        database.record_commits();

        let node = |role: &Role| {
            if !world.plan.is_shared {
                return Node::new(*role, ledger_clock.clone());
            }
            let clock = SkewedClock::new(world.clone());
            clock.step();
            Node::new(*role, Arc::new(clock))
        };
        let nodes = world.plan.roles.iter().map(node).collect();
        let cluster = Arc::new(Self {
            bank: Arc::new(Bank::new(world.clone())),
            database,
            nodes,
            permits: Arc::default(),
            queue: Arc::default(),
            ledger,
            world,
        });
        for index in 0..cluster.nodes.len() {
            let cluster = cluster.clone();
            tokio::spawn(async move { cluster.nodes[index].keep_running(&cluster, index).await });
        }
        for fault in TIMED.into_iter().filter(|fault| cluster.world.plan.faults.contains(fault)) {
            for _ in 0..cluster.world.dice.within(1..3) {
                tokio::spawn(cluster.clone().strike(fault));
            }
        }
        cluster
    }

    /// Those behind the load balancer, running or not.
    pub fn api_nodes(&self) -> Vec<&Node> {
        self.nodes.iter().filter(|node| node.role != Role::Worker).collect()
    }

    /// Every node follows the ledger's clock.
    pub fn skip_time(&self, span: std::time::Duration) {
        self.database.clock.leap(span);
    }

    /// Gives the differences that the product's own audit finds.
    pub async fn stop_and_audit(&self) -> Vec<String> {
        self.nodes.iter().for_each(Node::retire);
        self.ledger.audit_all().await.map_or_else(|fault| vec![fault.to_string()], |audit| audit.differences)
    }

    async fn strike(self: Arc<Self>, fault: Fault) {
        let Self { world, database, permits, queue, .. } = &*self;
        let plan = &world.plan;
        world.wait_until(world.dice.within(plan.storm_ms.clone())).await;
        let node = &self.nodes[world.dice.within(0..self.nodes.len() as u64) as usize];
        let end_ms = world.fault_end_ms(50..2500);
        match (fault, node.process()) {
            (Fault::Crash, Some(process)) => process.kill(),
            (Fault::Freeze, Some(process)) => process.freeze(),
            (Fault::NodeCutOffFromLedger, Some(process)) if plan.is_shared => process.cut_off.last_until(end_ms),
            (Fault::LedgerDown, _) => database.go_down(end_ms),
            (Fault::DiskFull, _) => database.full_disk.last_until(end_ms),
            (Fault::GateDown, _) if plan.has_gate => permits.outage.last_until(end_ms),
            (Fault::GateFlushed, _) if plan.has_gate => permits.flush(),
            (Fault::GateReverted, _) if plan.has_gate => permits.revert_after(world.wait_until(end_ms)).await,
            (Fault::BrokerDown, _) if plan.has_broker => queue.go_down(end_ms),
            (Fault::BrokerLosesData, _) if plan.has_broker => queue.lose_everything(),
            (Fault::NodeClockSteps, _) => node.clock.step(),
            (Fault::LedgerClockSteps, _) => database.clock.step(),
            _ => return,
        }
        world.suffer(fault);
    }
}
