//! Each committed change to an order is recorded as one event.

use doorbuster_core::{
    Event,
    OrderStatus::{Cancelled, Expired, Held, Paid, Refunded},
};
use serde_json::json;

use crate::harness::{Node, SALE, Stack, id_of, rush};

crate::on_every_stack!(
    every_change_is_one_event_and_a_repeat_is_none,
    a_rush_for_a_free_item_records_only_paid_and_only_for_winners,
    a_rehearsal_records_no_events,
);

async fn events(node: &Node) -> Vec<Event> {
    let batches = node.ledger().events(SALE.parse().unwrap(), 0, 1000).await.unwrap();
    batches.into_iter().flat_map(|batch| batch.events).collect()
}

async fn every_change_is_one_event_and_a_repeat_is_none(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let (alice, bob) = (node.buyer("alice"), node.buyer("bob"));
    let revived = operator.expired_order(&alice).await;
    let cancelled = bob.buy().key("k").await.created();
    for _ in 0..2 {
        operator.pay(&revived, "late").await.ok();
        operator.refund(&revived, "refund-1", true).await.ok();
        bob.buy().key("k").await.created();
        bob.cancel(&cancelled).await.ok();
        operator.pay(&cancelled, "in-vain").await.refused("refund_due");
    }

    let (revived, cancelled) = (id_of(&revived), id_of(&cancelled));
    let expected = [
        Event::Order(revived, Held, 1),
        Event::Order(revived, Expired, 2),
        Event::Order(cancelled, Held, 1),
        Event::Order(revived, Paid, 3),
        Event::Order(revived, Refunded, 4),
        Event::Order(cancelled, Cancelled, 2),
        Event::RefundDue(cancelled, "in-vain".parse().unwrap()),
    ];
    assert_eq!(events(&stack.restart(node).await).await, expected);
}

async fn a_rush_for_a_free_item_records_only_paid_and_only_for_winners(stack: &Stack) {
    let node = stack.start().await;
    node.open_sale(0, json!({"items": [{"sku": "coupon", "price": 0, "stock": 30}]})).await;

    let tally = rush(node.crowd(90)).await;

    tally.assert(30, "sold_out");
    let events = events(&node).await;
    assert_eq!(events.len(), 30);
    assert!(tally.won.iter().all(|id| events.contains(&Event::Order(*id, Paid, 1))), "{events:?}");
}

async fn a_rehearsal_records_no_events(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"rehearsal": true})).await;

    let order = node.buyer("alice").buy().await.created();
    operator.pay(&order, "pay-1").await.ok();
    operator.pay(&order, "pay-2").await.refused("refund_due");
    operator.refund(&order, "refund-1", true).await.ok();

    assert_eq!(events(&node).await, []);
}
