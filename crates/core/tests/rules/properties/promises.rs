//! The promises, checked on stored rows alone, so that a mistake shared by the core and the model still shows.

use std::collections::{BTreeMap, BTreeSet};

use doorbuster_core::{
    Event, Order, OrderId,
    OrderStatus::{self, Cancelled, Expired, Held, Paid, Refunded},
    PaymentStatus,
};

use super::runner::{Check, ensure};
use crate::store::Store;

pub fn hold_across(before: &Store, after: &Store) -> Check {
    nothing_is_oversold(after)?;
    a_key_makes_one_order(after)?;
    money_is_accounted_for(after)?;
    every_change_is_told_once(after)?;
    checkouts_move_together(after)?;
    places_have_no_gaps(after)?;
    versions_rise_with_changes(before, after)
}

/// For one command at a time: later in a batch the limit may fall, or a cancellation hide the excess.
pub fn limits_hold(before: &Store, after: &Store) -> Check {
    let is_live = |order: &&Order| matches!(order.status, Held | Paid);
    let admitted =
        after.orders.values().filter(is_live).filter(|order| before.orders.get(&order.id).filter(is_live).is_none());
    for order in admitted {
        let limit = after.sales[&order.sale].per_buyer_limit;
        let same_buyer = after.orders.values().filter(|other| other.sale == order.sale && other.buyer == order.buyer);
        let has = units(same_buyer.filter(is_live));
        ensure!(limit.is_none_or(|limit| has <= limit.get()), "{has} units pass the limit of {limit:?}: {order:?}");
        ensure!(order.buyer_limit == limit, "the limit in force was {limit:?}: {order:?}");
    }
    Ok(())
}

fn nothing_is_oversold(store: &Store) -> Check {
    for sale in store.sales.values() {
        for item in &sale.items {
            let orders = store.orders.values().filter(|order| order.sale == sale.id && order.sku == item.sku);
            let held = units(orders.clone().filter(|order| order.status == Held));
            let sold =
                units(orders.filter(|order| order.status == Paid || (order.status == Refunded && !order.restocked)));
            ensure!((item.held, item.sold) == (held, sold), "orders hold {held} and bought {sold} of {item:?}");
            let available = item.stock.map(|stock| stock.get() - held - sold);
            ensure!(item.available() == available && available.unwrap_or(0) >= 0, "oversold: {item:?}");
        }
    }
    Ok(())
}

fn a_key_makes_one_order(store: &Store) -> Check {
    let mut used = BTreeSet::new();
    for order in store.orders.values().filter(|order| order.key.is_some()) {
        ensure!(used.insert((&order.sale, &order.buyer, &order.key)), "a key made a second order: {order:?}");
    }
    Ok(())
}

fn money_is_accounted_for(store: &Store) -> Check {
    #[derive(Debug, Default)]
    struct Account {
        taken: i128,
        paid: i128,
        refunded: i128,
        due: i128,
    }
    let mut accounts = BTreeMap::<OrderId, Account>::new();
    for payment in store.payments.values() {
        let account = accounts.entry(payment.checkout).or_default();
        account.taken += i128::from(payment.amount.get());
        if payment.status == PaymentStatus::RefundDue {
            account.due += i128::from(payment.amount.get());
        }
    }
    for order in store.orders.values().filter(|order| order.status == Paid) {
        accounts.entry(order.checkout_id()).or_default().paid += i128::from(order.amount.get());
    }
    for refund in store.refunds.values() {
        accounts.entry(refund.checkout).or_default().refunded += i128::from(refund.amount.get());
    }
    for (checkout, account) in accounts {
        ensure!(account.taken == account.paid + account.refunded + account.due, "checkout {checkout}: {account:?}");
    }
    Ok(())
}

fn every_change_is_told_once(store: &Store) -> Check {
    let (mut lives, mut told_due) = (BTreeMap::<OrderId, Vec<OrderStatus>>::new(), Vec::new());
    for event in store.events.values().flatten() {
        match event {
            Event::Order(id, status, version) => {
                let life = lives.entry(*id).or_default();
                life.push(*status);
                ensure!(life.len() as i64 == *version, "{event:?} is change number {} of its order", life.len());
            }
            Event::RefundDue(checkout, reference) => told_due.push((*checkout, reference.clone())),
            Event::Turn(_) | Event::Step(..) => {}
        }
    }
    let is_real = |id: &OrderId| !store.sales[&store.orders[id].sale].rehearsal;
    for order in store.orders.values().filter(|order| is_real(&order.id)) {
        let life = lives.remove(&order.id).unwrap_or_default();
        ensure!(life.len() as i64 == order.version && life.last() == Some(&order.status), "{life:?} for {order:?}");
        let start = if order.expires_at.is_some() { Held } else { Paid };
        let is_lawful =
            |step: &[_]| matches!(step, [Held, Paid | Cancelled | Expired] | [Expired, Paid] | [Paid, Refunded]);
        ensure!(life[0] == start && life.windows(2).all(is_lawful), "order {} went through {life:?}", order.id);
    }
    ensure!(lives.is_empty(), "events of a rehearsal, or of no order: {lives:?}");

    let unapplied = store.payments.iter().filter(|(_, payment)| payment.status != PaymentStatus::Applied);
    let due: Vec<_> = unapplied.map(|(id, _)| id.clone()).filter(|(checkout, _)| is_real(checkout)).collect();
    told_due.sort();
    ensure!(told_due == due, "{due:?} fell due, but {told_due:?} were told");
    Ok(())
}

/// Only a refund takes one order of a checkout and leaves the rest.
fn checkouts_move_together(store: &Store) -> Check {
    let stage = |order: &Order| (if order.status == Refunded { Paid } else { order.status }, order.expires_at);
    for order in store.orders.values() {
        let first = &store.orders[&order.checkout_id()];
        ensure!(stage(order) == stage(first), "{order:?} parted from {first:?}");
    }
    Ok(())
}

fn places_have_no_gaps(store: &Store) -> Check {
    for sale in store.sales.values() {
        let mut orders: Vec<_> = store.orders.values().filter(|order| order.sale == sale.id).collect();
        orders.sort_by_key(|order| order.place);
        ensure!(orders.iter().map(|order| order.place).eq(1..=sale.orders_placed), "places of {sale:?}: {orders:?}");
        ensure!(orders.is_sorted_by_key(|order| order.created_at), "a later place has an earlier time: {orders:?}");
    }
    Ok(())
}

fn versions_rise_with_changes(before: &Store, after: &Store) -> Check {
    for sale in after.sales.values() {
        let Some(was) = before.sales.get(&sale.id) else {
            ensure!(sale.version == 1, "a new sale is at version 1: {sale:?}");
            continue;
        };
        let mut orders = after.orders.values().filter(|order| order.sale == sale.id);
        if sale != was || orders.any(|order| before.orders.get(&order.id) != Some(order)) {
            ensure!(sale.version == was.version + 1, "one transaction took {was:?} to {sale:?}");
        }
        ensure!(sale.changed_at >= was.changed_at, "time ran backwards from {was:?} to {sale:?}");
    }
    Ok(())
}

fn units<'a>(orders: impl Iterator<Item = &'a Order>) -> i64 {
    orders.map(|order| order.quantity.get()).sum()
}
