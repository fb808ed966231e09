//! Carts and checkouts.

use reqwest::Method;
use serde_json::{Value, json};

use super::{check_out, coupon, grab, line, list, redeem};
use crate::harness::{Buyer, Call, Operator, Stack, at_once, rush, terms};

crate::on_every_ledger!(
    a_cart_outlasts_a_restart_shows_a_new_price_and_checks_out_under_one_payment,
    carts_in_either_order_never_deadlock_and_take_all_or_none,
    a_coupon_is_spent_once_and_comes_back_with_a_cancellation,
);

fn set(buyer: &Buyer, sale: &str, quantity: i64) -> Call {
    buyer.post("/v1/cart/lines").body(json!({"sale": sale, "sku": "phone", "quantity": quantity}))
}

fn edit(operator: &Operator, sale: &str, edit: Value) -> Call {
    operator.call(Method::PATCH, &format!("/v1/admin/sales/{sale}")).body(edit)
}

async fn held_and_sold(operator: &Operator, sale: &str) -> Value {
    let item = &operator.get(&format!("/v1/admin/sales/{sale}")).await.ok()["items"][0];
    json!([item["held"], item["sold"]])
}

async fn a_cart_outlasts_a_restart_shows_a_new_price_and_checks_out_under_one_payment(stack: &Stack) {
    let node = stack.start().await;
    for (sale, price) in [("a", 100), ("b", 250), ("c", 1), ("d", 1)] {
        list(&node.operator(), sale, price, 5, json!({})).await;
    }
    for (sale, quantity) in [("a", 1), ("b", 1), ("c", 9), ("d", 1), ("a", 2), ("d", 0)] {
        set(&node.buyer("ann"), sale, quantity).await.ok();
    }
    let node = stack.restart(node).await;
    let (operator, ann) = (node.operator(), node.buyer("ann"));
    assert_eq!(held_and_sold(&operator, "a").await, json!([0, 0]), "a cart holds no stock");
    edit(&operator, "b", json!({"items": [{"sku": "phone", "price": 300}]})).await.ok();

    let expected = json!({"subtotal": 509, "shipping_fee": 0, "currency": "USD", "lines": [
        {"sale": "a", "sku": "phone", "quantity": 2, "price": 100, "available": 5},
        {"sale": "b", "sku": "phone", "quantity": 1, "price": 300, "earlier_price": 250, "available": 5},
        {"sale": "c", "sku": "phone", "quantity": 9, "price": 1, "available": 5, "problem": "sold_out"},
    ]});
    assert_eq!(ann.get("/v1/cart").await.ok(), expected);
    assert_eq!(node.buyer("bob").get("/v1/cart").await.ok()["lines"], json!([]));
    check_out(&ann, &[line("a", 2, 100), line("b", 1, 250)], None).key("k").await.refused("price_changed");
    let lines = [line("b", 1, 300), line("a", 1, 100), line("a", 1, 100)];
    let checkout = check_out(&ann, &lines, None).key("k").await.created();
    assert_eq!(json!([checkout["amount"], checkout["orders"][0]["quantity"]]), json!([500, 2]));
    assert_eq!(ann.get("/v1/cart").await.ok()["lines"], json!([expected["lines"][2]]));

    operator.post("/v1/admin/sales/b/end").await.ok();
    assert_eq!(check_out(&ann, &[line("a", 2, 100), line("b", 1, 300)], None).key("k").await.created(), checkout);
    check_out(&ann, &[line("a", 2, 100)], None).key("k").await.refused("key_reused");
    operator.pay(&checkout["orders"][1], "part").await.invalid("amount");
    operator.pay(&checkout, "whole").await.ok();
    assert_eq!(
        [held_and_sold(&operator, "a").await, held_and_sold(&operator, "b").await],
        [json!([0, 2]), json!([0, 1])]
    );
    let path = format!("/v1/checkouts/{}", checkout["orders"][1]["id"].as_str().unwrap());
    assert_eq!(ann.get(&path).await.ok()["id"], checkout["id"]);
    node.buyer("bob").get(&path).await.refused("not_found");
}

async fn carts_in_either_order_never_deadlock_and_take_all_or_none(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.operator();
    for (sale, stock) in [("a", 100), ("b", 25), ("c", 100)] {
        list(&operator, sale, 100, stock, json!({})).await;
    }
    let carts = (0..90).map(|number| {
        let sales = [["a", "b"], ["b", "a"], ["c", "b"]][number % 3];
        check_out(&node.buyer(&format!("buyer-{number}")), &sales.map(|sale| line(sale, 1, 100)), None)
    });

    rush(carts).await.assert(25, "sold_out");

    let held = async |sale| held_and_sold(&operator, sale).await[0].as_i64().unwrap();
    assert_eq!((held("b").await, held("a").await + held("c").await), (25, 25));
}

async fn a_coupon_is_spent_once_and_comes_back_with_a_cancellation(stack: &Stack) {
    let node = stack.start().await;
    let (operator, ann) = (node.operator(), node.buyer("ann"));
    let code = grab(&operator, &ann, "grab", 150).await;
    for sale in ["a", "b", "c", "d"] {
        list(&operator, sale, 100, 50, json!({})).await;
    }
    check_out(&node.buyer("bob"), &[line("a", 1, 100)], Some(&code)).await.refused("not_found");

    let tries = ["a", "b", "c"].map(|sale| check_out(&ann, &[line(sale, 1, 100), line("d", 1, 100)], Some(&code)));
    let mut placed = at_once(tries.into_iter().cycle().take(9)).await;
    placed.retain(|answer| answer.code() != "coupon_unusable");
    assert_eq!(placed.len(), 1);
    let checkout = placed.remove(0).created();
    let amounts =
        |part: usize| json!([checkout["orders"][part]["discount"]["amount"], checkout["orders"][part]["amount"]]);
    assert_eq!([amounts(0), amounts(1), checkout["amount"].clone()], [json!([100, 0]), json!([50, 50]), json!(50)]);
    redeem(&operator, &code, "till-1").await.refused("coupon_unusable");

    ann.cancel(&checkout).await.ok();
    assert_eq!(coupon(&operator, &code).await["status"], "active");
    let again = check_out(&ann, &[line("a", 3, 100)], Some(&code)).await.created();
    operator.pay(&again, "pay-1").await.ok();
    operator.refund(&again, "refund-1", true).await.ok();
    assert_eq!(operator.record(&again).await["refunds"][0]["amount"], 150, "no more goes back than was paid");
    assert_eq!(coupon(&operator, &code).await["redemption"]["checkout"], again["id"]);
}

#[tokio::test]
async fn late_money_does_not_spend_a_coupon_twice() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let (operator, ann) = (node.operator(), node.buyer("ann"));
    let code = grab(&operator, &ann, "grab", 150).await;
    node.open_sale(5, json!({"hold_seconds": 1})).await;
    let late = check_out(&ann, &[line("drop", 1, 500)], Some(&code)).await.created();
    operator.until_expired(&late).await;

    list(&operator, "cheap", 100, 5, json!({})).await;
    let free = check_out(&ann, &[line("cheap", 1, 100)], Some(&code)).await.created();
    assert_eq!(json!([free["amount"], free["orders"][0]["status"]]), json!([0, "paid"]));
    operator.pay(&late, "late").await.refused("refund_due");
    stack.audit().await;
}

#[tokio::test]
async fn a_cart_is_no_way_round_a_sales_rules() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let (operator, ann) = (node.open_sale(9, json!({})).await, node.buyer("ann"));
    list(&operator, "a", 100, 9, json!({})).await;
    let with_drop = || check_out(&ann, &[line("a", 1, 100), line("drop", 1, 500)], None);
    check_out(&ann, &[line("drop", 1, 500), line("drop", 1, 500)], None).await.refused("limit_reached");
    operator.post("/v1/admin/lists/banned/entries").body(json!({"entries": [{"buyer": "ann"}]})).await.ok();

    for (rule, setting, refusal) in [
        ("deny_list", json!("banned"), "denied"),
        ("allow_list", json!({"name": "vip"}), "members_only"),
        ("app_only", json!({"download_url": "https://shop.example"}), "app_only"),
        ("challenge", json!({}), "pass_required"),
    ] {
        operator.edit(json!({"rules": {rule: setting}})).await.ok();
        with_drop().await.refused(refusal);
        with_drop().key("k").await.refused(refusal);
        operator.edit(json!({"rules": {rule: null}})).await.ok();
    }
    operator.edit(json!({"per_buyer_limit": 9, "rules": {"line": {"kind": "waiting_list"}}})).await.ok();
    node.buyer("bob").post("/v1/sales/drop/line").body(json!({"quantity": 9})).await.ok();
    with_drop().await.refused("turn_required");
    operator.edit(json!({"ends_at": "2999-01-01T00:00:00Z", "rules": {"line": null}})).await.ok();
    with_drop().await.invalid("sale");
    set(&ann, "drop", 1).await.invalid("sale");
    assert_eq!(held_and_sold(&operator, "a").await, json!([0, 0]));
}

#[tokio::test]
async fn bad_carts_are_refused_by_name() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let (operator, ann) = (node.open_sale(9, json!({})).await, node.buyer("ann"));
    let items: Vec<_> =
        (0..51).map(|number| json!({"sku": format!("size-{number}"), "price": 1, "stock": 1})).collect();
    operator.create(&terms(0, json!({"id": "yuan", "currency": "CNY", "items": items}))).await.created();
    let add = |number| {
        ann.post("/v1/cart/lines").body(json!({"sale": "yuan", "sku": format!("size-{number}"), "quantity": 1}))
    };
    assert!(at_once((0..50).map(add)).await.iter().all(|answer| answer.status == 200));

    add(50).await.invalid("sku");
    add(51).await.invalid("sku");
    set(&ann, "drop", -1).await.invalid("quantity");
    set(&ann, "missing", 1).await.refused("not_found");
    set(&node.buyer("bob"), "drop", 1).await.ok();
    node.buyer("bob")
        .post("/v1/cart/lines")
        .body(json!({"sale": "yuan", "sku": "size-0", "quantity": 1}))
        .await
        .invalid("sale");
    check_out(&ann, &[], None).await.invalid("lines");
    check_out(&ann, &[line("drop", 1, 500), line("drop", 1, 400)], None).await.invalid("lines[1].price");
    check_out(&ann, &[line("drop", 1, 500), json!({"sale": "yuan", "sku": "size-0", "price": 1})], None)
        .await
        .invalid("items");
    check_out(&ann, &[line("drop", 1, 500)], Some(&json!("nonsense"))).await.invalid("coupon");
}
