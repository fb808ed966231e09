//! Each payment ends as a paid order, a refund, or a recorded debt.

use doorbuster_core::RefusalCode;

use super::Evidence;
use crate::simulation::{
    machines::Rows,
    people::{Answer, Ask},
};

/// The merchant reports only money that is owed, and goes on reporting it until the answer is final.
pub fn each_payment_is_recorded_as_told(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for call in evidence.calls {
        let Ask::Pay(order, report) = &call.ask else { continue };
        let status = |rows: &Rows| {
            let is_this = |id, reference: &str| id == order.0 && reference == report.reference.as_str();
            let payment = rows.payments.iter().find(|payment| is_this(payment.order, &payment.reference));
            payment.filter(|payment| payment.amount == report.amount.get()).map(|payment| payment.status.clone())
        };
        let (then, at_last) = (status(evidence.rows_at(call.ended)), status(evidence.last_rows()));
        let is_as_told = match &call.answer {
            Answer::Order(_) => then.as_deref() == Some("applied"),
            Answer::Refused(RefusalCode::RefundDue) => matches!(then.as_deref(), Some("refund_due" | "returned")),
            other => !other.is_final(),
        };
        if !is_as_told || at_last.is_none() {
            broken.push(format!("the payment was {then:?}, and in the end {at_last:?}, after {call:?}"));
        }
    }
}

pub fn each_account_balances(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (commit, _, rows) in evidence.steps() {
        for order in &rows.orders {
            let payments = rows.payments.iter().filter(|payment| payment.order == order.id);
            let taken: i64 = payments.clone().map(|payment| payment.amount).sum();
            let due: i64 = payments.filter(|payment| payment.status == "refund_due").map(|due| due.amount).sum();
            let refunded: i64 = rows.refunds.iter().filter(|row| row.order == order.id).map(|row| row.amount).sum();
            let goods = if order.status == "paid" { order.amount } else { 0 };
            if taken != goods + refunded + due {
                let account = format!("{taken} was taken, {refunded} refunded and {due} is due");
                broken.push(format!("after commit {commit}, {account} for {order:?}"));
            }
        }
    }
    if evidence.last_rows().payments.iter().any(|payment| payment.status == "returned") {
        evidence.world.reach("payment returned");
    }
}
