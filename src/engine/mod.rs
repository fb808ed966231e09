//! One node's engine: it refuses from memory what it can, and takes the rest to the ledger in batches.
//!
//! It is handed its ledger, gate, broker, clock and randomness, and sells with no thread of its own, so a simulation can run it as it is.

mod checking_out;
mod consuming;
mod coupons;
mod failure;
mod feed;
mod follower;
mod ids;
mod line;
mod lists;
mod lookups;
mod pace;
mod passes;
mod permits;
mod purchase;
mod queue;
mod rosters;
mod shares;
mod snapshots;
mod tickets;
mod topics;
mod writer;

use std::{sync::Arc, time::Duration};

use doorbuster_core::{
    BuyerId, Checkout, CheckoutCommand, Clock, Command, Done, ExtrasCommand, Moment, Order, OrderId, Refusal, Sale,
    SaleCommand, SaleId, SaleTerms, ShipmentReport,
};
use doorbuster_ledger::{Fault, Ledger, SaleRefusals, Topic};
use futures_util::future::OptionFuture;
use parking_lot::{Mutex, RwLock};
use tokio::task::JoinSet;

pub use self::{
    checking_out::{Basket, CHECKOUT_LINES_MAX},
    failure::Failure,
    feed::until_done,
    ids::NodeId,
    line::Entrant,
    purchase::{Attempt, Purchase},
    tickets::Ticket,
};
use self::{
    consuming::Waits,
    follower::Follower,
    ids::Ids,
    lookups::Lookups,
    passes::Challenges,
    permits::Permits,
    shares::Shares,
    snapshots::{Snapshot, Snapshots},
    topics::Topics,
    writer::Writer,
};
use crate::{
    backends::{Broker, Gate},
    clock::LedgerClock,
    guard::{Lists, Origin, Screen, Seals},
    metrics::Metrics,
};

/// What an engine is made of.
pub struct Parts {
    pub ledger: Ledger,
    pub gate: Option<Arc<dyn Gate>>,
    pub broker: Option<Arc<dyn Broker>>,
    pub clock: Arc<dyn Clock>,
    /// Gives fresh, secret bytes, from which draws get their seeds.
    pub entropy: fn() -> [u8; 32],
    pub seals: Seals,
    pub node: NodeId,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Claims for one sale that may wait for the writer.
    pub queue_size: usize,
    /// Claims that may wait in the broker.
    pub backlog_max: u64,
    pub claim_timeout: Duration,
}

pub struct Engine {
    state: Arc<State>,
    follower: Follower,
    writer: Writer,
    permits: Option<Permits>,
    broker: Option<Arc<dyn Broker>>,
    shares: Shares,
    waits: Mutex<Waits>,
    lookups: Lookups,
    lists: RwLock<Lists>,
    /// Locked while the lists are brought up to date, so that changes are applied in order.
    last_list_change: tokio::sync::Mutex<i64>,
    challenges: Challenges,
    seals: Seals,
    ids: Ids,
    limits: Limits,
}

/// What the follower and the writer both keep up to date.
struct State {
    ledger: Ledger,
    clock: LedgerClock,
    snapshots: Snapshots,
    topics: Topics,
    metrics: Metrics,
}

impl Engine {
    /// Loads every sale and list. Nothing is decided until [`run`](Self::run) is polled.
    pub async fn start(parts: Parts) -> Result<Arc<Self>, Fault> {
        let Parts { ledger, gate, broker, clock, entropy, seals, node, limits } = parts;
        // Queued claims outlive a process with no order to show their ids, and its clock may come back earlier.
        let node = if broker.is_some() && !ledger.is_shared() { NodeId(ledger.next_node_id().await?) } else { node };
        let ids = Ids::new(node, ledger.last_order_id().await?);
        let state = Arc::new(State {
            ledger,
            clock: LedgerClock::new(clock),
            snapshots: Snapshots::default(),
            topics: Topics::default(),
            metrics: Metrics::default(),
        });
        let follower = Follower::start(state.clone()).await?;
        let writer = Writer::new(state.clone(), limits.queue_size, entropy);
        let permits = gate.map(|gate| Permits::new(state.clone(), gate));
        let engine = Self {
            state,
            follower,
            writer,
            permits,
            broker,
            shares: Shares::default(),
            waits: Mutex::default(),
            lookups: Lookups::new(),
            lists: RwLock::default(),
            last_list_change: Default::default(),
            challenges: Challenges::default(),
            seals,
            ids,
            limits,
        };
        engine.refresh_lists().await?;
        Ok(Arc::new(engine))
    }

    /// Runs until it is dropped, which is all that a crash does too.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        for lane in 0..self.writer.lanes() {
            let engine = self.clone();
            tasks.spawn(async move { engine.writer.run_lane(lane).await });
        }
        tasks.spawn(async move {
            let permits = OptionFuture::from(self.permits.as_ref().map(Permits::run));
            let (lines, lists) = (rosters::keep(&self.state), self.follow(Topic::Lists, || self.refresh_lists()));
            tokio::join!(
                self.follower.follow(),
                self.follower.load_buyers(),
                self.lookups.run(self.ledger()),
                permits,
                lines,
                lists,
                self.spend_challenges()
            );
        });
        if let Some(Err(stopped)) = tasks.join_next().await
            && let Ok(panic) = stopped.try_into_panic()
        {
            std::panic::resume_unwind(panic);
        }
    }

    /// The ledger's time, as nearly as this node knows it.
    pub fn now(&self) -> Moment {
        self.state.clock.now()
    }

    pub fn ledger(&self) -> &Ledger {
        &self.state.ledger
    }

    pub fn gate(&self) -> Option<&dyn Gate> {
        self.permits.as_ref().map(|permits| permits.gate.as_ref())
    }

    pub fn broker(&self) -> Option<&dyn Broker> {
        self.broker.as_deref()
    }

    /// For a node that was away so long that its lease went to another.
    pub fn set_node(&self, node: NodeId) {
        self.ids.set_node(node);
    }

    pub fn metrics(&self) -> &Metrics {
        &self.state.metrics
    }

    /// The sale as this node last saw it, with no I/O unless the id is unknown.
    pub async fn view_sale(&self, id: &SaleId) -> Result<Arc<Sale>, Failure> {
        let find = || self.state.snapshots.read(id, |snapshot| snapshot.sale.clone());
        if let Some(sale) = find() {
            return Ok(sale);
        }
        if self.may_be_behind() {
            self.follower.catch_up(id).await?;
        }
        Ok(find().ok_or(Refusal::NotFound("sale"))?)
    }

    /// Sales that have not ended, or only just.
    pub fn current_sales(&self) -> Vec<Arc<Sale>> {
        self.state.snapshots.current(self.now())
    }

    pub async fn create_sale(&self, terms: SaleTerms) -> Result<Sale, Failure> {
        sale_of(self.writer.command(Command::CreateSale(Box::new(terms)))?.await?)
    }

    /// All or none: they are created, and live on this node, if nothing is refused.
    pub async fn create_sales(&self, sales: Vec<SaleTerms>) -> Result<SaleRefusals, Fault> {
        self.writer.create_sales(sales).await
    }

    pub async fn operate(&self, sale: SaleId, command: SaleCommand) -> Result<Sale, Failure> {
        sale_of(self.writer.command(Command::Sale(sale, command))?.await?)
    }

    /// With an `owner`, anyone else's order is not found.
    pub async fn order(&self, id: OrderId, owner: Option<&BuyerId>) -> Result<Order, Failure> {
        order_of(Done::Orders(self.orders_placed_with(id, owner).await?), Some(id))
    }

    /// Applies the command to the order's whole checkout, and gives the order as it then is.
    pub async fn change_order(
        &self,
        id: OrderId,
        owner: Option<&BuyerId>,
        command: CheckoutCommand,
    ) -> Result<Order, Failure> {
        let checkout = Checkout::of(&self.orders_placed_with(id, owner).await?).ok_or(Refusal::NotFound("order"))?;
        order_of(self.change_checkout(checkout, command).await?, Some(id))
    }

    pub async fn change_checkout(&self, checkout: Checkout, command: CheckoutCommand) -> Result<Done, Failure> {
        self.writer.command(Command::Checkout(checkout, command))?.await
    }

    /// Releases those that are still held and overdue. One failure does not stop the others.
    pub async fn expire(&self, checkouts: Vec<Checkout>) -> Result<(), Failure> {
        self.change_each(checkouts.into_iter().map(|checkout| (checkout, CheckoutCommand::Expire))).await
    }

    /// One failure does not stop the others. A shipment concerns one order, so the rest of its checkout is not named.
    pub async fn ship(&self, shipments: Vec<(SaleId, OrderId, ShipmentReport)>) -> Result<(), Failure> {
        let command =
            |(sale, id, report)| (Checkout { id, orders: vec![(sale, id)] }, ExtrasCommand::Ship(id, report).into());
        self.change_each(shipments.into_iter().map(command)).await
    }

    /// They are all queued before any is waited for, and so share their commits.
    async fn change_each(&self, changes: impl Iterator<Item = (Checkout, CheckoutCommand)>) -> Result<(), Failure> {
        let submit = |(checkout, command)| self.writer.command(Command::Checkout(checkout, command));
        let mut result = Ok(());
        for submitted in changes.map(submit).collect::<Vec<_>>() {
            result = result.and(async { submitted?.await.map(drop) }.await);
        }
        result
    }

    /// Checks a request against the sale's snapshot. What seems not to exist is looked for again after a poll.
    async fn screen<T>(
        &self,
        sale: &SaleId,
        buyer: &BuyerId,
        origin: &Origin,
        check: impl Fn(&Screen<'_>, &Snapshot) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        match self.screen_now(sale, buyer, origin, self.now(), &check) {
            Err(Refusal::NotFound(_)) if self.may_be_behind() => {}
            verdict => return verdict,
        }
        self.follower.catch_up(sale).await?;
        self.screen_now(sale, buyer, origin, self.now(), check)
    }

    fn screen_now<T>(
        &self,
        sale: &SaleId,
        buyer: &BuyerId,
        origin: &Origin,
        now: Moment,
        check: impl FnOnce(&Screen<'_>, &Snapshot) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let verdict = self.state.snapshots.read(sale, |snapshot| {
            check(
                &Screen { sale: &snapshot.sale, buyer, origin, lists: &self.lists, seals: &self.seals, now },
                snapshot,
            )
        });
        verdict.unwrap_or(Err(Refusal::NotFound("sale")))
    }

    /// On an embedded ledger the writer publishes every commit, except one whose fate it never learned.
    fn may_be_behind(&self) -> bool {
        self.state.ledger.is_shared() || self.state.snapshots.is_in_doubt()
    }

    /// With an `owner`, anyone else's are left out.
    pub async fn orders_placed_with(&self, id: OrderId, owner: Option<&BuyerId>) -> Result<Vec<Order>, Failure> {
        let mut orders = self.state.ledger.orders_placed_with(id).await?;
        orders.retain(|order| owner.is_none_or(|owner| order.buyer == *owner));
        Ok(orders)
    }
}

/// The named order, or else the first.
fn order_of(done: Done, id: Option<OrderId>) -> Result<Order, Failure> {
    let Done::Orders(orders) = done else { return Err(Failure::Internal) };
    Ok(orders.into_iter().find(|order| id.is_none_or(|id| order.id == id)).ok_or(Refusal::NotFound("order"))?)
}

fn sale_of(done: Done) -> Result<Sale, Failure> {
    let Done::Sale(sale) = done else { return Err(Failure::Internal) };
    Ok(*sale)
}
