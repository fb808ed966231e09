//! Lists, and their pages.

use serde_json::{Value, json};

use crate::harness::{Call, SALE, Stack, rush, terms};

crate::on_every_stack!(
    sales_are_listed_by_id_with_no_rehearsals,
    a_sales_orders_are_listed_as_they_were_placed,
    a_page_holds_a_hundred_rows_by_default,
    a_buyers_orders_in_all_sales_are_listed_newest_first,
    payments_due_are_listed_by_order_and_reference,
);

/// Follows the cursors, and gives one field of each row, page by page.
async fn pages(get: impl Fn(&str) -> Call, path: &str, limit: usize, field: &str) -> Vec<Vec<Value>> {
    let (mut pages, mut query) = (Vec::new(), format!("limit={limit}"));
    loop {
        let page = get(&format!("{path}?{query}")).await.ok();
        pages.push(page["data"].as_array().unwrap().iter().map(|row| row[field].clone()).collect());
        let Some(cursor) = page["next_cursor"].as_str() else { return pages };
        assert!(pages.len() < 100, "the list does not end");
        query = format!("limit={limit}&cursor={cursor}");
    }
}

async fn sales_are_listed_by_id_with_no_rehearsals(stack: &Stack) {
    let operator = stack.start().await.operator();
    assert_eq!(operator.get("/v1/admin/sales").await.ok(), json!({"data": [], "next_cursor": null}));
    for (id, rehearsal) in [("b", false), ("a-2", false), ("aa", true), ("Z", false), ("a", false)] {
        operator.create(&terms(1, json!({"id": id, "rehearsal": rehearsal}))).await.created();
    }

    assert_eq!(pages(|path| operator.get(path), "/v1/admin/sales", 2, "id").await, [["Z", "a"], ["a-2", "b"]]);
}

async fn a_sales_orders_are_listed_as_they_were_placed(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(9, json!({})).await;
    operator.create(&terms(9, json!({"id": "other"}))).await.created();
    let mut ids = Vec::new();
    for buyer in ["e", "d", "c", "b", "a"].map(|id| node.buyer(id)) {
        let order = buyer.buy().await.created();
        buyer.buy_in("other").await.created();
        buyer.cancel(&order).await.ok();
        ids.push(order["id"].clone());
    }

    let path = format!("/v1/admin/sales/{SALE}/orders");
    for limit in [1, 2, 5, 1000] {
        assert_eq!(pages(|path| operator.get(path), &path, limit, "id").await, ids.chunks(limit).collect::<Vec<_>>());
    }
}

async fn a_page_holds_a_hundred_rows_by_default(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(101, json!({})).await;
    rush(node.crowd(101)).await;

    let page = operator.get(&format!("/v1/admin/sales/{SALE}/orders")).await.ok();

    assert_eq!(page["data"].as_array().unwrap().len(), 100);
    assert!(page["next_cursor"].is_string());
}

async fn a_buyers_orders_in_all_sales_are_listed_newest_first(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(9, json!({"per_buyer_limit": null})).await;
    operator.create(&terms(9, json!({"id": "other", "per_buyer_limit": null}))).await.created();
    let alice = node.buyer("alice");
    let mut ids = Vec::new();
    for (number, sale) in [SALE, "other", SALE, SALE, "other"].into_iter().enumerate() {
        ids.insert(0, alice.buy_in(sale).key(&number.to_string()).await.created()["id"].take());
        node.buyer("bob").buy_in(sale).await.created();
    }

    for limit in [1, 2, 5] {
        assert_eq!(
            pages(|path| alice.get(path), "/v1/orders", limit, "id").await,
            ids.chunks(limit).collect::<Vec<_>>()
        );
    }
}

async fn payments_due_are_listed_by_order_and_reference(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(9, json!({})).await;
    for (buyer, references) in [("alice", ["z", "x", "y"]), ("bob", ["b", "c", "a"])] {
        let order = node.buyer(buyer).buy().await.created();
        operator.pay(&order, "applied").await.ok();
        for reference in references {
            operator.pay(&order, reference).await.refused("refund_due");
        }
    }

    let listed = pages(|path| operator.get(path), "/v1/admin/refunds-due", 2, "reference").await;

    assert_eq!(listed, [["x", "y"], ["z", "a"], ["b", "c"]]);
}
