//! Two engines on one ledger.

use std::{sync::Arc, time::Duration};

use doorbuster::{engine::Failure, jobs};
use doorbuster_core::{CheckoutCommand, Clock, Moment, Order, OrderStatus, Phase, Refusal, SaleCommand};
use futures_util::FutureExt;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::rig::{Node, Rig, payment, rush, sale_id};
use crate::harness::{SALE, assert_sound, eventually};

const SECOND: Duration = Duration::from_secs(1);
const SOLD_OUT: Result<Order, Failure> = Err(Failure::Refused(Refusal::SoldOut));

async fn pair(rig: &Rig) -> [Node; 2] {
    [rig.node(rig.slow_wire()).await, rig.node(rig.slow_wire()).await]
}

async fn until_sold_out(node: &Node) {
    let phase = async || node.view_sale(&sale_id()).await.unwrap().phase(node.now());
    eventually("the node sees the sell-out", async || phase().await == Phase::SoldOut).await;
}

/// With no key, which would make the node ask the ledger.
async fn sells_within_a_second(node: &Node, buyer: &str) {
    let sells = eventually("the unit sells", async || node.buy(buyer, None).await.is_ok());
    timeout(SECOND, sells).await.expect("the unit was stranded");
}

#[tokio::test(start_paused = true)]
async fn two_engines_sell_exactly_the_stock_and_one_to_a_buyer() {
    let rig = Rig::with_sale(100, json!({})).await;
    let nodes = pair(&rig).await;

    let won = rush(&nodes, 300).await;

    assert_eq!(won.len(), 100);
    assert!(nodes.iter().all(|node| node.metrics().orders_placed.get() > 0), "one node made every order");
    assert_eq!(rig.counts(SALE).await, [0, 100, 0]);
    assert_sound(&rig.ledger, &won).await;
}

#[tokio::test(start_paused = true)]
async fn a_restock_through_one_engine_sells_on_the_other_within_a_second() {
    let rig = Rig::with_sale(0, json!({})).await;
    let [here, there] = pair(&rig).await;
    let restock = SaleCommand::Restock(serde_json::from_value(json!({"sku": "phone", "add": 1})).unwrap(), None);

    // Sales that have been still for long are polled differently.
    for quiet_ms in [0, 70, 3900, 60_000] {
        sleep(Duration::from_millis(quiet_ms)).await;
        let buyer = format!("after-{quiet_ms}");
        assert_eq!(there.buy(&buyer, None).await, SOLD_OUT);
        here.operate(sale_id(), restock.clone()).await.unwrap();
        sells_within_a_second(&there, &buyer).await;
    }
    assert_eq!(rig.counts(SALE).await, [0, 4, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_unit_cancelled_through_one_engine_sells_on_the_other_within_a_second() {
    let rig = Rig::with_sale(1, json!({})).await;
    let [here, there] = pair(&rig).await;
    let order = here.buy("alice", None).await.unwrap();
    until_sold_out(&there).await;

    here.change_order(order.id, None, CheckoutCommand::Cancel).await.unwrap();

    sells_within_a_second(&there, "bob").await;
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_learns_of_an_order_through_its_own_payment_still_refuses_from_memory() {
    let rig = Rig::with_sale(1, json!({})).await;
    // With no latency no time passes, so `there` cannot poll in between.
    let (here, there) = (rig.node(rig.wire()).await, rig.node(rig.wire()).await);
    sleep(Duration::from_millis(1)).await;
    let order = here.buy("alice", None).await.unwrap();
    there.change_order(order.id, None, payment("paid", 500)).await.unwrap();

    let answer = there.buy("bob", None).now_or_never();

    assert_eq!(answer, Some(SOLD_OUT), "it asked the ledger");
}

#[tokio::test(start_paused = true)]
async fn a_keyed_retry_on_the_other_engine_gets_the_same_order_after_sell_out() {
    let rig = Rig::with_sale(1, json!({})).await;
    let [here, there] = pair(&rig).await;
    let order = here.buy("alice", Some("k")).await.unwrap();
    until_sold_out(&there).await;

    assert_eq!(there.buy("alice", Some("k")).await, Ok(order.clone()));
    assert_eq!(there.buy("alice", None).await, Err(Refusal::LimitReached { orders: vec![order] }.into()));
    assert_eq!(there.buy("bob", Some("k")).await, SOLD_OUT);
}

#[tokio::test(start_paused = true)]
async fn a_keyed_retry_gets_its_order_from_an_engine_that_saw_neither_the_restock_nor_the_order() {
    let rig = Rig::with_sale(0, json!({})).await;
    // With no latency no time passes, so `there` cannot poll in between.
    let (here, there) = (rig.node(rig.wire()).await, rig.node(rig.wire()).await);
    let restock = serde_json::from_value(json!({"sku": "phone", "add": 1})).unwrap();
    here.operate(sale_id(), SaleCommand::Restock(restock, None)).await.unwrap();
    let order = here.buy("alice", Some("k")).await.unwrap();
    assert_eq!(there.view_sale(&sale_id()).await.unwrap().orders_placed, 0);

    assert_eq!(there.buy("alice", Some("k")).await, Ok(order));
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_starts_after_sell_out_replays_at_once() {
    let rig = Rig::with_sale(1, json!({})).await;
    let order = rig.node(rig.slow_wire()).await.buy("alice", Some("k")).await.unwrap();

    let late = rig.node(rig.slow_wire()).await;

    assert_eq!(late.buy("alice", Some("k")).await, Ok(order));
}

#[tokio::test(start_paused = true)]
async fn a_keyed_retry_gets_its_order_hours_after_the_end() {
    let rig = Rig::with_sale(1, json!({})).await;
    let node = rig.node(rig.wire()).await;
    let order = node.buy("alice", Some("k")).await.unwrap();
    node.operate(sale_id(), SaleCommand::End).await.unwrap();

    tokio::time::advance(7200 * SECOND).await;
    sleep(10 * SECOND).await;

    assert_eq!(node.current_sales(), []);
    assert_eq!(node.buy("alice", Some("k")).await, Ok(order));
    assert_eq!(node.buy("bob", Some("k")).await, Err(Refusal::Ended.into()));
}

#[tokio::test(start_paused = true)]
async fn one_key_on_both_engines_at_once_makes_one_order() {
    let rig = Rig::with_sale(9, json!({"per_buyer_limit": null})).await;
    let [here, there] = pair(&rig).await;

    let (first, second) = tokio::join!(here.buy("alice", Some("k")), there.buy("alice", Some("k")));

    assert_eq!(first.unwrap(), second.unwrap());
    assert_eq!(rig.counts(SALE).await, [8, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_new_sale_sells_on_an_engine_that_has_not_heard_of_it() {
    let rig = Rig::with_sale(0, json!({})).await;
    let node = rig.node(rig.wire()).await;

    rig.create_sale(1, json!({"id": "new"})).await;

    assert_eq!(node.buy_in("new", "alice", None).await.unwrap().status, OrderStatus::Held);
    assert_eq!(node.buy_in("none", "alice", None).await, Err(Refusal::NotFound("sale").into()));
}

#[tokio::test(start_paused = true)]
async fn both_engines_expiring_the_same_holds_return_each_unit_once_and_on_time() {
    let rig = Rig::with_sale(50, json!({"hold_seconds": 60})).await;
    let nodes = pair(&rig).await;
    nodes.iter().for_each(|node| drop(tokio::spawn(jobs::run(node.engine.clone(), None, true))));
    let won = rush(&nodes, 50).await;

    sleep(58 * SECOND).await;
    assert_eq!(rig.counts(SALE).await, [0, 50, 0]);
    sleep(3 * SECOND).await;
    assert_eq!(rig.counts(SALE).await, [50, 0, 0]);
    assert_sound(&rig.ledger, &won).await;
}

#[tokio::test(start_paused = true)]
async fn an_engine_whose_clock_is_wrong_opens_the_sale_when_the_ledger_does() {
    struct Skewed(Arc<dyn Clock>, i64);
    impl Clock for Skewed {
        fn now(&self) -> Moment {
            Moment::from_millis(self.0.now().millis() + self.1)
        }
    }

    for skew_ms in [-3_600_000, 3_600_000] {
        let rig =
            Rig::with_sale(1, json!({"starts_at": "2030-06-18T12:00:10Z", "ends_at": "2030-06-18T12:01:00Z"})).await;
        let node = rig.node_with_clock(rig.slow_wire(), Arc::new(Skewed(rig.clock(), skew_ms))).await;

        sleep(Duration::from_millis(9500)).await;
        assert!(matches!(node.buy("alice", None).await, Err(Failure::Refused(Refusal::NotStarted { .. }))));
        sells_within_a_second(&node, "alice").await;
    }
}
