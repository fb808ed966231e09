//! The part of the ledger that one batch touches, in memory.

mod charging;
mod coupons;
mod delivering;
mod lining_up;
mod money;
mod operating;
mod placing;
mod pricing;
mod queued;
mod releasing;
mod rule_changes;
mod transferring;

use foldhash::{HashMap, fast::FixedState};
use indexmap::IndexMap;

use self::lining_up::Entries;
use crate::{
    BuyerId, Charge, Checkout, CheckoutCommand, Command, Done, Entry, Event, ExtrasCommand, IdempotencyKey, Moment,
    Order, OrderId, OrderStatus, Outcome, Payment, Refund, Refusal, Restock, Sale, SaleId, Tag, Verdict, order::Units,
};

/// Load first, then [`apply`](Self::apply) each command, then save [`into_changes`](Self::into_changes).
///
/// A decision is right only if these were loaded, under the lock of each sale that the commands name:
/// - those sales, before anything else;
/// - for a claim: the checkout that its key made, and the buyer's held and paid orders if the sale has a limit or the
///   batch may give it one;
/// - for a queued claim or its time-out: the order with its id, or its verdict and the orders that this names,
///   and the order that its key made;
/// - for a checkout: its orders, charges, payments and refunds, and to pay one that has expired, or may in this batch, its
///   buyer's held and paid orders;
/// - where a sale caps orders per address: with a buyer's held and paid orders, those from the same address;
/// - where a line has entries: those of the commands' buyers, and those that the commands name by number;
/// - to spend a coupon: the order that gave it, and any on which it was spent before;
/// - for a keyed restock: the one with its key.
pub struct Books {
    now: Moment,
    entropy: [u8; 32],
    sales: IndexMap<SaleId, SaleBook, FixedState>,
    orders: IndexMap<OrderId, Tracked<Order>, FixedState>,
    payments: IndexMap<OrderId, Vec<Tracked<Payment>>, FixedState>,
    refunds: IndexMap<OrderId, Vec<Tracked<Refund>>, FixedState>,
    charges: IndexMap<OrderId, Vec<Tracked<Charge>>, FixedState>,
    calls_providers: bool,
    restocks: IndexMap<(SaleId, IdempotencyKey), Tracked<Restock>, FixedState>,
    verdicts: IndexMap<OrderId, Tracked<Verdict>, FixedState>,
}

struct SaleBook {
    sale: Sale,
    stored: Option<Sale>,
    changed: bool,
    events: Vec<Event>,
    buyers: HashMap<BuyerId, Holding>,
    keys: HashMap<(BuyerId, IdempotencyKey), OrderId>,
    addresses: HashMap<Tag, Vec<OrderId>>,
    entries: Entries,
}

/// One buyer's loaded and new orders in one sale.
#[derive(Default)]
struct Holding {
    units: i64,
    orders: Vec<OrderId>,
}

struct Tracked<T> {
    value: T,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Stored,
    Updated,
    New,
}

/// What the ledger must write.
#[derive(Debug, Default)]
pub struct Changes {
    /// Every loaded or created sale, changed or not.
    pub sales: Vec<SaleChange>,
    /// In the order of their places.
    pub new_orders: Vec<Order>,
    /// Only `status`, `version`, `restocked`, `buyer_limit` and `extras` differ from what is stored.
    pub updated_orders: Vec<Order>,
    pub new_payments: Vec<Payment>,
    /// Only `status` differs from what is stored.
    pub updated_payments: Vec<Payment>,
    pub new_refunds: Vec<Refund>,
    /// Only `status` and `transfer` differ from what is stored.
    pub updated_refunds: Vec<Refund>,
    /// New and changed.
    pub charges: Vec<Charge>,
    /// Whether a provider is to be called sooner than was planned.
    pub calls_providers: bool,
    pub new_restocks: Vec<(SaleId, IdempotencyKey, Restock)>,
    pub new_verdicts: Vec<(OrderId, Verdict)>,
}

#[derive(Debug)]
pub struct SaleChange {
    /// `None` for a new sale.
    pub stored: Option<Sale>,
    /// Its version is that of `stored` if nothing changed.
    pub sale: Sale,
    pub events: Vec<Event>,
    /// New and updated ones, in the order of their changes.
    pub entries: Vec<Entry>,
}

impl Books {
    /// `entropy` must be random and secret: a sale that needs a seed gets it from there.
    pub fn new(now: Moment, entropy: [u8; 32]) -> Self {
        Self {
            now,
            entropy,
            sales: IndexMap::default(),
            orders: IndexMap::default(),
            payments: IndexMap::default(),
            refunds: IndexMap::default(),
            charges: IndexMap::default(),
            calls_providers: false,
            restocks: IndexMap::default(),
            verdicts: IndexMap::default(),
        }
    }

    pub fn load_sale(&mut self, sale: Sale) {
        self.sales.insert(sale.id.clone(), SaleBook::new(Some(sale.clone()), sale));
    }

    /// An order that is already loaded is ignored. One whose sale is not loaded can be shown but not changed.
    pub fn load_order(&mut self, order: Order) {
        if !self.orders.contains_key(&order.id) {
            if let Some(book) = self.sales.get_mut(&order.sale) {
                book.note(&order);
            }
            self.orders.insert(order.id, Tracked::stored(order));
        }
    }

    pub fn load_payment(&mut self, payment: Payment) {
        self.payments.entry(payment.checkout).or_default().push(Tracked::stored(payment));
    }

    pub fn load_refund(&mut self, refund: Refund) {
        self.refunds.entry(refund.checkout).or_default().push(Tracked::stored(refund));
    }

    pub fn load_restock(&mut self, sale: SaleId, key: IdempotencyKey, restock: Restock) {
        self.restocks.insert((sale, key), Tracked::stored(restock));
    }

    pub fn load_verdict(&mut self, claim: OrderId, verdict: Verdict) {
        self.verdicts.insert(claim, Tracked::stored(verdict));
    }

    pub fn sale(&self, id: &SaleId) -> Option<&Sale> {
        self.sales.get(id).map(|book| &book.sale)
    }

    pub fn order(&self, id: OrderId) -> Option<&Order> {
        self.orders.get(&id).map(|order| &order.value)
    }

    /// A refused command changes nothing, except to record a queued claim's verdict or a payment that is owed back.
    pub fn apply(&mut self, command: &Command) -> Outcome {
        match command {
            Command::Claim(_) | Command::ClaimTogether(_) => self.place(command.claims()).map(Done::Orders),
            Command::Replay(claims) => self.replay(claims)?.map(Done::Orders).ok_or(Refusal::NotFound("order")),
            Command::Join(claim) => self.join(claim).map(|entry| Done::Entries(vec![entry])),
            Command::Line(sale, command) => self.keep_line(sale, command).map(Done::Entries),
            Command::Queued(claim) => self.place_once(claim).map(|order| Done::Orders(vec![order])),
            Command::TimeOut(sale, claim, key) => {
                self.time_out(sale, *claim, key.as_ref()).map(|order| Done::Orders(vec![order]))
            }
            Command::Checkout(checkout, command) => self.apply_to_checkout(checkout, command).map(Done::Orders),
            Command::CreateSale(terms) => self.create_sale(terms).map(|sale| Done::Sale(Box::new(sale))),
            Command::Sale(sale, command) => self.operate(sale, command).map(|sale| Done::Sale(Box::new(sale))),
        }
    }

    pub fn into_changes(self) -> Changes {
        let mut changes = Changes::default();
        for SaleBook { sale, stored, mut events, entries, .. } in self.sales.into_values() {
            if sale.rehearsal {
                events.clear();
            }
            changes.sales.push(SaleChange { stored, sale, events, entries: entries.into_changed() });
        }
        (changes.new_orders, changes.updated_orders) = new_and_updated(self.orders.into_values());
        (changes.new_payments, changes.updated_payments) = new_and_updated(self.payments.into_values().flatten());
        (changes.new_refunds, changes.updated_refunds) = new_and_updated(self.refunds.into_values().flatten());
        let charges = self.charges.into_values().flatten().filter(|charge| charge.state != State::Stored);
        (changes.charges, changes.calls_providers) =
            (charges.map(|charge| charge.value).collect(), self.calls_providers);
        let new_restocks = self.restocks.into_iter().filter(|(_, restock)| restock.state == State::New);
        changes.new_restocks = new_restocks.map(|((sale, key), restock)| (sale, key, restock.value)).collect();
        let new_verdicts = self.verdicts.into_iter().filter(|(_, verdict)| verdict.state == State::New);
        changes.new_verdicts = new_verdicts.map(|(claim, verdict)| (claim, verdict.value)).collect();
        changes
    }

    fn apply_to_checkout(&mut self, checkout: &Checkout, command: &CheckoutCommand) -> Result<Vec<Order>, Refusal> {
        let orders = self.orders_of(checkout)?;
        match command {
            CheckoutCommand::Cancel => self.cancel(&orders)?,
            CheckoutCommand::Expire => self.expire(&orders),
            CheckoutCommand::Pay(report) => self.pay(&orders, report)?,
            CheckoutCommand::Refund(order, report) => self.refund(&orders, *order, report)?,
            CheckoutCommand::Extras(command) => match &**command {
                ExtrasCommand::Address { address, by_operator } => self.set_address(&orders, address, *by_operator)?,
                ExtrasCommand::Ship(order, report) => self.ship(&orders, *order, report)?,
                ExtrasCommand::Redeem(code, reference) => self.redeem(*code, reference)?,
            },
            CheckoutCommand::Provider(command) => self.apply_provider(&orders, command)?,
        }
        self.orders_of(checkout)
    }

    /// Never empty.
    fn orders_of(&self, checkout: &Checkout) -> Result<Vec<Order>, Refusal> {
        let orders: Option<Vec<_>> = checkout.orders.iter().map(|(_, id)| self.order(*id).cloned()).collect();
        orders.filter(|orders| !orders.is_empty()).ok_or(Refusal::NotFound("order"))
    }

    /// The only way in which an order changes its status.
    fn move_order(&mut self, id: OrderId, status: OrderStatus, restocked: bool) {
        let order = self.orders[&id].edit();
        let book = &mut self.sales[&order.sale];
        let before = order.units();
        if order.status == OrderStatus::Expired {
            order.buyer_limit = book.sale.per_buyer_limit;
        }
        order.status = status;
        order.restocked = restocked;
        order.version += 1;
        order.issue_coupon(&self.entropy, book.sale.time(self.now));
        let holding = book.buyers.get_mut(&order.buyer).expect("a loaded order is noted under its buyer");
        holding.units += order.units().towards_limit - before.towards_limit;
        book.count(order, before, self.now);
    }
}

impl SaleBook {
    fn new(stored: Option<Sale>, sale: Sale) -> Self {
        let (buyers, keys, addresses) = Default::default();
        let entries = Entries::new(sale.line.entries == 0);
        Self { sale, stored, changed: false, events: Vec::new(), buyers, keys, addresses, entries }
    }

    /// Gives the sale to change, at its next version.
    fn edit(&mut self, now: Moment) -> &mut Sale {
        if !std::mem::replace(&mut self.changed, true) {
            self.sale.version += 1;
            self.sale.changed_at = self.sale.time(now);
        }
        &mut self.sale
    }

    /// Makes an order findable by its buyer, its key and its address.
    fn note(&mut self, order: &Order) {
        let holding = self.buyers.entry(order.buyer.clone()).or_default();
        holding.units += order.units().towards_limit;
        holding.orders.push(order.id);
        if let Some(key) = &order.key {
            self.keys.insert((order.buyer.clone(), key.clone()), order.id);
        }
        if let Some(address) = order.address {
            self.addresses.entry(address).or_default().push(order.id);
        }
    }

    /// Moves the item's counts from what the order took `before` to what it takes now, and tells of the change.
    fn count(&mut self, order: &Order, before: Units, now: Moment) {
        let sale = self.edit(now);
        let position = sale.position(&order.sku).expect("items are never removed");
        let (item, after) = (&mut sale.items[position], order.units());
        item.held += after.held - before.held;
        item.sold += after.sold - before.sold;
        self.events.push(Event::Order(order.id, order.status, order.version));
    }
}

impl<T> Tracked<T> {
    fn stored(value: T) -> Self {
        Self { value, state: State::Stored }
    }

    fn new(value: T) -> Self {
        Self { value, state: State::New }
    }

    fn edit(&mut self) -> &mut T {
        if self.state == State::Stored {
            self.state = State::Updated;
        }
        &mut self.value
    }
}

fn new_and_updated<T>(all: impl Iterator<Item = Tracked<T>>) -> (Vec<T>, Vec<T>) {
    let (mut new, mut updated) = (Vec::with_capacity(all.size_hint().0), Vec::new());
    for Tracked { value, state } in all {
        match state {
            State::New => new.push(value),
            State::Updated => updated.push(value),
            State::Stored => {}
        }
    }
    (new, updated)
}
