//! A ledger in memory whose time is tokio's, and engines on it.

use std::{
    ops::Deref,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering::Relaxed},
    },
    time::Duration,
};

use doorbuster::{
    config::Settings,
    engine::{Attempt, Engine, Failure, NodeId, Parts, Purchase},
    guard::Seals,
};
use doorbuster_core::{
    Checkout, CheckoutCommand, Claim, Clock, Command, Done, Moment, Order, OrderId, Outcome, Refusal, SaleId,
    SaleTerms, Wish,
};
use doorbuster_ledger::{Access, Batch, Ledger, SqliteConnection, sql::Sql};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::wire::Wire;
use crate::harness::{SALE, TOKEN_SECRET, terms};

/// 2030-06-18T12:00:00Z.
const START: Moment = Moment::from_millis(1_908_014_400_000);

pub struct Rig {
    /// On a wire of its own, which nothing disturbs.
    pub ledger: Ledger,
    clock: Arc<dyn Clock>,
    connection: Arc<Mutex<SqliteConnection>>,
    turn: Arc<Mutex<()>>,
    nodes: AtomicU16,
}

pub struct Node {
    pub engine: Arc<Engine>,
    pub wire: Wire,
}

struct TokioClock(Instant);

impl Clock for TokioClock {
    fn now(&self) -> Moment {
        START + self.0.elapsed()
    }
}

impl Rig {
    /// With the sale that [`terms`] describes.
    pub async fn with_sale(stock: impl Into<Value>, changes: Value) -> Self {
        let clock: Arc<dyn Clock> = Arc::new(TokioClock(Instant::now()));
        let connection = SqliteConnection::open(Path::new(":memory:"), Access::ReadWrite, clock.clone()).unwrap();
        let (connection, turn) = (Arc::new(Mutex::new(connection)), Arc::<Mutex<()>>::default());
        let ledger = Ledger::open(Arc::new(Wire::to(connection.clone(), turn.clone()))).await.unwrap();
        let rig = Self { ledger, clock, connection, turn, nodes: AtomicU16::new(0) };
        rig.create_sale(stock, changes).await;
        rig
    }

    pub async fn create_sale(&self, stock: impl Into<Value>, changes: Value) {
        let terms: SaleTerms = serde_json::from_value(terms(stock, changes)).unwrap();
        self.decide(vec![Command::CreateSale(Box::new(terms))]).await.remove(0).unwrap();
    }

    pub fn wire(&self) -> Wire {
        Wire::to(self.connection.clone(), self.turn.clone())
    }

    /// A wire on which each statement takes a millisecond, so that the nodes' work overlaps.
    pub fn slow_wire(&self) -> Wire {
        let mut wire = self.wire();
        wire.latency = Duration::from_millis(1);
        wire
    }

    /// A running engine, with no background jobs.
    pub async fn node(&self, wire: Wire) -> Node {
        self.node_with_clock(wire, self.clock.clone()).await
    }

    pub async fn node_with_clock(&self, wire: Wire, clock: Arc<dyn Clock>) -> Node {
        let ledger = Ledger::open(Arc::new(wire.clone())).await.unwrap();
        let (node, limits) =
            (NodeId(self.nodes.fetch_add(1, Relaxed)), Settings::from_flags([""; 0]).unwrap().limits());
        let seals = Seals::new(&TOKEN_SECRET.into());
        let engine = Engine::start(Parts {
            ledger,
            gate: None,
            broker: None,
            clock,
            entropy: rand::random,
            seals,
            node,
            limits,
        })
        .await
        .unwrap();
        tokio::spawn(engine.clone().run());
        Node { engine, wire }
    }

    pub fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    /// One transaction, with no engine in front of it.
    pub async fn decide(&self, commands: Vec<Command>) -> Vec<Outcome> {
        self.ledger.decide(Arc::new(Batch { commands, ..Batch::default() })).await.unwrap().outcomes
    }

    pub async fn apply(&self, command: Command) -> Result<Vec<Order>, Refusal> {
        orders_of(self.decide(vec![command]).await.remove(0))
    }

    /// Applies the command to the checkout of the order with this id.
    pub async fn change(&self, id: i64, command: CheckoutCommand) -> Result<Vec<Order>, Refusal> {
        let checkout = Checkout::of(&self.ledger.orders_placed_with(OrderId(id)).await.unwrap()).unwrap();
        self.apply(Command::Checkout(checkout, command)).await
    }

    /// The first item's available, held and sold units.
    pub async fn counts(&self, sale: &str) -> [i64; 3] {
        let item = self.ledger.sale(sale.parse().unwrap()).await.unwrap().unwrap().items.remove(0);
        [item.available().unwrap(), item.held, item.sold]
    }

    /// Runs statements behind the ledger's back.
    pub async fn tamper(&self, statements: &str) {
        let _turn = self.turn.lock().await;
        self.connection.lock().await.command(statements).await.unwrap();
    }

    pub async fn number(&self, query: &str) -> i64 {
        let (_turn, mut number) = (self.turn.lock().await, None);
        let mut connection = self.connection.lock().await;
        connection.query(query, &[], &mut |row| row.int(0).map(|found| number = found)).await.unwrap();
        number.unwrap()
    }
}

impl Node {
    pub async fn buy(&self, buyer: &str, key: Option<&str>) -> Result<Order, Failure> {
        self.buy_in(SALE, buyer, key).await
    }

    pub async fn buy_in(&self, sale: &str, buyer: &str, key: Option<&str>) -> Result<Order, Failure> {
        let Claim { sale, buyer, wish, key, .. } = claim(1, sale, buyer, key);
        match self.engine.buy(Attempt { sale, buyer, wish, key, origin: Default::default() }, self.engine.now()).await?
        {
            Purchase::Order(order) => Ok(order),
            Purchase::Queued(_) => panic!("an engine with no broker gave a ticket"),
        }
    }
}

impl Deref for Node {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

/// Each buyer tries every node at the same instant, a millisecond after the buyer before. Gives the orders won.
pub async fn rush(nodes: &[Node], buyers: u64) -> Vec<OrderId> {
    let attempts = (0..buyers).flat_map(|buyer| nodes.iter().map(move |node| (buyer, node)));
    let answers = join_all(attempts.map(async |(buyer, node)| {
        sleep(Duration::from_millis(buyer)).await;
        node.buy(&format!("buyer-{buyer}"), None).await
    }));
    let won = answers.await.into_iter().filter_map(|answer| match answer {
        Ok(order) => Some(order.id),
        Err(Failure::Refused(Refusal::SoldOut | Refusal::LimitReached { .. })) => None,
        Err(failure) => panic!("a buyer was told: {failure}"),
    });
    won.collect()
}

pub fn sale_id() -> SaleId {
    SALE.parse().unwrap()
}

pub fn claim(id: i64, sale: &str, buyer: &str, key: Option<&str>) -> Claim {
    Claim {
        id: OrderId(id),
        sale: sale.parse().unwrap(),
        buyer: buyer.parse().unwrap(),
        wish: Wish::default(),
        key: key.map(|key| key.parse().unwrap()),
        deadline: START + Duration::from_secs(86_400),
        address: None,
        basket: None,
    }
}

pub fn payment(reference: &str, amount: i64) -> CheckoutCommand {
    let report = json!({"reference": reference, "amount": amount, "currency": "USD"});
    CheckoutCommand::Pay(serde_json::from_value(report).unwrap())
}

pub fn refund(order: i64, restock: bool) -> CheckoutCommand {
    let report = json!({"reference": format!("refund-{order}"), "restock": restock});
    CheckoutCommand::Refund(OrderId(order), serde_json::from_value(report).unwrap())
}

pub fn orders_of(outcome: Outcome) -> Result<Vec<Order>, Refusal> {
    outcome.map(|done| match done {
        Done::Orders(orders) => orders,
        other => panic!("the outcome is {other:?}"),
    })
}
