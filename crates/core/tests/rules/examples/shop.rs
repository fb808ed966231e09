//! Drives the books one committed command at a time.

use doorbuster_core::{
    Checkout, CheckoutCommand, Claim, Command, Done, Event, Moment, Order, OrderStatus, Outcome, PaymentReport,
    PaymentStatus, RefundReport, Refusal, Sale, SaleCommand, SaleTerms, Wish,
};
use serde_json::{Value, json};

use crate::{
    samples::{at, from_json, number, plain_claim, text},
    store::Store,
};

/// The sale that is meant where none is named.
pub const SALE: &str = "618";
/// When a default hold that began at the start is up.
pub const HOLD_END_SECONDS: i64 = 900;

pub struct Shop {
    pub store: Store,
    pub now: Moment,
    last_id: i64,
}

/// One `phone` at 100, on the default terms but for `changes`.
pub fn terms(changes: &Value) -> SaleTerms {
    let mut terms = json!({"id": SALE, "name": "Sale", "currency": "CNY", "items": [item("phone", 100, 1)]});
    for (field, value) in changes.as_object().expect("changes are an object") {
        terms[field] = value.clone();
    }
    from_json(&terms)
}

pub fn item(sku: &str, price: i64, stock: i64) -> Value {
    json!({"sku": sku, "price": price, "stock": stock})
}

pub fn invalid_field<T: std::fmt::Debug>(outcome: Result<T, Refusal>) -> String {
    match outcome {
        Err(Refusal::Invalid { field, .. }) => field.into_owned(),
        other => panic!("expected `invalid`, got {other:?}"),
    }
}

impl Shop {
    pub fn empty() -> Self {
        Self { store: Store::default(), now: at(0), last_id: 0 }
    }

    pub fn with(changes: &Value) -> Self {
        let mut shop = Self::empty();
        shop.create(changes).expect("the terms are valid");
        shop
    }

    pub fn with_phones(stock: i64) -> Self {
        Self::with(&json!({"items": [item("phone", 100, stock)]}))
    }

    pub fn create(&mut self, changes: &Value) -> Outcome {
        self.apply(Command::CreateSale(Box::new(terms(changes))))
    }

    pub fn operate(&mut self, command: SaleCommand) -> Outcome {
        self.apply(Command::Sale(text(SALE), command))
    }

    pub fn edit(&mut self, edit: &Value) -> Outcome {
        self.operate(SaleCommand::Edit(Box::new(from_json(edit))))
    }

    pub fn restock(&mut self, add: i64, key: Option<&str>) -> Outcome {
        self.operate(SaleCommand::Restock(from_json(&json!({"sku": "phone", "add": add})), key.map(text)))
    }

    pub fn claim(&mut self, sale: &str, buyer: &str, wish: &Value) -> Claim {
        self.last_id += 1;
        Claim { wish: from_json::<Wish>(wish), ..plain_claim(self.last_id, sale, buyer) }
    }

    pub fn buy(&mut self, buyer: &str) -> Result<Order, Refusal> {
        self.buy_with(buyer, &json!({}), None)
    }

    pub fn buy_with(&mut self, buyer: &str, wish: &Value, key: Option<&str>) -> Result<Order, Refusal> {
        let claim = Claim { key: key.map(text), ..self.claim(SALE, buyer, wish) };
        self.place(claim)
    }

    pub fn place(&mut self, claim: Claim) -> Result<Order, Refusal> {
        Ok(orders(self.apply(Command::Claim(claim))?).remove(0))
    }

    /// One unit from each sale that is listed.
    pub fn buy_together(&mut self, buyer: &str, sales: &[&str], key: Option<&str>) -> Result<Vec<Order>, Refusal> {
        let claims = sales.iter().map(|sale| Claim { key: key.map(text), ..self.claim(sale, buyer, &json!({})) });
        let command = Command::ClaimTogether(claims.collect());
        self.apply(command).map(orders)
    }

    pub fn cancel(&mut self, order: &Order) -> Result<OrderStatus, Refusal> {
        self.settle(order, CheckoutCommand::Cancel)
    }

    pub fn expire_at(&mut self, now: Moment, order: &Order) -> OrderStatus {
        self.now = now;
        self.settle(order, CheckoutCommand::Expire).expect("an expiry is never refused")
    }

    pub fn buy_and_let_expire(&mut self, buyer: &str) -> Order {
        let order = self.buy(buyer).expect("the buyer wins");
        assert_eq!(self.expire_at(order.expires_at.expect("it is held"), &order), OrderStatus::Expired);
        order
    }

    pub fn buy_and_pay(&mut self, buyer: &str) -> Order {
        let order = self.buy(buyer).expect("the buyer wins");
        assert_eq!(self.pay(&order, "pay-1"), Ok(OrderStatus::Paid));
        order
    }

    pub fn pay(&mut self, order: &Order, reference: &str) -> Result<OrderStatus, Refusal> {
        let owed = self.placed_with(order).iter().map(|order| order.amount.get()).sum();
        let report = PaymentReport { reference: text(reference), amount: number(owed), currency: order.currency };
        self.settle(order, CheckoutCommand::Pay(report))
    }

    pub fn refund(&mut self, order: &Order, report: &Value) -> Result<OrderStatus, Refusal> {
        self.settle(order, CheckoutCommand::Refund(order.id, from_json::<RefundReport>(report)))
    }

    /// Gives the status in which the command left this order.
    pub fn settle(&mut self, order: &Order, command: CheckoutCommand) -> Result<OrderStatus, Refusal> {
        let checkout = Checkout::of(&self.placed_with(order)).expect("the order is stored");
        let answer = orders(self.apply(Command::Checkout(checkout, command))?);
        Ok(answer.iter().find(|other| other.id == order.id).expect("the answer has the order").status)
    }

    pub fn sale(&self) -> &Sale {
        &self.store.sales[SALE]
    }

    /// Available, held and sold units of the first item.
    pub fn counts(&self) -> (i64, i64, i64) {
        let item = &self.sale().items[0];
        (item.available().expect("the stock is limited"), item.held, item.sold)
    }

    pub fn statuses(&self) -> Vec<OrderStatus> {
        self.store.orders.values().map(|order| order.status).collect()
    }

    pub fn payments(&self) -> Vec<PaymentStatus> {
        self.store.payments.values().map(|payment| payment.status).collect()
    }

    pub fn events(&self) -> &[Event] {
        self.store.events.get(SALE).map_or(&[], Vec::as_slice)
    }

    fn placed_with(&self, order: &Order) -> Vec<Order> {
        self.store.orders.values().filter(|other| other.checkout_id() == order.checkout_id()).cloned().collect()
    }

    pub fn apply(&mut self, command: Command) -> Outcome {
        self.store.commit(self.now, &[command]).remove(0)
    }
}

fn orders(done: Done) -> Vec<Order> {
    match done {
        Done::Orders(orders) => orders,
        other => panic!("expected orders, got {other:?}"),
    }
}
