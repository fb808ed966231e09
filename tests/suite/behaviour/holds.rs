//! Holds that end unpaid give their units back, once.

use doorbuster::clock::SystemClock;
use doorbuster_core::Clock;
use serde_json::json;

use crate::harness::{Stack, at_once, eventually, moment, rush};

crate::on_every_stack!(
    cancelling_frees_the_units_and_the_buyers_limit,
    many_cancellations_of_one_order_return_its_unit_once,
    only_a_held_order_can_be_cancelled,
    an_unpaid_hold_expires_and_its_unit_sells_again,
    a_hold_that_runs_out_while_no_node_is_up_expires_after_the_restart,
    holds_expire_in_a_sale_that_has_ended,
    cancellations_that_race_the_expiry_return_each_unit_once,
);

async fn cancelling_frees_the_units_and_the_buyers_limit(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(2, json!({"per_buyer_limit": 2})).await;
    let alice = node.buyer("alice");
    let both = alice.buy().body(json!({"quantity": 2}));
    let order = both.clone().await.created();

    let cancelled = alice.cancel(&order).await.ok();

    assert_eq!(json!([cancelled["status"], cancelled["version"]]), json!(["cancelled", 2]));
    assert_eq!(operator.counts().await, [2, 0, 0]);
    assert_ne!(both.until_won().await["id"], order["id"]);
}

async fn many_cancellations_of_one_order_return_its_unit_once(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(2, json!({})).await;
    let alice = node.buyer("alice");
    let order = alice.buy().await.created();
    node.buyer("bob").buy().await.created();

    let cancels = (0..10).flat_map(|_| [alice.cancel(&order), operator.on_order(&order, "cancel")]);

    assert!(at_once(cancels).await.into_iter().all(|answer| answer.ok()["version"] == 2));
    assert_eq!(operator.counts().await, [1, 1, 0]);
}

async fn only_a_held_order_can_be_cancelled(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"per_buyer_limit": null})).await;
    let alice = node.buyer("alice");
    let expired = operator.expired_order(&alice).await;
    let paid = operator.pay(&alice.buy().await.created(), "pay-1").await.ok();
    let refunded = operator.pay(&alice.buy().await.created(), "pay-2").await.ok();
    operator.refund(&refunded, "refund-1", true).await.ok();

    for order in [expired, paid, refunded] {
        alice.cancel(&order).await.refused("not_cancellable");
        operator.on_order(&order, "cancel").await.refused("not_cancellable");
    }
    assert_eq!(operator.counts().await, [4, 0, 1]);
}

async fn an_unpaid_hold_expires_and_its_unit_sells_again(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let alice = node.buyer("alice");

    let order = operator.expired_order(&alice).await;

    assert_eq!(alice.order(&order).await.ok()["version"], 2);
    assert_eq!(operator.counts().await, [1, 0, 0]);
    assert_ne!(alice.buy().until_won().await["id"], order["id"]);
}

async fn a_hold_that_runs_out_while_no_node_is_up_expires_after_the_restart(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(2, json!({})).await;
    let lasting = node.buyer("alice").buy().await.created();
    operator.edit(json!({"hold_seconds": 1})).await.ok();
    let brief = node.buyer("bob").buy().await.created();

    node.stop().await;
    eventually("the hold is over", async || SystemClock.now() > moment(&brief["expires_at"])).await;
    let operator = stack.start().await.operator();

    operator.until_expired(&brief).await;
    assert_eq!(operator.record(&lasting).await["status"], "held");
    assert_eq!(operator.counts().await, [1, 1, 0]);
}

async fn holds_expire_in_a_sale_that_has_ended(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(50, json!({"hold_seconds": 1})).await;
    assert_eq!(rush(node.crowd(50)).await.won.len(), 50);

    operator.steer("end").await.ok();

    eventually("every hold has expired", async || operator.counts().await == [50, 0, 0]).await;
}

async fn cancellations_that_race_the_expiry_return_each_unit_once(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(31, json!({})).await;
    node.buyer("keeper").buy().await.created();
    operator.edit(json!({"hold_seconds": 1})).await.ok();
    let orders: Vec<_> = at_once(node.crowd(30)).await.into_iter().map(|answer| answer.created()).collect();
    eventually("the first hold is over", async || node.now().await >= moment(&orders[0]["expires_at"])).await;

    let answers = at_once(orders.iter().map(|order| operator.on_order(order, "cancel"))).await;

    for (order, answer) in orders.iter().zip(answers) {
        let status = if answer.code() == "not_cancellable" { json!("expired") } else { answer.ok()["status"].take() };
        let record = operator.record(order).await;
        assert_eq!(json!([record["status"], record["version"]]), json!([status, 2]));
    }
    assert_eq!(operator.counts().await, [30, 1, 0]);
}
