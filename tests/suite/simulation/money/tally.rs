//! Holds the providers' accounts and the merchant's till against the ledger, order by order.

use doorbuster_core::{OrderStatus, PaymentStatus, RefundStatus};
use doorbuster_ledger::CheckoutRecord;

use super::people::Town;
use crate::simulation::checker::Finding;

pub const SUMS_AGREE: &str = "money taken = paid orders + refunds made or due";
const ALL_SETTLES: &str = "every charge and refund ends, or is listed for a person";

pub async fn check(town: &Town) -> Vec<Finding> {
    let Town { world, cluster, till, answered_early } = town;
    let mut findings = Vec::new();
    let mut find = |promise, detail| findings.push(Finding { promise, detail });
    cluster.stop_and_audit().await.into_iter().for_each(|difference| find("the audit passes", difference));
    world.breakdowns.lock().drain(..).for_each(|breakdown| find("nothing breaks down", breakdown));
    answered_early.lock().drain(..).for_each(|charge| find("a notification is answered after the commit", charge));

    let listed = cluster.ledger.payment_problems(None, 100).await.unwrap().rows;
    for id in town.order_ids() {
        let record = cluster.ledger.checkout_record(id).await.unwrap();
        let CheckoutRecord { orders, charges, payments, refunds, .. } = &record;
        let (taken_by_providers, made_by_providers) = cluster.bank.statement(&format!("db{id}_"));
        let taken = taken_by_providers + till.lock().get(&id).unwrap_or(&0);

        let paid: i64 =
            orders.iter().filter(|order| order.status == OrderStatus::Paid).map(|order| order.amount.get()).sum();
        let by_hand =
            refunds.iter().filter(|refund| refund.transfer.is_none() || refund.status == RefundStatus::Settled);
        let made = made_by_providers + by_hand.map(|refund| refund.amount.get()).sum::<i64>();
        // Money counts as due only where a person is shown it.
        let shown = listed.iter().filter(|problem| problem.checkout == id).flat_map(|problem| {
            let mismatches = problem.charges.iter().filter_map(|charge| Some(charge.mismatch?.amount));
            mismatches.chain(problem.refunds.iter().map(|refund| refund.amount))
        });
        let owed_back = payments.iter().filter(|payment| payment.status == PaymentStatus::RefundDue);
        let due: i64 = shown.chain(owed_back.map(|payment| payment.amount)).map(|amount| amount.get()).sum();

        if taken != paid + made + due {
            find(SUMS_AGREE, format!("{taken} taken, {paid} paid, {made} refunded, {due} due: {record:?}"));
        }
        let is_open = orders[0].status == OrderStatus::Held
            || charges.iter().any(|charge| charge.check_at.is_some())
            || refunds.iter().any(|refund| refund.status == RefundStatus::Pending);
        if is_open {
            find(ALL_SETTLES, format!("{record:?}"));
        }
        cases(&record).for_each(|case| world.reach(case));
    }
    findings
}

fn cases(
    CheckoutRecord { orders, charges, payments, refunds, .. }: &CheckoutRecord,
) -> impl Iterator<Item = &'static str> {
    let has_payment = |status| payments.iter().any(|payment| payment.status == status);
    let has_refund = |status| refunds.iter().any(|refund| refund.status == status);
    let is_sent_back = refunds.iter().any(|refund| refund.payment.is_some() && refund.transfer.is_some());
    let cases = [
        ("order revived", orders[0].status == OrderStatus::Paid && orders[0].version == 3),
        ("late money sent back", is_sent_back && !has_payment(PaymentStatus::Applied)),
        ("second payment sent back", is_sent_back && has_payment(PaymentStatus::Applied)),
        ("merchant's payment due", has_payment(PaymentStatus::RefundDue)),
        ("wrong amount", charges.iter().any(|charge| charge.mismatch.is_some())),
        ("refund failed", has_refund(RefundStatus::Failed)),
        ("refund settled by a person", has_refund(RefundStatus::Settled)),
    ];
    cases.into_iter().filter_map(|(case, is_met)| is_met.then_some(case))
}
