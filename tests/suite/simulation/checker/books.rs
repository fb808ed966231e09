//! What must be true of the rows after every commit.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Evidence, RECOVERY_MS};
use crate::simulation::{machines::OrderRow, people::Ask};

pub fn counts_match_orders_and_fit_the_stock(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (commit, _, rows) in evidence.steps() {
        for item in &rows.items {
            let orders = rows.orders.iter().filter(|order| order.sale == item.sale && order.sku == item.sku);
            let held = units(orders.clone().filter(|order| order.status == "held"));
            let sold = units(
                orders.filter(|order| order.status == "paid" || (order.status == "refunded" && !order.is_restocked)),
            );
            if (held, sold) != (item.held, item.sold) || item.stock.is_some_and(|stock| held + sold > stock) {
                broken.push(format!("after commit {commit}, orders hold {held} and bought {sold} of {item:?}"));
            }
        }
    }
}

/// The last order that a batch places or revives for a buyer was counted with all that are live after it.
pub fn buyers_stay_within_the_limit_in_force(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (commit, before, after) in evidence.steps() {
        let is_admitted = |order: &&OrderRow| order.is_live() && !before.order(order.id).is_some_and(OrderRow::is_live);
        for order in after.orders.iter().filter(is_admitted) {
            let theirs = after.orders.iter().filter(|other| other.sale == order.sale && other.buyer == order.buyer);
            let has = units(theirs.filter(|other| other.is_live()));
            let stored = [before, after].map(|rows| Some(rows.item(&order.sale, &order.sku)?.limit));
            // An edit that was under way may have been made, and overwritten, within this very batch.
            let passing = evidence.calls.iter().filter_map(|call| match &call.ask {
                Ask::SetLimit(sale, limit) if sale.as_str() == order.sale && call.began.commit < commit => {
                    (call.ended.commit >= commit || !call.answer.is_final()).then_some(*limit)
                }
                _ => None,
            });
            if stored.into_iter().flatten().chain(passing).all(|limit| limit.is_some_and(|limit| has > limit)) {
                broken.push(format!("commit {commit} takes a buyer to {has} units, past {stored:?}, with {order:?}"));
            }
        }
    }
}

pub fn orders_are_never_lost(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (commit, before, after) in evidence.steps() {
        let is_kept = |was: &OrderRow| after.order(was.id).is_some_and(|order| order.version >= was.version);
        let lost = before.orders.iter().filter(|was| !is_kept(was));
        broken.extend(lost.map(|was| format!("commit {commit} lost {was:?}")));
    }
}

/// The events of a commit tell, in order, of exactly the changes that it made.
pub fn each_change_has_one_event(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (commit, before, after) in evidence.steps() {
        let mut events: Vec<Value> =
            after.new_events.iter().flat_map(|events| serde_json::from_str::<Vec<Value>>(events).unwrap()).collect();
        for order in &after.orders {
            let was = before.order(order.id);
            let (first, status) = was.map_or((1, "new"), |was| (was.version + 1, &was.status));
            if (first, status) == (order.version + 1, &order.status) {
                continue;
            }
            let id = order.id.to_string();
            let told: Vec<_> = events.extract_if(.., |event| event[0] == id && event[2].is_i64()).collect();
            let life: Vec<_> = [status].into_iter().chain(told.iter().filter_map(|event| event[1].as_str())).collect();
            let is_whole = told.iter().filter_map(|event| event[2].as_i64()).eq(first..=order.version);
            if !is_whole || life.last() != Some(&order.status.as_str()) || !life.windows(2).all(is_lawful) {
                broken.push(format!("commit {commit} took {was:?} to {order:?}, and told of {life:?}"));
            }
            life.windows(2).filter_map(case_of).for_each(|case| evidence.world.reach(case));
        }
        let known: BTreeSet<_> = before.payments.iter().map(|payment| (payment.order, &payment.reference)).collect();
        let new = after.payments.iter().filter(|payment| !known.contains(&(payment.order, &payment.reference)));
        for due in new.filter(|payment| payment.status != "applied") {
            let event = json!([due.order.to_string(), due.reference]);
            if events.extract_if(.., |told| *told == event).count() != 1 {
                broken.push(format!("commit {commit} did not tell once of {due:?}"));
            }
        }
        broken.extend(events.iter().map(|event| format!("commit {commit} told of {event}, which did not happen")));
    }
}

pub fn the_feed_gets_each_event_once(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    let feed = &evidence.last_rows().feed;
    let is_overdue = |at| evidence.ledger_time.millis() - at > RECOVERY_MS.cast_signed();
    if feed.end != feed.distinct_events || feed.oldest_left_out_at.is_some_and(is_overdue) {
        broken.push(format!("at {}, the feed is {feed:?}", evidence.ledger_time.millis()));
    }
}

fn is_lawful(step: &[&str]) -> bool {
    matches!(
        step,
        ["new", "held" | "paid"]
            | ["held", "paid" | "cancelled" | "expired"]
            | ["expired", "paid"]
            | ["paid", "refunded"]
    )
}

fn case_of(step: &[&str]) -> Option<&'static str> {
    match step {
        ["held", "expired"] => Some("hold expired"),
        ["expired", "paid"] => Some("expired order revived"),
        _ => None,
    }
}

fn units<'a>(orders: impl Iterator<Item = &'a OrderRow>) -> i64 {
    orders.map(|order| order.quantity).sum()
}
