//! What buyers and operators see of the gate, through whole nodes.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;

use super::{
    keyspace::{Keyspace, SHARDS},
    taker::{NOW, Taker, requests},
};
use crate::{
    api::clock::ManualClock,
    harness::{Node, REQUESTS_AT_ONCE, Site, Stack, assert_sound, eventually, rush},
    servers::{Database, SqlKind},
};

on_every_topology!(
    shared: gate_is_warm_before_the_sale_starts,
    surplus_of_a_crowd_never_reaches_the_ledger,
    claim_without_a_permit_is_busy_and_never_sold_out_while_stock_is_left,
    flood_by_one_buyer_leaves_the_permits_to_the_others,
    cancelled_and_restocked_units_get_permits_again,
    retry_and_unlimited_item_need_no_permit,
    largest_stock_sells_in_the_largest_quantity,
    two_nodes_sell_the_last_unit_in_any_quantity,
    two_deployments_under_one_prefix_do_not_mix,
);

/// Its clock stands still, so no note lapses however slow the machine is.
async fn start(keyspace: &Keyspace<'_>) -> (Stack, Node, Arc<ManualClock>) {
    let (stack, clock) = (Stack::with_flags(keyspace.flags()), Arc::new(ManualClock::at(NOW)));
    let node = stack.node().clock(clock.clone()).start().await;
    (stack, node, clock)
}

pub async fn answers(site: &Site, outcome: &str) -> f64 {
    site.metric(&format!("permits_total{{outcome=\"{outcome}\"}}")).await
}

async fn gate_is_warm_before_the_sale_starts(keyspace: &Keyspace<'_>) {
    let (_stack, node, clock) = start(keyspace).await;
    node.open_sale(40, json!({"starts_at": "2030-01-01T06:00:00Z"})).await;
    keyspace.until_permits(40).await;
    clock.set("2030-01-01T03:00:00Z");
    eventually("a sale that is hours away has no gate", async || keyspace.permits().await.is_none()).await;

    clock.set("2030-01-01T05:59:00Z");
    keyspace.until_permits(40).await;
    node.buyer("alice").buy().await.refused("not_started");
    assert_eq!(answers(&node, "granted").await, 0.0);

    clock.set("2030-01-01T06:00:00Z");
    node.buyer("alice").buy().await.created();
    assert_eq!(answers(&node, "granted").await, 1.0);
    keyspace.until_permits(39).await;
}

async fn surplus_of_a_crowd_never_reaches_the_ledger(keyspace: &Keyspace<'_>) {
    let (_stack, node, clock) = start(keyspace).await;
    node.open_sale(5, json!({})).await;
    keyspace.until_permits(5).await;
    let before = node.metric("batch_size_sum").await;

    // Until the first commit, only the gate can tell that the crowd is too large.
    let stall = clock.stall_ledger().await;
    let (tally, ()) = tokio::join!(rush(node.crowd(300)), async {
        eventually("the surplus is held back", async || {
            answers(&node, "denied").await >= 3.0 * REQUESTS_AT_ONCE as f64
        })
        .await;
        drop(stall);
    });
    tally.assert(5, "sold_out");
    // A reset that races the takers errs towards too many permits.
    let reached = node.metric("batch_size_sum").await - before;
    assert!((5.0..=15.0).contains(&reached), "{reached} claims reached the ledger");
}

async fn claim_without_a_permit_is_busy_and_never_sold_out_while_stock_is_left(keyspace: &Keyspace<'_>) {
    let (_stack, node, _) = start(keyspace).await;
    let namespace = format!("{}:{}", keyspace.prefix, node.ledger().identity(String::new()).await.unwrap());
    let other_node = Taker::connect_to(keyspace, &keyspace.url, &namespace).await;
    other_node.reset(&[5]).await;
    assert_eq!(other_node.units_granted(&requests(0..5, 1)).await, 5);
    // Notes are prolonged here, and again by every request that their shard gets.
    other_node.reset(&[5]).await;
    let operator = node.open_sale(5, json!({})).await;

    for answer in join_all(node.crowd(20).map(async |call| call.once().await.unwrap())).await {
        assert_ne!(answer.header("retry-after"), "");
        answer.refused("busy");
    }
    assert_eq!(operator.counts().await, [5, 0, 0]);

    other_node.settle(0..5).await;
    rush(node.crowd(20)).await.assert(5, "sold_out");
}

async fn flood_by_one_buyer_leaves_the_permits_to_the_others(keyspace: &Keyspace<'_>) {
    let (_stack, node, clock) = start(keyspace).await;
    node.open_sale(10, json!({})).await;
    keyspace.until_permits(10).await;

    let stall = clock.stall_ledger().await;
    let (flood, ()) = tokio::join!(rush(vec![node.buyer("alice").buy(); 40]), async {
        eventually("the flood is through the gate", async || answers(&node, "granted").await == 40.0).await;
        keyspace.until_permits(9).await;
        drop(stall);
    });
    flood.assert(1, "limit_reached");
    rush(node.crowd(30)).await.assert(9, "sold_out");
}

async fn cancelled_and_restocked_units_get_permits_again(keyspace: &Keyspace<'_>) {
    let (_stack, node, _) = start(keyspace).await;
    let (operator, alice) = (node.open_sale(1, json!({})).await, node.buyer("alice"));
    keyspace.until_permits(1).await;
    let order = alice.buy().await.created();
    keyspace.until_permits(0).await;

    alice.cancel(&order).await.ok();
    node.buyer("bob").buy().await.created();
    operator.restock(20).await.ok();
    keyspace.until_permits(20).await;
    rush(node.crowd(40)).await.assert(20, "sold_out");
    keyspace.until_permits(0).await;
}

async fn retry_and_unlimited_item_need_no_permit(keyspace: &Keyspace<'_>) {
    let (_stack, node, _) = start(keyspace).await;
    let items = json!([{"sku": "phone", "price": 500, "stock": 2}, {"sku": "song", "price": 99, "stock": null}]);
    node.open_sale(0, json!({"items": items})).await;
    keyspace.until_permits(2).await;
    let purchase = node.buyer("alice").buy().body(json!({"sku": "phone"})).key("once");
    let order = purchase.clone().await.created();

    assert_eq!(purchase.await.created(), order);
    rush(node.crowd(50).map(|call| call.body(json!({"sku": "song"})))).await.assert(50, "");
    for (outcome, count) in [("granted", 1.0), ("denied", 0.0), ("waived", 0.0)] {
        assert_eq!(answers(&node, outcome).await, count, "{outcome}");
    }
    assert_eq!(keyspace.shares(1).await.concat(), [0; 0]);
}

async fn largest_stock_sells_in_the_largest_quantity(keyspace: &Keyspace<'_>) {
    const STOCK: i64 = 1_000_000_000_000;
    let (_stack, node, _) = start(keyspace).await;
    node.open_sale(STOCK, json!({"per_buyer_limit": null})).await;
    keyspace.until_permits(STOCK).await;
    rush(node.crowd(30).map(|call| call.body(json!({"quantity": 10_000})))).await.assert(30, "");
    assert_eq!(answers(&node, "granted").await, 30.0);
    keyspace.until_permits(STOCK - 300_000).await;
}

async fn two_nodes_sell_the_last_unit_in_any_quantity(keyspace: &Keyspace<'_>) {
    let stack = keyspace.flags().into_iter().fold(Stack::on(Database::fresh(SqlKind::Postgres).await), Stack::and_flag);
    let nodes = [stack.start().await, stack.start().await];
    let operator = nodes[0].open_sale(23, json!({"per_buyer_limit": 5})).await;
    keyspace.until_permits(23).await;

    let purchase = |number: usize, quantity: i64| {
        nodes[number % 2].buyer(&format!("buyer-{number}")).buy().body(json!({"quantity": quantity}))
    };
    let fives = rush((0..100).map(|number| purchase(number, 5))).await;
    fives.assert(4, "sold_out");
    let threes = rush((100..140).map(|number| purchase(number, 3))).await;
    threes.assert(1, "sold_out");
    assert_eq!(operator.counts().await, [0, 23, 0]);
    assert_sound(&nodes[0].ledger(), &[fives.won, threes.won].concat()).await;
}

async fn two_deployments_under_one_prefix_do_not_mix(keyspace: &Keyspace<'_>) {
    let ((_stack, small, _), (_other_stack, large, _)) = (start(keyspace).await, start(keyspace).await);
    small.open_sale(1, json!({})).await;
    large.open_sale(30, json!({})).await;
    let until_both_add_up_to = async |total: i64| {
        eventually("each has its own permits", async || {
            let shares = keyspace.shares(0).await.concat();
            (shares.len(), shares.iter().sum()) == (2 * SHARDS, total)
        })
        .await;
    };
    until_both_add_up_to(31).await;

    rush(small.crowd(10)).await.assert(1, "sold_out");
    until_both_add_up_to(30).await;
    rush(large.crowd(10)).await.assert(10, "");
    assert_eq!(answers(&large, "denied").await, 0.0);
    until_both_add_up_to(20).await;
}
