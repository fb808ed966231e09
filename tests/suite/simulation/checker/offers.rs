//! Units that are available can be bought.

use doorbuster_core::RefusalCode;

use super::{Evidence, is_asked_for};
use crate::simulation::{
    machines::ItemRow,
    people::{Answer, Call},
};

/// A released unit is on offer on every node this long after its commit...
pub const SPREAD_MS: u64 = 1000;
/// ...and this long after the end of a fault.
pub const RECOVERY_MS: u64 = 5000;

pub fn newcomers_get_what_is_left(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (call, attempt) in evidence.attempts() {
        let Some(deadline_ms) = call.must_win_by_ms else { continue };
        let order = evidence.last_rows().orders.iter().find(|order| is_asked_for(order, attempt));
        let won_at_ms = order.map(|order| evidence.commits[evidence.placing(order)].at_ms);
        if won_at_ms.is_none_or(|won_at_ms| won_at_ms > deadline_ms) {
            let answer = evidence.outcome(call).answer.name();
            broken.push(format!("a unit had to be on offer, yet {call:?} won at {won_at_ms:?} and heard {answer}"));
        }
    }
}

/// Away from faults, `sold_out` and `paused` were true at some instant of the last second.
pub fn no_refusal_is_stale(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (call, attempt) in evidence.attempts() {
        let outcome = evidence.outcome(call);
        let is_true = |item: &ItemRow| match outcome.answer {
            Answer::Refused(RefusalCode::SoldOut) => item.available() < attempt.wish.quantity.get(),
            Answer::Refused(RefusalCode::Paused) => !item.is_on,
            _ => true,
        };
        let first = evidence.commits.partition_point(|commit| commit.at_ms + SPREAD_MS <= call.began.at_ms);
        let commits = &evidence.commits[first.saturating_sub(1)..=outcome.ended.commit];
        let sku = attempt.wish.sku.as_ref().expect("every attempt names its item");
        let mut states = commits.iter().map(|commit| commit.rows.item(attempt.sale.as_str(), sku.as_str()));
        // A batch can take the last unit and release another, and no committed state then shows the shortage.
        let is_contested = evidence.steps().skip(call.began.commit).take(outcome.ended.commit - call.began.commit).any(
            |(_, before, after)| {
                let version = |item: &ItemRow| item.sale_version;
                let [before, after] = [before, after].map(|rows| rows.item(attempt.sale.as_str(), sku.as_str()));
                before.map(version) != after.map(version)
            },
        );
        if is_calm(evidence, call, outcome) && !is_contested && !states.any(|item| item.is_none_or(is_true)) {
            broken.push(format!("with no fault and no cause within a second, {call:?} ended as {:?}", outcome.answer));
        }
    }
}

pub fn overdue_holds_are_released(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    let long_ago = evidence.ledger_time.millis() - SPREAD_MS.cast_signed();
    let held = evidence.last_rows().orders.iter().filter(|order| order.status == "held");
    let overdue = held.filter(|order| order.expires_at.is_none_or(|end| end < long_ago));
    broken.extend(overdue.map(|order| format!("at {}, {order:?} is still held", evidence.ledger_time.millis())));
}

fn is_calm(evidence: &Evidence<'_>, call: &Call, outcome: &Call) -> bool {
    let plan = &evidence.world.plan;
    plan.faults.is_empty()
        || outcome.ended.at_ms < plan.storm_ms.start
        || call.began.at_ms >= plan.storm_ms.end + RECOVERY_MS
}
