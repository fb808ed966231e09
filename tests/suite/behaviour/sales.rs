//! Creating, editing and steering a sale, and its window.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{SALE, Stack, at_once, eventually, moment, terms};

crate::on_every_stack!(
    a_node_says_that_it_is_alive_and_ready,
    a_new_sale_is_open_at_once_with_the_defaults,
    an_id_makes_one_sale_however_many_ask_at_once,
    a_sale_that_does_not_exist_is_not_found_on_any_route,
    a_sale_of_a_thousand_items_keeps_them_in_order,
    a_sale_opens_at_its_start_and_not_before,
    a_sale_closes_at_its_end_and_its_holds_can_still_be_paid,
    a_paused_sale_refuses_claims_until_it_is_resumed,
    an_ended_sale_stays_ended,
    an_order_keeps_the_price_and_hold_that_it_was_placed_with,
    an_edit_changes_only_what_it_names,
    an_edit_that_sets_the_stock_is_refused_whole,
    an_edit_can_add_an_item_to_a_sold_out_sale,
    a_new_limit_counts_earlier_orders_and_takes_none_away,
    the_audit_route_recounts_a_sale_from_its_orders,
);

const SECOND: Duration = Duration::from_secs(1);

async fn a_node_says_that_it_is_alive_and_ready(stack: &Stack) {
    let node = stack.start().await;

    assert_eq!(node.get("/healthz").await.ok()["status"], "ok");
    assert_eq!(node.get("/readyz").await.ok()["status"], "ready");
    assert_eq!(node.get("/openapi.json").await.ok()["info"]["title"], "Doorbuster");
    assert!(node.operator().get("/metrics").await.text.ends_with("# EOF\n"));
}

async fn a_new_sale_is_open_at_once_with_the_defaults(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.operator();

    let sale = operator.create(&terms(5, json!({"name": "年中大促 😀"}))).await.created();

    let now = &sale["created_at"];
    let expected = json!({
        "id": SALE, "name": "年中大促 😀", "currency": "USD", "status": "open", "starts_at": now, "ends_at": null,
        "per_buyer_limit": 1, "hold_seconds": 900, "rehearsal": false, "orders_placed": 0, "created_at": now,
        "rules": {}, "items": [{"sku": "phone", "price": 500, "stock": 5, "available": 5, "held": 0, "sold": 0}],
    });
    assert_eq!(sale, expected);
    assert_eq!(operator.sale().await, sale);
    node.buyer("alice").buy().await.created();
    assert_eq!(node.view().await.ok()["items"], json!([{"sku": "phone", "price": 500, "stock": 5, "available": 4}]));
}

async fn an_id_makes_one_sale_however_many_ask_at_once(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.operator();

    let answers = at_once((1..=10).map(|stock| operator.create(&terms(stock, json!({}))))).await;

    let (made, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 201);
    assert_eq!(made.len(), 1);
    assert!(refused.iter().all(|answer| (answer.status, answer.code()) == (409, "already_exists")));
    assert_eq!(operator.sale().await, made[0].json);
    operator.create(&terms(1, json!({"id": SALE.to_uppercase()}))).await.created();
}

async fn a_sale_that_does_not_exist_is_not_found_on_any_route(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.operator();
    let reads = ["", "/orders", "/audit"].map(|rest| operator.get(&format!("/v1/admin/sales/{SALE}{rest}")));
    let steering = ["pause", "resume", "end"].map(|verb| operator.steer(verb));
    let others = [node.view(), node.buyer("alice").buy(), operator.restock(1), operator.edit(json!({}))];

    for call in reads.into_iter().chain(steering).chain(others) {
        call.await.refused("not_found");
    }
}

async fn a_sale_of_a_thousand_items_keeps_them_in_order(stack: &Stack) {
    let node = stack.start().await;
    let items: Value =
        (0..1000).rev().map(|number| json!({"sku": format!("sku-{number}"), "price": number, "stock": 1})).collect();
    let created = node.operator().create(&terms(0, json!({"items": items}))).await.created();

    let node = stack.restart(node).await;

    assert_eq!(node.operator().sale().await, created);
    assert_eq!(node.buyer("alice").buy().body(json!({"sku": "sku-7"})).await.created()["amount"], 7);
}

async fn a_sale_opens_at_its_start_and_not_before(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"starts_at": "2099-06-18T20:00:00+08:00"})).await;
    let alice = node.buyer("alice");

    assert_eq!(alice.buy().await.refused("not_started")["starts_at"], "2099-06-18T12:00:00.000Z");
    assert_eq!(node.view().await.ok()["status"], "upcoming");

    let start = node.now().await + SECOND;
    operator.edit(json!({"starts_at": start})).await.ok();
    assert!(moment(&alice.buy().until_won().await["created_at"]) >= start);
}

async fn a_sale_closes_at_its_end_and_its_holds_can_still_be_paid(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(Value::Null, json!({"per_buyer_limit": null})).await;
    let alice = node.buyer("alice");
    let order = alice.buy().await.created();
    let end = node.now().await + SECOND;
    operator.edit(json!({"ends_at": end})).await.ok();

    eventually("the sale ends", async || {
        let answer = alice.buy().await;
        answer.code() == "ended" || {
            assert!(moment(&answer.created()["created_at"]) < end);
            false
        }
    })
    .await;

    eventually("the view shows the end", async || node.view().await.ok()["status"] == "ended").await;
    assert_eq!(operator.pay(&order, "pay-1").await.ok()["status"], "paid");
}

async fn a_paused_sale_refuses_claims_until_it_is_resumed(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let (paying, leaving) = (node.buyer("alice").buy().await.created(), node.buyer("bob").buy().await.created());

    assert_eq!(operator.steer("pause").await.ok()["status"], "paused");
    operator.pay(&paying, "pay-1").await.ok();
    node.buyer("bob").cancel(&leaving).await.ok();
    node.buyer("carol").buy().await.refused("paused");

    let node = stack.restart(node).await;
    node.buyer("carol").buy().await.refused("paused");
    assert_eq!(node.operator().steer("resume").await.ok()["status"], "open");
    node.buyer("carol").buy().await.created();
    assert_eq!(node.operator().counts().await, [3, 1, 1]);
}

async fn an_ended_sale_stays_ended(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;

    let ended = operator.steer("end").await.ok();

    assert_eq!(ended["status"], "ended");
    assert_eq!(operator.steer("end").await.ok(), ended);
    operator.steer("resume").await.refused("ended");
    operator.steer("pause").await.refused("ended");
    assert_eq!(operator.edit(json!({"ends_at": "2099-01-01T00:00:00Z"})).await.ok()["status"], "ended");
    node.buyer("alice").buy().await.refused("ended");
}

async fn an_order_keeps_the_price_and_hold_that_it_was_placed_with(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let alice = node.buyer("alice");
    let before = alice.buy().key("k").await.created();

    operator.edit(json!({"hold_seconds": 3600, "items": [{"sku": "phone", "price": 700}]})).await.ok();

    let after = node.buyer("bob").buy().await.created();
    assert_eq!(after["amount"], 700);
    assert_eq!(moment(&after["expires_at"]), moment(&after["created_at"]) + 3600 * SECOND);
    assert_eq!(alice.buy().key("k").await.created(), before);
    assert_eq!(operator.pay(&before, "pay-1").await.ok()["amount"], 500);
}

async fn an_edit_changes_only_what_it_names(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"per_buyer_limit": 2, "ends_at": "2099-01-01T00:00:00Z"})).await;
    node.buyer("alice").buy().await.created();
    let mut expected = operator.sale().await;

    for (field, value) in [("name", json!("Renamed")), ("ends_at", Value::Null), ("per_buyer_limit", Value::Null)] {
        expected[field] = value.clone();
        assert_eq!(operator.edit(json!({field: value})).await.ok(), expected);
        assert_eq!(operator.sale().await, expected);
    }
}

async fn an_edit_that_sets_the_stock_is_refused_whole(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let before = operator.sale().await;

    for stock in [json!(4), json!(6), Value::Null] {
        let edit = json!({"name": "Renamed", "items": [{"sku": "phone", "price": 1, "stock": stock}]});
        operator.edit(edit).await.invalid("items[0].stock");
    }
    assert_eq!(operator.sale().await, before);
}

async fn an_edit_can_add_an_item_to_a_sold_out_sale(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(0, json!({})).await;

    let sale = operator.edit(json!({"items": [{"sku": "case", "price": 50, "stock": 1}]})).await.ok();

    assert_eq!([&sale["status"], &sale["items"][0]["sku"], &sale["items"][1]["sku"]], ["open", "phone", "case"]);
    assert_eq!(node.buyer("alice").buy().body(json!({"sku": "case"})).until_won().await["amount"], 50);
}

async fn a_new_limit_counts_earlier_orders_and_takes_none_away(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(9, json!({"per_buyer_limit": null})).await;
    let alice = node.buyer("alice");
    let order = alice.buy().body(json!({"quantity": 3})).await.created();

    operator.edit(json!({"per_buyer_limit": 2})).await.ok();
    assert_eq!(alice.buy().await.refused("limit_reached")["orders"], json!([order]));

    operator.edit(json!({"per_buyer_limit": 4})).await.ok();
    alice.buy().await.created();
    alice.buy().await.refused("limit_reached");
}

async fn the_audit_route_recounts_a_sale_from_its_orders(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(9, json!({"per_buyer_limit": null})).await;
    let buy = |quantity| node.buyer("alice").buy().body(json!({"quantity": quantity}));
    buy(1).await.created();
    operator.pay(&buy(2).await.created(), "pay-1").await.ok();
    operator.on_order(&buy(3).await.created(), "cancel").await.ok();

    let audit = operator.get(&format!("/v1/admin/sales/{SALE}/audit")).await.ok();

    let item = json!({"sku": "phone", "orders": 3, "held": 1, "sold": 2});
    assert_eq!(audit, json!({"sale": SALE, "orders": 3, "items": [item], "differences": []}));
}
