//! A yes was on disk when it was said, and a no stays true.

use doorbuster_core::{Order, RefusalCode};

use super::{Evidence, is_asked_for};
use crate::simulation::{
    machines::{OrderRow, Rows},
    people::{Answer, Ask, Call},
};

/// The instant from which the milliseconds in an id count.
const ID_EPOCH_MS: i64 = 1_767_225_600_000;

pub fn every_yes_was_committed_first(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for call in evidence.calls {
        let rows = evidence.rows_at(call.ended);
        let is_committed = match &call.answer {
            Answer::Order(order) => rows.order(order.id.0).is_some_and(|row| shows(row, order)),
            Answer::Sale(sale) => {
                rows.items.iter().any(|item| item.sale == sale.id.as_str() && item.sale_version >= sale.version)
            }
            _ => continue,
        };
        if !is_committed || is_recorded(&call.ask, rows) == Some(false) {
            broken.push(format!("the ledger did not hold the answer to {call:?}"));
        }
    }
    for (call, attempt) in evidence.attempts() {
        if let Answer::Order(order) = &evidence.outcome(call).answer
            && evidence.last_rows().order(order.id.0).is_some_and(|row| !is_asked_for(row, attempt))
        {
            broken.push(format!("{attempt:?} was given another's {order:?}"));
        }
    }
}

/// Attempts with one key ask for the same thing, so the node and the time in an order's id tell whose claim it was.
pub fn no_order_comes_of_a_refusal(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for order in &evidence.last_rows().orders {
        let (minted_ms, placing) = ((order.id >> 22) + ID_EPOCH_MS, evidence.placing(order));
        let could_be_its_claim = |call: &&Call| {
            call.began.commit < placing
                && evidence.is_same_node(call, order)
                && call.node_time.is_some_and(|time| time.millis() <= minted_ms)
        };
        let attempts = evidence.attempts().filter(|(_, attempt)| is_asked_for(order, attempt)).map(|(call, _)| call);
        let outcomes: Vec<_> = attempts.filter(could_be_its_claim).map(|call| evidence.outcome(call)).collect();
        if outcomes.iter().all(|outcome| is_no(&outcome.answer)) {
            broken.push(format!("commit {placing} placed {order:?}, which came of {outcomes:?}"));
        } else if outcomes.iter().all(|outcome| matches!(outcome.answer, Answer::Unknown | Answer::Silence)) {
            evidence.world.reach("order of an attempt with no answer");
        }
    }
}

/// A payment, refund, cancellation or keyed restock is recorded only if some request for it was not refused.
pub fn no_change_comes_of_a_refusal(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for call in evidence.calls.iter().filter(|call| is_no(&call.answer)) {
        let is_done = |commit: usize| is_recorded(&call.ask, &evidence.commits[commit].rows) == Some(true);
        if !is_done(evidence.commits.len() - 1) {
            continue;
        }
        let commit = (0..evidence.commits.len()).find(|commit| is_done(*commit)).unwrap();
        let mut requests = evidence.calls.iter().filter(|other| is_same(&other.ask, &call.ask));
        if requests.all(|request| request.began.commit >= commit || is_no(&request.answer)) {
            broken.push(format!("commit {commit} did what was refused in {call:?}"));
        }
    }
}

pub fn each_ticket_ends_once(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    let gist = |poll: &Call| match &poll.answer {
        Answer::Order(order) => format!("order {}", order.id),
        other => other.name().to_owned(),
    };
    for (call, attempt) in evidence.attempts().filter(|(call, _)| matches!(call.answer, Answer::Ticket(_))) {
        let mut answers: Vec<_> = evidence.ticket_answers(call).map(gist).collect();
        answers.dedup();
        if answers.len() != 1 {
            broken.push(format!("the ticket given at {} for {attempt:?} ended as {answers:?}", call.ended.at_ms));
        }
    }
}

/// `refund_due` is the one refusal that says it left a record.
fn is_no(answer: &Answer) -> bool {
    matches!(answer, Answer::Internal) || matches!(answer, Answer::Refused(code) if *code != RefusalCode::RefundDue)
}

fn shows(row: &OrderRow, order: &Order) -> bool {
    let status: &str = order.status.into();
    (row.buyer.as_str(), row.sale.as_str(), row.sku.as_str())
        == (order.buyer.as_str(), order.sale.as_str(), order.sku.as_str())
        && (row.quantity, row.amount) == (order.quantity.get(), order.amount.get())
        && (row.version > order.version || (row.version, row.status.as_str()) == (order.version, status))
}

/// `None` for a request that leaves no row of its own.
fn is_recorded(ask: &Ask, rows: &Rows) -> Option<bool> {
    Some(match ask {
        Ask::Cancel(id) => rows.order(id.0).is_some_and(|order| order.status == "cancelled"),
        Ask::Pay(id, report) => {
            rows.payments.iter().any(|row| row.order == id.0 && row.reference == report.reference.as_str())
        }
        Ask::Refund(id, report) => {
            rows.refunds.iter().any(|row| row.order == id.0 && row.reference == report.reference.as_str())
        }
        Ask::Restock(_, _, Some(key)) => rows.restocks.iter().any(|row| row.key == key.as_str()),
        _ => return None,
    })
}

fn is_same(one: &Ask, other: &Ask) -> bool {
    match (one, other) {
        (Ask::Cancel(one), Ask::Cancel(other)) => one == other,
        (Ask::Pay(id, one), Ask::Pay(other_id, other)) => (id, &one.reference) == (other_id, &other.reference),
        (Ask::Refund(id, one), Ask::Refund(other_id, other)) => (id, &one.reference) == (other_id, &other.reference),
        (Ask::Restock(_, _, one), Ask::Restock(_, _, other)) => one == other,
        _ => false,
    }
}
