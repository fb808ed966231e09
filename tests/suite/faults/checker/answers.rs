//! The promises about what clients are told.

use std::collections::{BTreeMap, BTreeSet};

use doorbuster_core::{OrderId, OrderStatus, PaymentStatus};

use crate::faults::{
    books::{Books, Entry},
    history::{Asked, Exchange, Purchase, Told},
};

/// One request to buy, and how it ended: for a ticket, with its first final answer.
struct Attempt<'a> {
    purchase: &'a Purchase,
    sent_ms: i64,
    end: &'a Exchange,
}

pub fn lost(history: &[Exchange], books: &Books) -> Vec<String> {
    let stored: BTreeMap<_, _> = books.orders.iter().map(|order| (order.id, order)).collect();
    let check = |exchange: &Exchange| match (&exchange.asked, &exchange.told) {
        (_, Told::Order(id, _)) if !stored.contains_key(id) => Some(format!("lost: order {id} is not in the ledger")),
        // Only a hold and an expiry can still turn into something else.
        (_, Told::Order(id, told @ (OrderStatus::Paid | OrderStatus::Cancelled))) if stored[id].status != *told => {
            Some(format!("lost: order {id} was said to be {told:?}, and is {:?}", stored[id].status))
        }
        (Asked::Pay(id, _), told) if told.is_refusal("refund_due") => {
            let is_recorded = stored.get(id).is_some_and(|order| order.payments.contains(&PaymentStatus::RefundDue));
            (!is_recorded).then(|| format!("lost: the refund that is due on order {id} is not recorded"))
        }
        (Asked::Buy(purchase) | Asked::Poll(purchase, _), Told::Order(id, _)) if !is_for(stored[id], purchase) => {
            Some(format!("lost: {purchase:?} was given {:?}", stored[id]))
        }
        _ => None,
    };
    history.iter().filter_map(check).collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn doubled(_: &[Exchange], books: &Books) -> Vec<String> {
    let mut by_label = BTreeMap::<&str, Vec<OrderId>>::new();
    for order in &books.orders {
        by_label.entry(&order.label).or_default().push(order.id);
    }
    by_label.retain(|_, orders| orders.len() > 1);
    by_label.iter().map(|(label, orders)| format!("doubled: purchase {label} made {orders:?}")).collect()
}

/// An order must come of an attempt that was not refused. One sent after the order was made does not count, or a
/// retry that merely found it would hide the false refusal before it.
pub fn false_no(history: &[Exchange], books: &Books) -> Vec<String> {
    let attempts = attempts(history);
    let mut first_open_ms = BTreeMap::new();
    for attempt in attempts.iter().filter(|attempt| !matches!(attempt.end.told, Told::Refused(_) | Told::Unreached)) {
        first_open_ms.entry(&attempt.purchase.label).or_insert(attempt.sent_ms);
    }
    let is_explained = |order: &Entry| first_open_ms.get(&order.label).is_some_and(|sent| *sent <= order.created_ms);
    let unexplained = books.orders.iter().filter(|order| !is_explained(order)).map(|order| {
        format!("false no: order {} exists, and each attempt of {} until then was refused", order.id, order.label)
    });

    let sold_out = attempts.iter().filter(|attempt| attempt.end.told.is_refusal("sold_out"));
    let early = sold_out.filter_map(|Attempt { purchase, end, .. }| {
        let placed =
            books.orders.iter().filter(|order| order.sku == purchase.sku && order.created_ms <= end.answered_ms);
        let never_taken = books.stock[purchase.sku] - placed.map(|order| order.quantity).sum::<i64>();
        (never_taken >= purchase.quantity)
            .then(|| format!("false no: {} was told sold_out with {never_taken} never taken", purchase.label))
    });
    unexplained.chain(early).collect()
}

pub fn unsafe_retry(history: &[Exchange], _: &Books) -> Vec<String> {
    let mut won_ms = BTreeMap::<&str, i64>::new();
    for exchange in history.iter().filter(|exchange| exchange.won().is_some()) {
        let first = won_ms.entry(&exchange.purchase().unwrap().label).or_insert(i64::MAX);
        *first = exchange.answered_ms.min(*first);
    }
    let check = |Attempt { purchase, sent_ms, end }: &Attempt<'_>| {
        let had_won = won_ms.get(purchase.label.as_str()).is_some_and(|won| won < sent_ms);
        let is_denied = end.told.is_refusal("sold_out") || end.told.is_refusal("limit_reached");
        (had_won && is_denied).then(|| format!("unsafe retry: {} had won, and was told {:?}", purchase.label, end.told))
    };
    attempts(history).iter().filter_map(check).collect()
}

pub fn broken_tickets(history: &[Exchange], _: &Books) -> Vec<String> {
    let finals = final_answers(history);
    let agree = |one: &Exchange, other: &Exchange| {
        one.told == other.told || one.won().is_some_and(|id| other.won() == Some(id))
    };
    let check = |exchange: &Exchange| {
        let (ticket, label) = (exchange.ticket()?, &exchange.purchase()?.label);
        let Some(answers) = finals.get(ticket) else { return Some(format!("unanswered: a ticket of {label}")) };
        let other = answers.iter().find(|answer| !agree(answers[0], answer))?;
        Some(format!("changed answer: a ticket of {label} gave {:?} and then {:?}", answers[0].told, other.told))
    };
    history.iter().filter_map(check).collect()
}

/// Answers that these clients have given no cause for, such as `not_found` or `internal`.
pub fn wrong_answers(history: &[Exchange], _: &Books) -> Vec<String> {
    let is_fitting = |exchange: &&Exchange| match (&exchange.asked, &exchange.told) {
        (Asked::Pay(..), Told::Order(_, status)) => *status == OrderStatus::Paid,
        (Asked::Cancel(_), Told::Order(_, status)) => *status == OrderStatus::Cancelled,
        (_, Told::Refused(code)) if code == "busy" => true,
        (Asked::Pay(..), Told::Refused(code)) => code == "refund_due",
        (Asked::Cancel(_), Told::Refused(code)) => code == "not_cancellable",
        (_, Told::Refused(code)) => ["sold_out", "limit_reached", "timed_out"].contains(&code.as_str()),
        _ => true,
    };
    let wrong = history.iter().filter(|exchange| !is_fitting(exchange));
    wrong.map(|exchange| format!("wrong answer: {:?} to {:?}", exchange.told, exchange.asked)).collect()
}

fn is_for(order: &Entry, purchase: &Purchase) -> bool {
    (&order.label, &order.buyer, order.sku.as_str(), order.quantity)
        == (&purchase.label, &purchase.buyer, purchase.sku, purchase.quantity)
}

fn attempts(history: &[Exchange]) -> Vec<Attempt<'_>> {
    let finals = final_answers(history);
    let attempts = history.iter().filter_map(|exchange| {
        let Asked::Buy(purchase) = &exchange.asked else { return None };
        let end = exchange.ticket().and_then(|ticket| finals.get(ticket)).map_or(exchange, |answers| answers[0]);
        Some(Attempt { purchase, sent_ms: exchange.sent_ms, end })
    });
    attempts.collect()
}

/// By ticket.
fn final_answers(history: &[Exchange]) -> BTreeMap<&str, Vec<&Exchange>> {
    let mut finals = BTreeMap::<_, Vec<_>>::new();
    for exchange in history.iter().filter(|exchange| exchange.told.is_final()) {
        if let Asked::Poll(_, ticket) = &exchange.asked {
            finals.entry(ticket.as_str()).or_default().push(exchange);
        }
    }
    finals
}
