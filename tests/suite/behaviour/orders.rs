//! What an order is, who may have one, and who may see it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{SALE, Stack, id_of, moment, rush, terms};

crate::on_every_stack!(
    an_order_is_held_for_fifteen_minutes_by_default,
    order_ids_rise_across_a_restart,
    the_limit_is_one_by_default_and_belongs_to_one_sale,
    the_limit_counts_held_and_paid_units_over_all_items,
    limit_reached_comes_before_sold_out_even_after_a_restart,
    a_quantity_is_sold_whole_or_not_at_all,
    a_sale_of_several_items_needs_a_sku_and_sells_each_apart,
    unlimited_stock_never_sells_out_but_keeps_the_limit,
    a_free_order_is_paid_at_once,
    the_largest_amount_is_stored_exactly,
    another_buyers_order_looks_like_one_that_does_not_exist,
    buyer_ids_are_compared_byte_for_byte,
    metadata_comes_back_as_it_was_sent,
);

async fn an_order_is_held_for_fifteen_minutes_by_default(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let alice = node.buyer("alice");

    let order = alice.buy().await.created();

    let expected = json!({
        "id": order["id"], "sale": SALE, "sku": "phone", "buyer": "alice", "quantity": 1, "price": 500, "amount": 500,
        "currency": "USD", "status": "held", "version": 1, "created_at": order["created_at"],
        "expires_at": moment(&order["created_at"]) + Duration::from_secs(900),
    });
    assert_eq!(order, expected);
    assert_eq!(alice.order(&order).await.ok(), order);
    assert_eq!(operator.counts().await, [4, 1, 0]);
}

async fn order_ids_rise_across_a_restart(stack: &Stack) {
    let mut node = stack.start().await;
    node.open_sale(10, json!({"per_buyer_limit": null})).await;
    let mut ids = Vec::new();
    for _ in 0..2 {
        for _ in 0..3 {
            ids.push(id_of(&node.buyer("alice").buy().await.created()));
        }
        node = stack.restart(node).await;
    }
    assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}

async fn the_limit_is_one_by_default_and_belongs_to_one_sale(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    operator.create(&terms(5, json!({"id": "other"}))).await.created();
    let alice = node.buyer("alice");

    alice.buy().await.created();

    alice.buy().await.refused("limit_reached");
    alice.buy_in("other").await.created();
}

async fn the_limit_counts_held_and_paid_units_over_all_items(stack: &Stack) {
    let node = stack.start().await;
    let items = json!([{"sku": "phone", "price": 500, "stock": 9}, {"sku": "case", "price": 50, "stock": 9}]);
    let operator = node.open_sale(0, json!({"items": items, "per_buyer_limit": 3})).await;
    let alice = node.buyer("alice");
    let buy = |sku, quantity| alice.buy().body(json!({"sku": sku, "quantity": quantity}));

    assert_eq!(buy("phone", 4).await.refused("limit_reached")["orders"], json!([]));
    let phones = buy("phone", 2).await.created();
    let phones = operator.pay(&phones, "pay-1").await.ok();
    buy("case", 2).await.refused("limit_reached");
    let case = buy("case", 1).await.created();

    assert_eq!(buy("case", 1).await.refused("limit_reached")["orders"], json!([case, phones]));
}

async fn limit_reached_comes_before_sold_out_even_after_a_restart(stack: &Stack) {
    let mut node = stack.start().await;
    node.open_sale(1, json!({})).await;
    let order = node.buyer("alice").buy().await.created();

    for _ in 0..2 {
        assert_eq!(node.buyer("alice").buy().await.refused("limit_reached")["orders"], json!([order]));
        node.buyer("bob").buy().await.refused("sold_out");
        node = stack.restart(node).await;
    }
}

async fn a_quantity_is_sold_whole_or_not_at_all(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"per_buyer_limit": null})).await;
    let buy = |quantity| node.buyer("alice").buy().body(json!({"quantity": quantity}));

    let order = buy(3).await.created();
    assert_eq!([&order["quantity"], &order["amount"]], [3, 1500]);
    buy(3).await.refused("sold_out");
    assert_eq!(operator.counts().await, [2, 3, 0]);
    buy(2).await.created();
    assert_eq!(operator.counts().await, [0, 5, 0]);
}

async fn a_sale_of_several_items_needs_a_sku_and_sells_each_apart(stack: &Stack) {
    let node = stack.start().await;
    let items = json!([{"sku": "phone", "price": 500, "stock": 1}, {"sku": "Phone", "price": 70, "stock": 1}]);
    node.open_sale(0, json!({"items": items, "per_buyer_limit": null})).await;
    let buy = |sku| node.buyer("alice").buy().body(json!({"sku": sku}));

    node.buyer("alice").buy().await.invalid("sku");
    buy("PHONE").await.invalid("sku");
    assert_eq!(buy("phone").await.created()["amount"], 500);
    buy("phone").await.refused("sold_out");
    assert_eq!(node.view().await.ok()["status"], "open");
    assert_eq!(buy("Phone").await.created()["amount"], 70);
}

async fn unlimited_stock_never_sells_out_but_keeps_the_limit(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(Value::Null, json!({"per_buyer_limit": 10_000})).await;

    let tally = rush(node.crowd(30).map(|buy| buy.body(json!({"quantity": 10_000})))).await;

    assert_eq!(tally.won.len(), 30);
    node.buyer("buyer-0").buy().await.refused("limit_reached");
    let item = json!({"sku": "phone", "price": 500, "stock": null, "available": null, "held": 300_000, "sold": 0});
    assert_eq!(operator.sale().await["items"], json!([item]));
}

async fn a_free_order_is_paid_at_once(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(0, json!({"items": [{"sku": "coupon", "price": 0, "stock": 2}]})).await;
    let alice = node.buyer("alice");

    let order = alice.buy().await.created();

    assert_eq!(json!([order["status"], order["amount"], order["expires_at"]]), json!(["paid", 0, null]));
    alice.buy().await.refused("limit_reached");
    alice.cancel(&order).await.refused("not_cancellable");
    operator.pay(&order, "pay-1").await.invalid("amount");
    assert_eq!(operator.counts().await, [1, 0, 1]);
}

async fn the_largest_amount_is_stored_exactly(stack: &Stack) {
    let node = stack.start().await;
    let price = (1_i64 << 53) - 1;
    let items = json!([{"sku": "phone", "price": price, "stock": 1_000_000_000_000_i64}]);
    let operator = node.open_sale(0, json!({"items": items})).await;

    let order = node.buyer("alice").buy().await.created();
    operator.pay(&order, "pay-1").await.ok();

    assert_eq!(operator.record(&order).await["payments"][0]["amount"], price);
    assert_eq!(operator.counts().await, [999_999_999_999, 0, 1]);
}

async fn another_buyers_order_looks_like_one_that_does_not_exist(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let order = node.buyer("alice").buy().await.created();
    let (bob, missing) = (node.buyer("bob"), json!({"id": "1"}));

    assert_eq!(bob.order(&order).await.refused("not_found"), bob.order(&missing).await.refused("not_found"));
    assert_eq!(bob.cancel(&order).await.refused("not_found"), bob.cancel(&missing).await.refused("not_found"));
    assert_eq!(bob.get("/v1/orders").await.ok(), json!({"data": [], "next_cursor": null}));
    assert_eq!(operator.record(&order).await["status"], "held");
}

async fn buyer_ids_are_compared_byte_for_byte(stack: &Stack) {
    let node = stack.start().await;
    node.open_sale(100, json!({})).await;
    let long = ["x".repeat(255), "x".repeat(254) + "y", "买".repeat(85)];
    let short = [
        "alice",
        "Alice",
        "alice ",
        " alice",
        "caf\u{e9}",
        "cafe\u{301}",
        "cafe",
        "😀",
        "😁",
        "1",
        "01",
        "%",
        "'\\\"\n",
    ];
    let ids: Vec<_> = short.into_iter().chain(long.iter().map(String::as_str)).collect();

    let mut orders = Vec::new();
    for id in &ids {
        orders.push(node.buyer(id).buy().key("same").await.created());
    }

    let node = stack.restart(node).await;
    for (id, order) in ids.into_iter().zip(orders) {
        let buyer = node.buyer(id);
        assert_eq!(order["buyer"], id);
        assert_eq!(buyer.get("/v1/orders").await.ok()["data"], json!([order]));
        assert_eq!(buyer.buy().await.refused("limit_reached")["orders"], json!([order]));
        assert_eq!(buyer.buy().key("same").await.created(), order);
    }
}

async fn metadata_comes_back_as_it_was_sent(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"per_buyer_limit": null})).await;
    let alice = node.buyer("alice");
    let odd = r#"{"z": 1.50, "a": [12345678901234567890123, "红色 😀 \u0000"]}"#;
    let largest = json!({"n": "x".repeat(4096 - r#"{"n":""}"#.len())}).to_string();

    for metadata in [odd, &largest] {
        let field = format!(r#""metadata":{metadata}"#);
        let placed = alice.buy().body(format!("{{{field}}}")).await;
        assert!(placed.text.contains(&field), "{}", placed.text);
        for later in [operator.pay(&placed.json, "pay-1").await, alice.order(&placed.json).await] {
            assert!(later.text.contains(&field), "{}", later.text);
        }
    }
}
