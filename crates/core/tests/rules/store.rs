//! A ledger in memory. It loads no more than `Books` asks for, and saves no more than `Changes` names.

use std::collections::{BTreeMap, BTreeSet};

use doorbuster_core::{
    Books, BuyerId, Changes, Checkout, CheckoutCommand, Claim, Command, Entry, Event, IdempotencyKey, LineCommand,
    Moment, Order, OrderId, OrderStatus, Outcome, Payment, Reference, Refund, Restock, Sale, SaleCommand, SaleId,
    Verdict,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Store {
    pub sales: BTreeMap<SaleId, Sale>,
    pub orders: BTreeMap<OrderId, Order>,
    pub payments: BTreeMap<(OrderId, Reference), Payment>,
    pub refunds: BTreeMap<(OrderId, Reference), Refund>,
    pub restocks: BTreeMap<(SaleId, IdempotencyKey), Restock>,
    pub events: BTreeMap<SaleId, Vec<Event>>,
    pub verdicts: BTreeMap<OrderId, Verdict>,
    pub entries: BTreeMap<(SaleId, i64), Entry>,
    pub entropy: [u8; 32],
}

impl Store {
    pub fn commit(&mut self, now: Moment, commands: &[Command]) -> Vec<Outcome> {
        let mut books = self.load(now, commands);
        let outcomes = commands.iter().map(|command| books.apply(command)).collect();
        self.save(books.into_changes());
        outcomes
    }

    fn load(&self, now: Moment, batch: &[Command]) -> Books {
        let mut books = Books::new(now, self.entropy);
        let named: BTreeSet<_> = batch.iter().flat_map(Command::sales).collect();
        for sale in named.into_iter().filter_map(|id| self.sales.get(id)) {
            books.load_sale(sale.clone());
            let entries = self.entries.values().filter(|entry| entry.sale == sale.id && is_named(entry, batch));
            books.load_entries(&sale.id, entries.cloned());
        }

        let (mut orders, mut checkouts, mut restocks) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for command in batch {
            for claim in command.claims() {
                orders.extend(claim.key.iter().flat_map(|key| self.made_by_key(&claim.sale, &claim.buyer, key)));
                orders.extend(
                    self.orders.values().filter(|order| order.address.is_some() && order.address == claim.address),
                );
                if self.may_be_limited(&claim.sale, batch) {
                    orders.extend(self.held_and_paid(&claim.sale, &claim.buyer));
                }
            }
            if let Command::Queued(Claim { id, .. }) | Command::TimeOut(_, id, _) = command {
                let verdict = self.verdicts.get(id).inspect(|verdict| books.load_verdict(*id, Verdict::clone(verdict)));
                let named = verdict.map_or(std::slice::from_ref(id), Verdict::orders);
                orders.extend(named.iter().filter_map(|id| self.orders.get(id)));
            }
            if let Command::TimeOut(sale, _, Some((buyer, key))) = command {
                orders.extend(self.made_by_key(sale, buyer, key));
            }
            if let Command::Checkout(checkout, action) = command {
                checkouts.insert(checkout.id);
                for order in checkout.orders.iter().filter_map(|(_, id)| self.orders.get(id)) {
                    orders.push(order);
                    if matches!(action, CheckoutCommand::Pay(_)) && may_be_expired(order, checkout, batch) {
                        orders.extend(self.held_and_paid(&order.sale, &order.buyer));
                        orders.extend(
                            self.orders
                                .values()
                                .filter(|other| other.address.is_some() && other.address == order.address),
                        );
                    }
                }
            }
            if let Command::Sale(sale, SaleCommand::Restock(_, Some(key))) = command {
                restocks.insert((sale.clone(), key.clone()));
            }
        }

        orders.into_iter().for_each(|order| books.load_order(order.clone()));
        let payments = self.payments.values().filter(|payment| checkouts.contains(&payment.checkout));
        payments.for_each(|payment| books.load_payment(payment.clone()));
        let refunds = self.refunds.values().filter(|refund| checkouts.contains(&refund.checkout));
        refunds.for_each(|refund| books.load_refund(refund.clone()));
        for ((sale, key), restock) in self.restocks.iter().filter(|(id, _)| restocks.contains(id)) {
            books.load_restock(sale.clone(), key.clone(), restock.clone());
        }
        books
    }

    /// A replay answers with the whole checkout, so the keyed order brings the others along.
    fn made_by_key(&self, sale: &SaleId, buyer: &BuyerId, key: &IdempotencyKey) -> Vec<&Order> {
        let has_key = |order: &&Order| order.key.as_ref() == Some(key) && order.sale == *sale && order.buyer == *buyer;
        let Some(keyed) = self.orders.values().find(has_key) else { return Vec::new() };
        self.orders.values().filter(|order| order.checkout_id() == keyed.checkout_id()).collect()
    }

    /// The batch itself may give the sale its first limit.
    fn may_be_limited(&self, id: &SaleId, batch: &[Command]) -> bool {
        let sets_limit = |command: &Command| match command {
            Command::Sale(sale, SaleCommand::Edit(edit)) => sale == id && edit.per_buyer_limit.flatten().is_some(),
            _ => false,
        };
        self.sales.get(id).is_some_and(|sale| sale.per_buyer_limit.is_some()) || batch.iter().any(sets_limit)
    }

    fn held_and_paid(&self, sale: &SaleId, buyer: &BuyerId) -> Vec<&Order> {
        let live = self.orders.values().filter(|order| matches!(order.status, OrderStatus::Held | OrderStatus::Paid));
        live.filter(|order| order.sale == *sale && order.buyer == *buyer).collect()
    }

    /// The assertions stand for a database's constraints, and for what `Changes` says of its fields.
    fn save(&mut self, changes: Changes) {
        let mut places: BTreeMap<_, _> =
            self.sales.values().map(|sale| (sale.id.clone(), sale.orders_placed)).collect();
        for change in changes.sales {
            assert_eq!(change.stored.as_ref(), self.sales.get(&change.sale.id), "`stored` is what was loaded");
            if change.stored.is_none_or(|stored| stored.version != change.sale.version) {
                if !change.events.is_empty() {
                    self.events.entry(change.sale.id.clone()).or_default().extend(change.events);
                }
                self.entries
                    .extend(change.entries.into_iter().map(|entry| ((entry.sale.clone(), entry.number), entry)));
                self.sales.insert(change.sale.id.clone(), change.sale);
            } else {
                assert_eq!(change.sale, self.sales[&change.sale.id], "a sale changed under one version");
                assert_eq!(change.events, [], "an unchanged sale has events");
            }
        }
        for order in changes.new_orders {
            let place = places.entry(order.sale.clone()).or_default();
            *place += 1;
            assert_eq!(order.place, *place, "new orders come in the order of their places");
            insert_new(&mut self.orders, order.id, order);
        }
        for order in changes.updated_orders {
            let row = self.orders.get_mut(&order.id).expect("an updated order is stored");
            assert!(order.version > row.version, "an updated order has a later version");
            (row.status, row.version) = (order.status, order.version);
            (row.restocked, row.buyer_limit) = (order.restocked, order.buyer_limit);
            assert_eq!(*row, order, "a fixed field of an order changed");
        }
        for payment in changes.new_payments {
            insert_new(&mut self.payments, (payment.checkout, payment.reference.clone()), payment);
        }
        for payment in changes.updated_payments {
            let row = self.payments.get_mut(&(payment.checkout, payment.reference.clone()));
            let row = row.expect("an updated payment is stored");
            row.status = payment.status;
            assert_eq!(*row, payment, "a fixed field of a payment changed");
        }
        for refund in changes.new_refunds {
            insert_new(&mut self.refunds, (refund.checkout, refund.reference.clone()), refund);
        }
        for (sale, key, restock) in changes.new_restocks {
            insert_new(&mut self.restocks, (sale, key), restock);
        }
        for (claim, verdict) in changes.new_verdicts {
            insert_new(&mut self.verdicts, claim, verdict);
        }
    }
}

fn is_named(entry: &Entry, batch: &[Command]) -> bool {
    batch.iter().any(|command| match command {
        Command::Line(_, LineCommand::Advance { lapse, call }) => {
            lapse.contains(&entry.number) || call.contains(&entry.number)
        }
        _ => command.buyers().any(|(_, buyer)| *buyer == entry.buyer),
    })
}

/// The batch itself may expire the order before it pays it.
fn may_be_expired(order: &Order, checkout: &Checkout, batch: &[Command]) -> bool {
    order.status == OrderStatus::Expired
        || batch.contains(&Command::Checkout(checkout.clone(), CheckoutCommand::Expire))
}

fn insert_new<K: Ord, V: std::fmt::Debug>(table: &mut BTreeMap<K, V>, key: K, row: V) {
    let earlier = table.insert(key, row);
    assert!(earlier.is_none(), "a row was inserted twice: {earlier:?}");
}
