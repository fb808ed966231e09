//! The rules said again, slowly: plain lists, with every count found by scanning them.
//!
//! The model borrows the core's records, so that whole rows can be compared, but calls none of its rules. Where a
//! command breaks several rules it names them all, and the core may answer with any.

mod claims;
mod operator;
mod queued;
mod settling;

use std::collections::BTreeMap;

use doorbuster_core::{
    BuyerId, Command, Done, Event, IdempotencyKey, Moment, Order, OrderId, OrderStatus, Payment, Refund, Refusal,
    RefusalCode, Restock, Sale, SaleId, Sku, Switch,
};

use crate::store::Store;

pub type Verdict<T> = Result<T, Vec<Reason>>;

/// A refusal without its wording.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Code(RefusalCode),
    Invalid(String),
    NotStarted(Moment),
    LimitReached(Vec<Order>),
}

impl From<&Refusal> for Reason {
    fn from(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::Invalid { field, .. } => Self::Invalid(field.to_string()),
            Refusal::NotStarted { starts_at } => Self::NotStarted(*starts_at),
            Refusal::LimitReached { orders } => Self::LimitReached(orders.clone()),
            other => Self::Code(other.code()),
        }
    }
}

pub struct Model {
    clock: Moment,
    changed_in_batch: Vec<SaleId>,
    /// `held`, `sold` and `orders_placed` stay zero here; `counted` fills them in.
    pub sales: Vec<Sale>,
    pub orders: Vec<Order>,
    payments: Vec<Payment>,
    refunds: Vec<Refund>,
    restocks: Vec<(SaleId, IdempotencyKey, Restock)>,
    events: Vec<(SaleId, Event)>,
    /// What each queued claim came to.
    decided: BTreeMap<OrderId, Verdict<OrderId>>,
}

impl Model {
    pub fn new() -> Self {
        Self {
            clock: Moment::EPOCH,
            changed_in_batch: Vec::new(),
            sales: Vec::new(),
            orders: Vec::new(),
            payments: Vec::new(),
            refunds: Vec::new(),
            restocks: Vec::new(),
            events: Vec::new(),
            decided: BTreeMap::new(),
        }
    }

    pub fn begin_batch(&mut self, clock: Moment) {
        self.clock = clock;
        self.changed_in_batch.clear();
    }

    pub fn decide(&mut self, command: &Command) -> Verdict<Done> {
        let sale = match command {
            Command::Claim(claim) => return self.place(std::slice::from_ref(claim)).map(Done::Orders),
            Command::Queued(claim) => return self.deliver(claim).map(Done::Orders),
            Command::TimeOut(sale, claim, key) => return self.time_out(sale, *claim, key.as_ref()).map(Done::Orders),
            Command::ClaimTogether(claims) => return self.place(claims).map(Done::Orders),
            Command::Checkout(checkout, command) => return self.settle(checkout.id, command).map(Done::Orders),
            Command::CreateSale(terms) => self.create(terms).map(|()| &terms.id)?,
            Command::Sale(id, command) => self.operate(id, command).map(|()| id)?,
            Command::Replay(_) | Command::Join(_) | Command::Line(..) => {
                unreachable!("`lines` has histories of its own")
            }
        };
        Ok(Done::Sale(Box::new(self.counted(self.sale(sale)))))
    }

    /// What a ledger should hold by now, but for its verdicts: each may give any of its claim's reasons.
    pub fn rows(&self) -> Store {
        let mut store = Store {
            sales: self.sales.iter().map(|sale| (sale.id.clone(), self.counted(sale))).collect(),
            orders: self.orders.iter().map(|order| (order.id, order.clone())).collect(),
            payments: self.payments.iter().map(|row| ((row.checkout, row.reference.clone()), row.clone())).collect(),
            refunds: self.refunds.iter().map(|row| ((row.checkout, row.reference.clone()), row.clone())).collect(),
            restocks: self.restocks.iter().cloned().map(|(sale, key, restock)| ((sale, key), restock)).collect(),
            ..Store::default()
        };
        for (sale, event) in self.events.iter().filter(|(sale, _)| !self.sale(sale).rehearsal) {
            store.events.entry(sale.clone()).or_default().push(event.clone());
        }
        store
    }

    pub fn find_sale(&self, id: &SaleId) -> Option<&Sale> {
        self.sales.iter().find(|sale| sale.id == *id)
    }

    fn sale(&self, id: &SaleId) -> &Sale {
        self.find_sale(id).expect("the sale exists")
    }

    fn sale_mut(&mut self, id: &SaleId) -> &mut Sale {
        self.sales.iter_mut().find(|sale| sale.id == *id).expect("the sale exists")
    }

    fn counted(&self, sale: &Sale) -> Sale {
        let mut counted = sale.clone();
        counted.orders_placed = self.orders.iter().filter(|order| order.sale == sale.id).map(|_| 1).sum();
        for item in &mut counted.items {
            item.held = self.units(&sale.id, &item.sku, |order| order.status == OrderStatus::Held);
            item.sold = self.units(&sale.id, &item.sku, is_sold);
        }
        counted
    }

    fn units(&self, sale: &SaleId, sku: &Sku, counts: impl Fn(&Order) -> bool) -> i64 {
        let orders = self.orders.iter().filter(|order| counts(order) && order.sale == *sale && order.sku == *sku);
        orders.map(|order| order.quantity.get()).sum()
    }

    /// Units that are not on offer.
    fn taken(&self, sale: &SaleId, sku: &Sku) -> i64 {
        self.units(sale, sku, |order| order.status == OrderStatus::Held || is_sold(order))
    }

    /// Latest first.
    fn held_and_paid(&self, sale: &SaleId, buyer: &BuyerId) -> Vec<Order> {
        let live =
            self.orders.iter().rev().filter(|order| matches!(order.status, OrderStatus::Held | OrderStatus::Paid));
        live.filter(|order| order.sale == *sale && order.buyer == *buyer).cloned().collect()
    }

    fn time_of(&self, sale: &SaleId) -> Moment {
        self.clock.max(self.sale(sale).changed_at)
    }

    fn is_over(&self, sale: &Sale) -> bool {
        sale.switch == Switch::Ended || sale.ends_at.is_some_and(|end| end <= self.time_of(&sale.id))
    }

    /// Notes a change to the sale, and gives its time.
    fn touch(&mut self, id: &SaleId) -> Moment {
        let time = self.time_of(id);
        self.sale_mut(id).changed_at = time;
        if !self.changed_in_batch.contains(id) {
            self.changed_in_batch.push(id.clone());
            self.sale_mut(id).version += 1;
        }
        time
    }
}

fn is_sold(order: &Order) -> bool {
    order.status == OrderStatus::Paid || (order.status == OrderStatus::Refunded && !order.restocked)
}

fn refuse<T>(code: RefusalCode) -> Verdict<T> {
    Err(vec![Reason::Code(code)])
}

fn invalid<T>(field: &str) -> Verdict<T> {
    Err(vec![Reason::Invalid(field.to_owned())])
}

fn none_of(reasons: Vec<Reason>) -> Verdict<()> {
    if reasons.is_empty() { Ok(()) } else { Err(reasons) }
}
