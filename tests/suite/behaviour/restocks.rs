//! Stock changes only by a delta.

use serde_json::{Value, json};

use crate::harness::{Stack, at_once};

crate::on_every_stack!(
    a_restock_reopens_a_sold_out_sale,
    restocks_with_no_key_all_count,
    a_keyed_restock_counts_once_even_across_a_restart,
    a_negative_restock_takes_only_available_units,
    unlimited_stock_cannot_be_restocked,
);

async fn a_restock_reopens_a_sold_out_sale(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    node.buyer("alice").buy().await.created();
    node.buyer("bob").buy().await.refused("sold_out");

    let sale = operator.restock(1).await.ok();

    assert_eq!(json!([sale["status"], sale["items"][0]["stock"]]), json!(["open", 2]));
    node.buyer("bob").buy().until_won().await;
    node.buyer("carol").buy().await.refused("sold_out");
}

async fn restocks_with_no_key_all_count(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(0, json!({})).await;

    assert!(at_once(vec![operator.restock(2); 20]).await.iter().all(|answer| answer.status == 200));

    assert_eq!(operator.counts().await, [40, 0, 0]);
}

async fn a_keyed_restock_counts_once_even_across_a_restart(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(0, json!({})).await;

    assert!(at_once(vec![operator.restock(5).key("truck"); 20]).await.iter().all(|answer| answer.status == 200));

    let operator = stack.restart(node).await.operator();
    operator.restock(5).key("truck").await.ok();
    operator.restock(6).key("truck").await.refused("key_reused");
    assert_eq!(operator.counts().await, [5, 0, 0]);
    operator.restock(5).key("Truck").await.ok();
    assert_eq!(operator.counts().await, [10, 0, 0]);
}

async fn a_negative_restock_takes_only_available_units(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    node.buyer("alice").buy().await.created();
    operator.pay(&node.buyer("bob").buy().await.created(), "pay-1").await.ok();

    operator.restock(-4).key("recount").await.invalid("add");
    assert_eq!(operator.counts().await, [3, 1, 1]);

    for _ in 0..2 {
        operator.restock(-3).key("recount").await.ok();
        assert_eq!(operator.counts().await, [0, 1, 1]);
    }
    node.buyer("carol").buy().await.refused("sold_out");
}

async fn unlimited_stock_cannot_be_restocked(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(Value::Null, json!({})).await;

    operator.restock(1).await.invalid("sku");

    assert_eq!(operator.sale().await["items"][0]["stock"], Value::Null);
}
