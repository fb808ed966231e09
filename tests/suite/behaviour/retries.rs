//! One idempotency key makes at most one order, and a retry gets it.

use serde_json::json;

use crate::harness::{Stack, rush, terms};

crate::on_every_stack!(
    a_retry_gets_its_order_after_sell_out_pause_and_end,
    a_retry_gets_its_order_after_a_restart,
    a_retry_shows_the_order_as_it_is_now,
    duplicates_that_arrive_together_make_one_order,
    duplicates_that_race_for_the_last_unit_all_get_the_order,
    a_key_with_a_different_request_is_refused_as_reused,
    a_quoted_key_and_a_bare_one_are_the_same,
    a_key_is_exact_and_belongs_to_one_buyer_in_one_sale,
    requests_with_no_key_are_separate_purchases,
    a_refusal_does_not_use_up_the_key,
);

async fn a_retry_gets_its_order_after_sell_out_pause_and_end(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let (winner, loser) = (node.buyer("alice").buy().key("k"), node.buyer("bob").buy().key("k"));
    let order = winner.clone().await.created();

    for (verb, refusal) in [("resume", "sold_out"), ("pause", "paused"), ("end", "ended")] {
        operator.steer(verb).await.ok();
        loser.clone().await.refused(refusal);
        assert_eq!(winner.clone().await.created(), order);
    }
    assert_eq!(operator.counts().await, [0, 1, 0]);
}

async fn a_retry_gets_its_order_after_a_restart(stack: &Stack) {
    let node = stack.start().await;
    node.open_sale(1, json!({"per_buyer_limit": null})).await;
    let order = node.buyer("alice").buy().key("k").await.created();

    let node = stack.restart(node).await;
    assert_eq!(node.buyer("alice").buy().key("k").await.created(), order);

    node.operator().steer("end").await.ok();
    let node = stack.restart(node).await;
    assert_eq!(node.buyer("alice").buy().key("k").await.created(), order);
}

async fn a_retry_shows_the_order_as_it_is_now(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let alice = node.buyer("alice");
    let order = alice.buy().key("k").await.created();

    let cancelled = alice.cancel(&order).await.ok();

    assert_eq!(alice.buy().key("k").await.created(), cancelled);
    assert_eq!(operator.counts().await, [5, 0, 0]);
}

async fn duplicates_that_arrive_together_make_one_order(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(100, json!({"per_buyer_limit": null})).await;

    let tally = rush(vec![node.buyer("alice").buy().key("k"); 40]).await;

    assert_eq!(tally.won, [tally.won[0]; 40]);
    assert_eq!(operator.counts().await, [99, 1, 0]);
}

async fn duplicates_that_race_for_the_last_unit_all_get_the_order(stack: &Stack) {
    let node = stack.start().await;
    node.open_sale(1, json!({})).await;

    let tally = rush(vec![node.buyer("alice").buy().key("k"); 100]).await;

    assert_eq!(tally.won, [tally.won[0]; 100], "{:?}", tally.refused);
}

async fn a_key_with_a_different_request_is_refused_as_reused(stack: &Stack) {
    let node = stack.start().await;
    let items = json!([{"sku": "phone", "price": 500, "stock": 9}, {"sku": "case", "price": 50, "stock": 9}]);
    let operator = node.open_sale(0, json!({"items": items, "per_buyer_limit": null})).await;
    let buy = node.buyer("alice").buy().key("k");
    let order = buy.clone().body(r#"{"sku": "phone", "metadata": {"a": 1, "b": 2}}"#).await.created();

    for other in [
        json!({"sku": "case", "metadata": {"a": 1, "b": 2}}),
        json!({"sku": "phone", "metadata": {"a": 1, "b": 2}, "quantity": 2}),
        json!({"sku": "phone", "metadata": {"a": 1}}),
        json!({"sku": "phone"}),
    ] {
        assert_eq!(buy.clone().body(other).await.refused("key_reused")["field"], "Idempotency-Key");
    }

    let respelled = r#"{"metadata":{"b":2,"a":1},"quantity":1,"sku":"phone"}"#;
    assert_eq!(buy.body(respelled).await.created(), order);
    assert_eq!(operator.sale().await["orders_placed"], 1);
}

async fn a_quoted_key_and_a_bare_one_are_the_same(stack: &Stack) {
    let node = stack.start().await;
    node.open_sale(5, json!({"per_buyer_limit": null})).await;
    let alice = node.buyer("alice");

    assert_eq!(alice.buy().key("\"k-1\"").await.created(), alice.buy().key("k-1").await.created());
}

async fn a_key_is_exact_and_belongs_to_one_buyer_in_one_sale(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(9, json!({"per_buyer_limit": null})).await;
    operator.create(&terms(9, json!({"id": "other"}))).await.created();
    let (alice, longest) = (node.buyer("alice"), "k".repeat(255));
    let keyed = ["k", "K", "\"k \"", "钥匙", &longest].map(|key| alice.buy().key(key));
    let purchases: Vec<_> =
        keyed.into_iter().chain([node.buyer("bob").buy().key("k"), alice.buy_in("other").key("k")]).collect();

    let mut won = rush(purchases.clone()).await.won;

    assert_eq!(rush(purchases).await.won, won);
    won.sort();
    won.dedup();
    assert_eq!(won.len(), 7);
}

async fn requests_with_no_key_are_separate_purchases(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"per_buyer_limit": null})).await;
    let alice = node.buyer("alice");

    assert_ne!(alice.buy().await.created()["id"], alice.buy().await.created()["id"]);
    assert_eq!(operator.counts().await, [3, 2, 0]);
}

async fn a_refusal_does_not_use_up_the_key(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(0, json!({})).await;
    let alice = node.buyer("alice");

    alice.buy().key("first").await.refused("sold_out");
    operator.restock(2).await.ok();
    let first = alice.buy().key("first").until_won().await;

    alice.buy().key("second").await.refused("limit_reached");
    alice.cancel(&first).await.ok();
    let second = alice.buy().key("second").body(json!({"metadata": {"new": true}})).until_won().await;

    assert_ne!(first["id"], second["id"]);
    assert_eq!(operator.counts().await, [1, 1, 0]);
}
