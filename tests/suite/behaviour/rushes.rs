//! Stock and limits under requests that arrive together.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::{Call, Stack, assert_sound, at_once, id_of, rush};

crate::on_every_stack!(
    a_rush_sells_exactly_the_stock,
    a_rush_at_two_items_sells_both_and_gives_nobody_two,
    a_rush_for_three_units_each_leaves_the_remainder_on_sale,
    one_buyer_who_floods_gets_the_limit_and_no_more,
    units_cancelled_during_a_rush_are_sold_again_once,
    an_edit_saved_during_a_rush_undoes_no_sale,
);

async fn a_rush_sells_exactly_the_stock(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(100, json!({})).await;

    let tally = rush(node.crowd(600)).await;

    tally.assert(100, "sold_out");
    assert_eq!(tally.won.iter().collect::<BTreeSet<_>>().len(), 100);
    assert_eq!(operator.counts().await, [0, 100, 0]);
    assert_eq!(node.view().await.ok()["status"], "sold_out");
    assert_sound(&node.ledger(), &tally.won).await;
}

async fn a_rush_at_two_items_sells_both_and_gives_nobody_two(stack: &Stack) {
    let node = stack.start().await;
    let items = json!([{"sku": "phone", "price": 500, "stock": 10}, {"sku": "case", "price": 50, "stock": 40}]);
    let operator = node.open_sale(0, json!({"items": items})).await;

    let both = |buy: Call| ["phone", "case"].map(|sku| buy.clone().body(json!({"sku": sku})));
    let tally = rush(node.crowd(150).flat_map(both)).await;

    assert_eq!(tally.won.len(), 50);
    assert_eq!(tally.refused.keys().collect::<Vec<_>>(), ["limit_reached", "sold_out"]);
    let sale = operator.sale().await;
    assert_eq!([&sale["items"][0]["held"], &sale["items"][1]["held"]], [10, 40]);
    assert_sound(&node.ledger(), &tally.won).await;
}

async fn a_rush_for_three_units_each_leaves_the_remainder_on_sale(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(20, json!({"per_buyer_limit": 3})).await;

    rush(node.crowd(60).map(|buy| buy.body(json!({"quantity": 3})))).await.assert(6, "sold_out");

    assert_eq!(operator.counts().await, [2, 18, 0]);
    node.buyer("modest").buy().body(json!({"quantity": 2})).await.created();
    assert_eq!(operator.counts().await, [0, 20, 0]);
}

async fn one_buyer_who_floods_gets_the_limit_and_no_more(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(100, json!({"per_buyer_limit": 3})).await;
    let alice = node.buyer("alice");

    let tally = rush((0..60).map(|number| alice.buy().key(&format!("try-{number}")))).await;

    tally.assert(3, "limit_reached");
    assert_eq!(operator.counts().await, [97, 3, 0]);
    assert_sound(&node.ledger(), &tally.won).await;
}

async fn units_cancelled_during_a_rush_are_sold_again_once(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(20, json!({})).await;
    let early: Vec<_> = (0..20).map(|number| node.buyer(&format!("early-{number}"))).collect();
    let orders = at_once(early.iter().map(|buyer| buyer.buy())).await;
    let cancels = early.iter().zip(&orders).flat_map(|(buyer, order)| vec![buyer.cancel(&order.json); 2]);

    let (cancelled, mut tally) = tokio::join!(at_once(cancels), rush(node.crowd(100)));

    assert!(cancelled.into_iter().all(|answer| answer.ok()["status"] == "cancelled"));
    for number in tally.won.len()..20 {
        tally.won.push(id_of(&node.buyer(&format!("late-{number}")).buy().until_won().await));
    }
    node.buyer("last").buy().await.refused("sold_out");
    assert_eq!(operator.counts().await, [0, 20, 0]);
    assert_sound(&node.ledger(), &tally.won).await;
}

async fn an_edit_saved_during_a_rush_undoes_no_sale(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(60, json!({})).await;
    let edits = async {
        for price in 501..510 {
            operator.edit(json!({"items": [{"sku": "phone", "price": price, "stock": 60}]})).await.ok();
        }
    };

    let (tally, ()) = tokio::join!(rush(node.crowd(150)), edits);

    tally.assert(60, "sold_out");
    assert_eq!(operator.counts().await, [0, 60, 0]);
}
