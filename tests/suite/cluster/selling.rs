//! What is done through one node holds on the others.

use serde_json::json;

use crate::harness::{Node, Stack, assert_sound, rush};

macro_rules! on_shared_ledgers {
    ($($case:ident),+ $(,)?) => {
        crate::on_stack!(postgres: $($case),+);
        crate::on_stack!(mysql: $($case),+);
        crate::on_stack!(postgres_redis_rabbitmq: $($case),+);
        crate::on_stack!(mysql_redis_rabbitmq: $($case),+);
    };
}

on_shared_ledgers!(
    a_restock_through_one_node_sells_on_the_others,
    a_keyed_retry_on_another_node_gets_the_same_order_after_sell_out,
    one_key_sent_to_every_node_at_once_makes_one_order,
    a_buyers_limit_holds_over_all_nodes,
    a_pause_through_one_node_stops_orders_on_the_others_at_once,
);

async fn three_nodes(stack: &Stack) -> [Node; 3] {
    tokio::join!(stack.start(), stack.start(), stack.start()).into()
}

async fn a_restock_through_one_node_sells_on_the_others(stack: &Stack) {
    let nodes = three_nodes(stack).await;
    let operator = nodes[0].open_sale(0, json!({})).await;
    for node in &nodes {
        node.buyer("early").buy().await.refused("sold_out");
    }

    operator.restock(2).await.ok();

    // A keyed attempt is never refused from an old snapshot. One with no key may be, until the next poll.
    nodes[1].buyer("alice").buy().key("k").await.created();
    nodes[2].buyer("bob").buy().until_won().await;
    nodes[0].buyer("late").buy().await.refused("sold_out");
    assert_eq!(operator.counts().await, [0, 2, 0]);
}

async fn a_keyed_retry_on_another_node_gets_the_same_order_after_sell_out(stack: &Stack) {
    let nodes = three_nodes(stack).await;
    let operator = nodes[0].open_sale(0, json!({})).await;

    // Each round the others last saw the sale sold out, and have not heard of this buyer.
    for round in 0..6 {
        let buy = |step: usize| nodes[(round + step) % 3].buyer(&format!("buyer-{round}")).buy().key("k");
        operator.restock(1).await.ok();
        let order = buy(0).await.created();
        assert_eq!([buy(1).await.created(), buy(2).await.created()], [order.clone(), order]);
    }

    assert_eq!(operator.counts().await, [0, 6, 0]);
}

async fn one_key_sent_to_every_node_at_once_makes_one_order(stack: &Stack) {
    let nodes = three_nodes(stack).await;
    let operator = nodes[0].open_sale(1, json!({"per_buyer_limit": null})).await;

    let tally = rush(nodes.iter().cycle().take(60).map(|node| node.buyer("alice").buy().key("k"))).await;

    assert_eq!(tally.won, [tally.won[0]; 60], "{:?}", tally.refused);
    assert_eq!(operator.counts().await, [0, 1, 0]);
}

async fn a_buyers_limit_holds_over_all_nodes(stack: &Stack) {
    let nodes = three_nodes(stack).await;
    nodes[0].open_sale(1000, json!({"per_buyer_limit": 2})).await;

    let tally = rush((0..180).map(|call| nodes[call % 3].buyer(&format!("buyer-{}", call / 9)).buy())).await;

    tally.assert(20 * 2, "limit_reached");
    assert_sound(&nodes[0].ledger(), &tally.won).await;
}

async fn a_pause_through_one_node_stops_orders_on_the_others_at_once(stack: &Stack) {
    let nodes = three_nodes(stack).await;
    let operator = nodes[0].open_sale(9, json!({})).await;
    nodes[1].buyer("alice").buy().await.created();

    operator.steer("pause").await.ok();

    for node in &nodes {
        node.buyer("bob").buy().await.refused("paused");
    }
    operator.steer("resume").await.ok();
    nodes[2].buyer("bob").buy().until_won().await;
}
