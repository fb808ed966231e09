//! One node's engine: it refuses from memory what it can, and takes the rest to the ledger in batches.
//!
//! It is handed its ledger and its clock, and starts no threads, so a simulation can run it as it is.

mod failure;
mod follower;
mod ids;
mod queue;
mod snapshots;
mod writer;

use std::{sync::Arc, time::Duration};

use doorbuster_core::{
    BuyerId, Checkout, CheckoutCommand, Claim, Clock, Command, Done, IdempotencyKey, Moment, Order, OrderId, Refusal,
    Sale, SaleCommand, SaleId, SaleTerms, Tag, Wish,
};
use doorbuster_ledger::{Fault, Ledger};
use tokio::task::JoinSet;

pub use self::{failure::Failure, ids::NodeId};
use self::{follower::Follower, ids::Ids, snapshots::Snapshots, writer::Writer};
use crate::{
    clock::LedgerClock,
    guard::{Admitted, admit},
    metrics::Metrics,
};

/// What an engine is made of.
pub struct Parts {
    pub ledger: Ledger,
    pub clock: Arc<dyn Clock>,
    pub node: NodeId,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Claims for one sale that may wait for the writer.
    pub queue_size: usize,
    pub claim_timeout: Duration,
}

/// A signed-in buyer's request for an order.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub sale: SaleId,
    pub buyer: BuyerId,
    pub wish: Wish,
    pub key: Option<IdempotencyKey>,
}

pub struct Engine {
    state: Arc<State>,
    follower: Follower,
    writer: Writer,
    ids: Ids,
    claim_timeout: Duration,
}

/// What the follower and the writer both keep up to date.
struct State {
    ledger: Ledger,
    clock: LedgerClock,
    snapshots: Snapshots,
    metrics: Metrics,
}

impl Engine {
    /// Loads every sale. Nothing is decided until [`run`](Self::run) is polled.
    pub async fn start(parts: Parts) -> Result<Arc<Self>, Fault> {
        let Parts { ledger, clock, node, limits } = parts;
        let ids = Ids::new(node, ledger.last_order_id().await?);
        let state = Arc::new(State {
            ledger,
            clock: LedgerClock::new(clock),
            snapshots: Snapshots::default(),
            metrics: Metrics::default(),
        });
        let follower = Follower::start(state.clone()).await?;
        let writer = Writer::new(state.clone(), limits.queue_size);
        Ok(Arc::new(Self { state, follower, writer, ids, claim_timeout: limits.claim_timeout }))
    }

    /// Runs until it is dropped, which is all that a crash does too.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        for lane in 0..self.writer.lanes() {
            let engine = self.clone();
            tasks.spawn(async move { engine.writer.run_lane(lane).await });
        }
        tasks.spawn(async move { tokio::join!(self.follower.follow(), self.follower.load_buyers()).0 });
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

    pub fn metrics(&self) -> &Metrics {
        &self.state.metrics
    }

    /// `now` is the time at which the attempt arrived.
    pub async fn buy(&self, attempt: Attempt, now: Moment) -> Result<Order, Failure> {
        let Attempt { sale, buyer, wish, key } = attempt;
        let claim = Claim { id: self.ids.next(now), sale, buyer, wish, key, deadline: now + self.claim_timeout };
        let admitted = match self.admit(&claim, now) {
            // Another node may just have made this key's order, or the sale itself.
            Err(refusal)
                if (claim.key.is_some() || matches!(refusal, Refusal::NotFound(_))) && self.may_be_behind() =>
            {
                Box::pin(self.follower.catch_up(&claim.sale)).await?;
                self.admit(&claim, self.now())?
            }
            verdict => verdict?,
        };
        order_of(self.writer.claim(admitted)?.await?, None)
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
        order_of(self.writer.command(Command::Checkout(checkout, command))?.await?, Some(id))
    }

    /// Releases those that are still held and overdue. One failure does not stop the others.
    pub async fn expire(&self, checkouts: Vec<Checkout>) -> Result<(), Failure> {
        let submit = |checkout| self.writer.command(Command::Checkout(checkout, CheckoutCommand::Expire));
        let mut result = Ok(());
        for submitted in checkouts.into_iter().map(submit).collect::<Vec<_>>() {
            result = result.and(async { submitted?.await.map(drop) }.await);
        }
        result
    }

    fn admit(&self, claim: &Claim, now: Moment) -> Result<Admitted, Refusal> {
        let verdict = self.state.snapshots.read(&claim.sale, |snapshot| {
            admit(claim, &snapshot.sale, now, || snapshot.may_have_ordered(Tag::of_buyer(&claim.sale, &claim.buyer)))
        });
        verdict.unwrap_or(Err(Refusal::NotFound("sale")))
    }

    /// On an embedded ledger the writer publishes every commit, except one whose fate it never learned.
    fn may_be_behind(&self) -> bool {
        self.state.ledger.is_shared() || self.state.snapshots.is_in_doubt()
    }

    async fn orders_placed_with(&self, id: OrderId, owner: Option<&BuyerId>) -> Result<Vec<Order>, Failure> {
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
