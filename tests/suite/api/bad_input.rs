//! Bad input gets a 4xx that names the field, and changes nothing.

use reqwest::Method;
use serde_json::{Value, json};

use super::start;
use crate::harness::{ADMIN_KEY, Call, Node, SALE, Socket, terms};

/// Any change to a sale, its orders or their money raises the sale's version.
async fn versions(node: &Node) -> Vec<(String, i64)> {
    let ids = node.ledger().sale_ids(None, true, 100).await.unwrap().rows;
    node.ledger().sales(ids).await.unwrap().into_iter().map(|sale| (sale.id.to_string(), sale.version)).collect()
}

async fn assert_invalid(node: &Node, cases: impl IntoIterator<Item = (Call, &str)>) {
    let before = versions(node).await;
    for (number, (call, field)) in cases.into_iter().enumerate() {
        let answer = call.await;
        assert_eq!(answer.json["field"], field, "case {number}: {}", answer.text);
        answer.invalid(field);
    }
    assert_eq!(versions(node).await, before);
}

#[tokio::test]
async fn a_quantity_that_is_not_a_small_positive_whole_number_is_refused() {
    let (_stack, node, _) = start(&[]).await;
    node.open_sale(Value::Null, json!({"per_buyer_limit": null})).await;
    let huge = ["10001", "4294967297", "9223372036854775808", "18446744073709551617", "1e400"];
    let quantities = ["0", "-1", "1.5", "\"1\"", "null", "true", "[1]"].into_iter().chain(huge);

    let buy = |quantity| (node.buyer("alice").buy().body(format!(r#"{{"quantity": {quantity}}}"#)), "quantity");
    assert_invalid(&node, quantities.map(buy)).await;
}

#[tokio::test]
async fn a_quantity_that_overflows_the_amount_is_refused() {
    let (_stack, node, _) = start(&[]).await;
    let items = json!([{"sku": "phone", "price": (1_i64 << 53) - 1, "stock": null}]);
    node.open_sale(0, json!({"items": items, "per_buyer_limit": null})).await;

    let buy = |quantity| (node.buyer("alice").buy().body(json!({"quantity": quantity})), "quantity");
    assert_invalid(&node, [2, 2048, 10_000].map(buy)).await;
}

#[tokio::test]
async fn a_malformed_purchase_is_refused() {
    let (_stack, node, _) = start(&[]).await;
    node.open_sale(5, json!({})).await;
    let buy = || node.buyer("alice").buy();
    let nested = |depth| format!(r#"{{"metadata": {{"a": {}{}}}}}"#, "[".repeat(depth), "]".repeat(depth));

    let cases = [
        (buy().body(json!({"price": 1})), "price"),
        (buy().body(json!({"buyer": "bob"})), "buyer"),
        (buy().body(json!({"sku": "tablet"})), "sku"),
        (buy().body(json!({"sku": ""})), "sku"),
        (buy().body(json!({"sku": 7})), "sku"),
        (buy().body(r#"{"quantity": 1, "quantity": 2}"#), "quantity"),
        (buy().body(json!({"metadata": "text"})), "metadata"),
        (buy().body(json!({"metadata": {"n": "x".repeat(4089)}})), "metadata"),
        (buy().body(nested(16)), "metadata"),
        (buy().body(nested(2000)), "metadata"),
        (buy().body(r#"["phone", 1, null]"#), "body"),
        (buy().body("null"), "body"),
        (buy().body("sku=phone"), "body"),
        (buy().body(r#"{"sku": "#), "body"),
        (buy().body("{} {}"), "body"),
        (buy().key(""), "Idempotency-Key"),
        (buy().key("\"\""), "Idempotency-Key"),
        (buy().key(&"k".repeat(256)), "Idempotency-Key"),
        (buy().key("one").key("two"), "Idempotency-Key"),
    ];
    assert_invalid(&node, cases).await;
}

#[tokio::test]
async fn a_malformed_sale_is_refused() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.operator();
    let item = json!({"sku": "phone", "price": 1, "stock": 1});
    let many: Value = (0..1001).map(|sku| json!({"sku": sku.to_string(), "price": 1, "stock": 1})).collect();

    let changes = [
        (json!({"id": ""}), "id"),
        (json!({"id": "a/b"}), "id"),
        (json!({"id": ".."}), "id"),
        (json!({"id": "a".repeat(65)}), "id"),
        (json!({"name": null}), "name"),
        (json!({"name": "two\nlines"}), "name"),
        (json!({"currency": "dollars"}), "currency"),
        (json!({"starts_at": "2031-01-01T10:00:00"}), "starts_at"),
        (json!({"starts_at": "2031-02-30T10:00:00Z"}), "starts_at"),
        (json!({"starts_at": 1_900_000_000}), "starts_at"),
        (json!({"ends_at": "2031-01-01"}), "ends_at"),
        (json!({"ends_at": "9999-12-31T23:59:59Z"}), "ends_at"),
        (json!({"ends_at": "2030-06-18T11:59:59Z"}), "ends_at"),
        (json!({"starts_at": "2031-01-01T10:00:00Z", "ends_at": "2031-01-01T11:00:00+08:00"}), "ends_at"),
        (json!({"starts_at": "2031-01-01T10:00:00Z", "ends_at": "2031-01-01T10:00:00Z"}), "ends_at"),
        (json!({"per_buyer_limit": 0}), "per_buyer_limit"),
        (json!({"hold_seconds": 0}), "hold_seconds"),
        (json!({"hold_seconds": i64::MAX}), "hold_seconds"),
        (json!({"per_buyer_limt": 2}), "per_buyer_limt"),
        (json!({"items": []}), "items"),
        (json!({"items": many}), "items"),
        (json!({"items": [item, item]}), "items[1].sku"),
        (json!({"items": [item, {"sku": "case", "price": 1}]}), "items[1].stock"),
        (json!({"items": [{"sku": "phone", "price": 1, "stock": -1}]}), "items[0].stock"),
        (json!({"items": [{"sku": "phone", "price": 1, "stock": u64::MAX}]}), "items[0].stock"),
        (json!({"items": [{"sku": "phone", "price": -1, "stock": 1}]}), "items[0].price"),
        (json!({"items": [{"sku": "phone", "price": 9.99, "stock": 1}]}), "items[0].price"),
        (json!({"items": [{"sku": "phone", "price": 1_i64 << 53, "stock": 1}]}), "items[0].price"),
        (json!({"items": [{"sku": "phone", "price": 1, "stock": 1, "sold": 1}]}), "items[0].sold"),
    ];
    let whole = [(operator.create(&json!({})), "id"), (operator.post("/v1/admin/sales"), "body")];
    let changed = changes.map(|(changes, field)| (operator.create(&terms(1, changes)), field));
    assert_invalid(&node, changed.into_iter().chain(whole)).await;
}

#[tokio::test]
async fn a_malformed_edit_or_restock_is_refused() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(5, json!({"ends_at": "2031-01-01T00:00:00Z"})).await;
    let restock = |body: Value| operator.steer("restock").body(body);

    let cases = [
        (operator.edit(json!({"currency": "EUR"})), "currency"),
        (operator.edit(json!({"name": null})), "name"),
        (operator.edit(json!({"ends_at": "2031-01-01T10:00:00"})), "ends_at"),
        (operator.edit(json!({"name": "Renamed", "starts_at": "2032-01-01T00:00:00Z"})), "ends_at"),
        (operator.edit(json!({"items": [{"sku": "case", "stock": 1}]})), "items[0].price"),
        (operator.edit(json!({"items": [{"sku": "case", "price": 1}]})), "items[0].stock"),
        (operator.restock(0), "add"),
        (operator.restock(i64::MAX), "add"),
        (operator.restock(i64::MIN), "add"),
        (operator.restock(1_000_000_000_000), "add"),
        (operator.restock(1).key(""), "Idempotency-Key"),
        (restock(json!({"sku": "phone", "add": 0.5})), "add"),
        (restock(json!({"sku": "phone"})), "add"),
        (restock(json!({"sku": "tablet", "add": 1})), "sku"),
        (restock(json!({"sku": "phone", "add": 1, "stock": 9})), "stock"),
    ];
    assert_invalid(&node, cases).await;
}

#[tokio::test]
async fn a_malformed_payment_or_refund_is_refused() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(5, json!({})).await;
    let order = operator.pay(&node.buyer("alice").buy().await.created(), "first").await.ok();
    let pay = |body: Value| operator.on_order(&order, "payments").body(body);
    let refund = |body: Value| operator.on_order(&order, "refunds").body(body);

    let cases = [
        (operator.pay(&order, ""), "reference"),
        (operator.pay(&order, &"r".repeat(256)), "reference"),
        (pay(json!({"reference": "r", "amount": -500, "currency": "USD"})), "amount"),
        (pay(json!({"reference": "r", "amount": 500.5, "currency": "USD"})), "amount"),
        (pay(json!({"reference": "r", "amount": u64::MAX, "currency": "USD"})), "amount"),
        (pay(json!({"reference": "r", "amount": 500})), "currency"),
        (pay(json!({"reference": "r", "amount": 500, "currency": "USD", "fee": 1})), "fee"),
        (refund(json!({"restock": true})), "reference"),
        (refund(json!({"reference": "r", "restock": "yes"})), "restock"),
        (refund(json!({"reference": "r", "amount": 100})), "amount"),
        (refund(json!({"reference": "r", "payment": "first"})), "payment"),
    ];
    assert_invalid(&node, cases).await;
}

#[tokio::test]
async fn malformed_paging_is_refused_on_every_list() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(5, json!({})).await;
    let queries = [
        ("limit=0", "limit"),
        ("limit=1001", "limit"),
        ("limit=-1", "limit"),
        ("limit=ten", "limit"),
        ("limit=1&limit=2", "limit"),
        ("cursor=nonsense", "cursor"),
        ("page=2", "page"),
    ];

    for (query, field) in queries {
        let lists = ["sales", "refunds-due", &format!("sales/{SALE}/orders")]
            .map(|list| operator.get(&format!("/v1/admin/{list}?{query}")));
        let own = node.buyer("alice").get(&format!("/v1/orders?{query}"));
        assert_invalid(&node, lists.into_iter().chain([own]).map(|call| (call, field))).await;
    }
}

#[tokio::test]
async fn unknown_routes_ids_and_methods_get_problem_documents() {
    let (_stack, node, _) = start(&[]).await;
    node.open_sale(5, json!({})).await;
    let alice = node.buyer("alice");

    for path in ["/v2", "/v1/orders/abc", "/v1/orders/-1", "/v1/orders/99999999999999999999", "/v1/sales/%FF"] {
        alice.get(path).await.refused("not_found");
    }
    alice.buy_in("no%20such").await.refused("not_found");
    alice.get(&format!("/v1/sales/{SALE}/orders")).await.refused("method_not_allowed");
    node.call(Method::PUT, "/v1/time").await.refused("method_not_allowed");
}

#[tokio::test]
async fn an_oversized_body_is_refused_with_or_without_a_length() {
    let (_stack, node, _) = start(&[]).await;
    node.open_sale(5, json!({})).await;
    let before = versions(&node).await;
    let (purchase, token) = (format!("/v1/sales/{SALE}/orders"), node.buyer("alice").token);
    let sale = terms(1, json!({"id": "other"})).to_string();

    for (path, credential, json, bytes_max) in
        [(purchase.as_str(), token.as_str(), "{}", 16 << 10), ("/v1/admin/sales", ADMIN_KEY, sale.as_str(), 1 << 20)]
    {
        let bytes: usize = bytes_max + 1;
        // Neither request is ever finished, so the answer shows that the server did not wait for the rest.
        let declared = Socket::posting(&node, path, credential, &format!("Content-Length: {bytes}")).await;
        let mut chunked = Socket::posting(&node, path, credential, "Transfer-Encoding: chunked").await;
        chunked.send(&format!("{bytes:x}\r\n{json}{}", " ".repeat(bytes - json.len()))).await;

        for answer in [declared.until_closed().await, chunked.until_closed().await] {
            assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(r#""field":"body""#), "{answer}");
        }
    }
    assert_eq!(versions(&node).await, before);
    node.buyer("alice").buy().body(format!("{{}}{}", " ".repeat((16 << 10) - 2))).await.created();
}

#[tokio::test]
async fn a_quantity_in_the_query_is_refused_rather_than_ignored() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(9, json!({"per_buyer_limit": 9})).await;

    let purchase = node.call(Method::POST, &format!("/v1/sales/{SALE}/orders?quantity=3"));
    purchase.bearer(&node.buyer("alice").token).await.invalid("query");

    assert_eq!(operator.counts().await, [9, 0, 0]);
}
