//! The promises about units and money, recounted from the orders with none of the audit's code.

use std::collections::BTreeMap;

use doorbuster_core::{OrderId, OrderStatus, PaymentStatus};

use crate::faults::{
    books::{Books, Entry},
    closing::{WHOLESALE_LIMIT, WHOLESALER},
    crowd::LIMIT,
    history::{Asked, Exchange},
};

pub fn oversold(history: &[Exchange], books: &Books) -> Vec<String> {
    let peaks = peak_units(history, books, |order| &order.sku).into_iter();
    let over = peaks.filter(|(sku, peak)| *peak > books.stock[*sku]);
    over.map(|(sku, peak)| format!("oversold: {peak} of {sku} were out at once, of {}", books.stock[sku])).collect()
}

pub fn past_the_limit(history: &[Exchange], books: &Books) -> Vec<String> {
    let limit_of = |buyer: &str| if buyer.starts_with(WHOLESALER) { WHOLESALE_LIMIT } else { LIMIT };
    let peaks = peak_units(history, books, |order| &order.buyer).into_iter();
    let over = peaks.filter(|(buyer, peak)| *peak > limit_of(buyer));
    over.map(|(buyer, peak)| format!("past the limit: {buyer} had {peak} units at once")).collect()
}

pub fn stranded(_: &[Exchange], books: &Books) -> Vec<String> {
    let unsold = books.stock.iter().filter_map(|(sku, stock)| {
        let live = books.orders.iter().filter(|order| order.sku == *sku && order.is_live());
        let left = stock - live.map(|order| order.quantity).sum::<i64>();
        (left > 0).then(|| format!("stranded: {left} of {sku} could not be bought"))
    });
    let overdue =
        books.orders.iter().filter(|order| order.status == OrderStatus::Held && order.expires_ms < books.read_ms);
    unsold.chain(overdue.map(|order| format!("stranded: the hold of order {} never ended", order.id))).collect()
}

/// Each order is paid under one reference, however often that is reported.
pub fn money_without_goods(_: &[Exchange], books: &Books) -> Vec<String> {
    let is_square = |order: &&Entry| match order.status {
        OrderStatus::Paid => order.payments == [PaymentStatus::Applied],
        _ => order.payments.is_empty() || order.payments == [PaymentStatus::RefundDue],
    };
    let odd = books.orders.iter().filter(|order| !is_square(order));
    odd.map(|order| format!("money: order {} is {:?} with payments {:?}", order.id, order.status, order.payments))
        .collect()
}

/// The most units that each group surely had at one time: at the end, or while their holds overlapped. A hold lasts
/// at least until its time is up or its buyer first asks to cancel, so this finds an excess that has since gone.
fn peak_units<'a>(history: &[Exchange], books: &'a Books, group: fn(&Entry) -> &String) -> BTreeMap<&'a str, i64> {
    let mut cancelled_ms = BTreeMap::<OrderId, i64>::new();
    for exchange in history {
        if let Asked::Cancel(order) = exchange.asked {
            cancelled_ms.entry(order).or_insert(exchange.sent_ms);
        }
    }
    let mut steps = BTreeMap::<&str, Vec<(i64, i64)>>::new();
    for order in &books.orders {
        let until_ms = cancelled_ms.get(&order.id).map_or(order.expires_ms, |asked| order.expires_ms.min(*asked));
        let steps = steps.entry(group(order)).or_default();
        steps.extend([(order.created_ms, order.quantity), (until_ms, -order.quantity)]);
        steps.extend(order.is_live().then_some((i64::MAX, order.quantity)));
    }
    let peak = |mut steps: Vec<(i64, i64)>| {
        steps.sort_unstable();
        steps.iter().fold((0, 0), |(out, peak), (_, step)| (out + step, (out + step).max(peak))).1
    };
    steps.into_iter().map(|(name, steps)| (name, peak(steps))).collect()
}
