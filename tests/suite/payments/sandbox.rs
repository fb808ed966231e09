//! The ways to pay that need no provider: the sandbox, and the shop's own checkout.

use reqwest::Method;
use serde_json::{Value, json};

use super::{each, start};
use crate::{
    harness::{Stack, eventually, id_of},
    shopping::{check_out, line, list},
};

crate::on_stack!(embedded:
    the_sandbox_pays_and_refunds_a_rehearsal,
    winners_are_sent_to_the_shops_own_checkout,
    the_shops_own_checkout_gets_a_whole_cart_and_learns_what_it_costs,
    the_demos_sandbox_page_pays_nothing_once_a_real_server_has_the_ledger
);

async fn the_sandbox_pays_and_refunds_a_rehearsal(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({"rehearsal": true})).await;
    assert_eq!(node.view().await.ok()["payment_methods"], json!(["sandbox"]));
    let order = node.buyer("alice").buy().await.created();
    let way = start(&node, &order, Value::Null).await.ok();
    let page = way["redirect_url"].as_str().unwrap();

    assert!(node.get(page).await.text.contains("5.00 USD"));
    node.call(Method::POST, &page.replace("/sandbox/e", "/sandbox/f")).await.refused("not_found");
    assert_eq!(operator.record(&order).await["status"], "held");
    assert!(node.call(Method::POST, page).await.text.contains("You can close this page"));

    assert_eq!(operator.refund(&order, "returned", true).await.ok()["status"], "refunded");
    let is_refunded = async || each(&operator.record(&order).await["refunds"], "status") == ["succeeded"];
    eventually("the sandbox refunds", is_refunded).await;
}

async fn winners_are_sent_to_the_shops_own_checkout(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let order = node.buyer("alice").buy().await.created();
    start(&node, &order, Value::Null).await.invalid("method");
    start(&node, &order, "sandbox").await.invalid("method");
    operator.edit(json!({"rules": {"payment_methods": ["stripe"]}})).await.invalid("rules.payment_methods");

    let (checkout, back) = ("https://shop.example/pay?from=drop#top", format!("{}/healthz", node.url()));
    operator.edit(json!({"rules": {"checkout_url": checkout, "return_url": back}})).await.ok();

    assert_eq!(node.view().await.ok()["checkout_url"], checkout);
    let way = start(&node, &order, Value::Null).await.ok();
    assert_eq!(way["redirect_url"], format!("https://shop.example/pay?from=drop&order={}#top", id_of(&order)));
    assert_eq!(node.get(&format!("/pay/return/drop/{}", id_of(&order))).await.ok()["status"], "ok");
}

async fn the_shops_own_checkout_gets_a_whole_cart_and_learns_what_it_costs(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.operator();
    list(&operator, "a", 100, 1, json!({})).await;
    list(&operator, "b", 250, 1, json!({"checkout_url": "https://shop.example/pay"})).await;
    let checkout = check_out(&node.buyer("alice"), &[line("a", 1, 100), line("b", 1, 250)], None).await.created();

    let way = start(&node, &checkout["orders"][0], Value::Null).await.ok();

    assert_eq!(way["redirect_url"], format!("https://shop.example/pay?order={}", id_of(&checkout)));
    let record = operator.record(&checkout).await;
    assert_eq!(json!([record["amount"], record["checkout_amount"]]), json!([100, 350]));
    let payment = json!({"reference": "till-1", "amount": record["checkout_amount"], "currency": record["currency"]});
    assert_eq!(operator.on_order(&record, "payments").body(payment).await.ok()["status"], "paid");
}

async fn the_demos_sandbox_page_pays_nothing_once_a_real_server_has_the_ledger(stack: &Stack) {
    let demo = stack.node().demo().start().await;
    demo.open_sale(1, json!({})).await;
    let order = demo.buyer("alice").buy().await.created();
    let way = start(&demo, &order, "sandbox").await.ok();

    let node = stack.restart(demo).await;

    node.call(Method::POST, way["redirect_url"].as_str().unwrap()).await.refused("forbidden");
    assert_eq!(node.operator().record(&order).await["status"], "held");
}
