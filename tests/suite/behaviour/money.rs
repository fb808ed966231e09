//! Each payment ends as a paid order, a refund, or a recorded `refund_due`.

use serde_json::{Value, json};

use crate::harness::{Operator, Stack, at_once};

crate::on_every_stack!(
    a_rehearsals_payment_is_never_listed_as_owed,
    a_payment_turns_held_units_into_sold_ones_once,
    a_payment_of_another_amount_or_currency_changes_nothing,
    money_for_an_order_that_does_not_exist_is_not_found,
    a_second_payment_is_due_back_and_refunding_it_leaves_the_order_paid,
    a_payment_for_a_cancelled_order_is_due_back,
    a_payment_that_races_a_cancellation_buys_the_unit_or_is_due_back,
    a_late_payment_revives_the_order_when_stock_remains,
    a_late_payment_is_due_back_when_the_unit_has_gone,
    a_late_payment_is_due_back_when_the_buyer_has_reached_the_limit,
    a_refund_with_restock_returns_the_unit_once,
    a_refund_without_restock_keeps_the_unit_sold_and_frees_the_limit,
    an_order_that_was_not_paid_cannot_be_refunded,
);

/// The references of the payments that are owed back.
async fn due(operator: &Operator) -> Vec<Value> {
    let list = operator.get("/v1/admin/refunds-due").await.ok();
    list["data"].as_array().unwrap().iter().map(|payment| payment["reference"].clone()).collect()
}

async fn a_payment_turns_held_units_into_sold_ones_once(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"per_buyer_limit": 2})).await;
    let order = node.buyer("alice").buy().body(json!({"quantity": 2})).await.created();

    let mut answers = at_once(vec![operator.pay(&order, "pay-1"); 10]).await;
    answers.push(operator.pay(&order, "pay-1").await);

    for paid in answers.into_iter().map(|answer| answer.ok()) {
        assert_eq!(json!([paid["id"], paid["status"], paid["version"]]), json!([order["id"], "paid", 2]));
    }
    let payments = operator.record(&order).await["payments"].take();
    let payment = json!({
        "checkout": order["id"], "reference": "pay-1", "amount": 1000, "currency": "USD", "status": "applied",
        "created_at": payments[0]["created_at"],
    });
    assert_eq!(payments, json!([payment]));
    assert_eq!(operator.counts().await, [3, 0, 2]);
}

async fn a_payment_of_another_amount_or_currency_changes_nothing(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let order = node.buyer("alice").buy().await.created();
    let before = operator.record(&order).await;

    for (amount, currency, field) in [(499, "USD", "amount"), (501, "USD", "amount"), (500, "EUR", "currency")] {
        let payment = json!({"reference": "pay-1", "amount": amount, "currency": currency});
        operator.on_order(&order, "payments").body(payment).await.invalid(field);
    }

    assert_eq!(operator.record(&order).await, before);
    operator.pay(&order, "pay-1").await.ok();
}

async fn money_for_an_order_that_does_not_exist_is_not_found(stack: &Stack) {
    let operator = stack.start().await.operator();
    let missing = json!({"id": "1", "amount": 500, "currency": "USD"});

    operator.pay(&missing, "pay-1").await.refused("not_found");
    operator.refund(&missing, "refund-1", true).await.refused("not_found");
    operator.get("/v1/admin/orders/1").await.refused("not_found");
}

async fn a_second_payment_is_due_back_and_refunding_it_leaves_the_order_paid(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let order = node.buyer("alice").buy().await.created();
    let paid = operator.pay(&order, "pay").await.ok();

    operator.pay(&order, "PAY").await.refused("refund_due");
    assert_eq!(due(&operator).await, ["PAY"]);

    let refund = json!({"reference": "refund-1", "payment": "PAY", "restock": true});
    assert_eq!(operator.on_order(&order, "refunds").body(refund).await.ok(), paid);
    assert_eq!(due(&operator).await, [""; 0]);
    assert_eq!(operator.counts().await, [4, 0, 1]);
}

async fn a_payment_for_a_cancelled_order_is_due_back(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let order = node.buyer("alice").buy().await.created();
    operator.on_order(&order, "cancel").await.ok();

    operator.pay(&order, "pay-1").await.refused("refund_due");

    assert_eq!(due(&operator).await, ["pay-1"]);
    assert_eq!(operator.counts().await, [5, 0, 0]);
}

async fn a_payment_that_races_a_cancellation_buys_the_unit_or_is_due_back(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(20, json!({})).await;
    let orders: Vec<_> = at_once(node.crowd(20)).await.into_iter().map(|answer| answer.created()).collect();

    let pairs = orders.iter().flat_map(|order| [operator.pay(order, "pay"), operator.on_order(order, "cancel")]);
    let answers = at_once(pairs).await;

    let mut paid = 0;
    for pair in answers.chunks(2) {
        match (pair[0].code(), pair[1].code()) {
            ("", "not_cancellable") => paid += 1,
            codes => assert_eq!(codes, ("refund_due", "")),
        }
    }
    assert_eq!(operator.counts().await, [20 - paid, 0, paid]);
    assert_eq!(due(&operator).await.len() as i64, 20 - paid);
}

async fn a_late_payment_revives_the_order_when_stock_remains(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let alice = node.buyer("alice");
    let order = operator.expired_order(&alice).await;

    let revived = operator.pay(&order, "late").await.ok();

    assert_eq!(json!([revived["status"], revived["version"]]), json!(["paid", 3]));
    assert_eq!(operator.counts().await, [0, 0, 1]);
    alice.buy().await.refused("limit_reached");
    node.buyer("bob").buy().await.refused("sold_out");
}

async fn a_late_payment_is_due_back_when_the_unit_has_gone(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let order = operator.expired_order(&node.buyer("alice")).await;
    node.buyer("bob").buy().until_won().await;

    operator.pay(&order, "late").await.refused("refund_due");
    // The merchant may be refunding it already, so a repeat must not buy the new unit.
    operator.restock(1).await.ok();
    operator.pay(&order, "late").await.refused("refund_due");
    assert_eq!(due(&operator).await, ["late"]);

    assert_eq!(operator.refund(&order, "refund-1", true).await.ok()["status"], "expired");
    assert_eq!(operator.record(&order).await["payments"][0]["status"], "returned");
    assert_eq!(due(&operator).await, [""; 0]);
    assert_eq!(operator.counts().await, [1, 1, 0]);
}

async fn a_late_payment_is_due_back_when_the_buyer_has_reached_the_limit(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let alice = node.buyer("alice");
    let order = operator.expired_order(&alice).await;
    alice.buy().until_won().await;

    operator.pay(&order, "late").await.refused("refund_due");

    assert_eq!(alice.order(&order).await.ok()["status"], "expired");
    assert_eq!(operator.counts().await, [4, 1, 0]);
}

async fn a_refund_with_restock_returns_the_unit_once(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let alice = node.buyer("alice");
    let order = operator.pay(&alice.buy().await.created(), "pay-1").await.ok();

    let answers = at_once(vec![operator.refund(&order, "refund-1", true); 10]).await;

    assert!(answers.into_iter().all(|answer| answer.ok()["status"] == "refunded"));
    operator.refund(&order, "refund-2", true).await.refused("not_refundable");
    assert_eq!(operator.pay(&order, "pay-1").await.ok()["status"], "refunded");
    assert_eq!(operator.record(&order).await["refunds"].as_array().unwrap().len(), 1);
    assert_eq!(operator.counts().await, [1, 0, 0]);
    alice.buy().until_won().await;
}

async fn a_refund_without_restock_keeps_the_unit_sold_and_frees_the_limit(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(2, json!({})).await;
    let alice = node.buyer("alice");
    let order = operator.pay(&alice.buy().await.created(), "pay-1").await.ok();

    assert_eq!(operator.refund(&order, "refund-1", false).await.ok()["status"], "refunded");

    assert_eq!(operator.counts().await, [1, 0, 1]);
    alice.buy().until_won().await;
    node.buyer("bob").buy().await.refused("sold_out");
}

async fn an_order_that_was_not_paid_cannot_be_refunded(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let order = node.buyer("alice").buy().await.created();

    operator.refund(&order, "refund-1", true).await.refused("not_refundable");
    assert_eq!(operator.counts().await, [0, 1, 0]);

    operator.on_order(&order, "cancel").await.ok();
    operator.refund(&order, "refund-1", true).await.refused("not_refundable");
    assert_eq!(operator.counts().await, [1, 0, 0]);
}

async fn a_rehearsals_payment_is_never_listed_as_owed(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({"rehearsal": true})).await;
    let order = operator.pay(&node.buyer("alice").buy().await.created(), "first").await.ok();

    operator.pay(&order, "second").await.refused("refund_due");

    assert_eq!(operator.get("/v1/admin/refunds-due").await.ok()["data"], json!([]));
}
