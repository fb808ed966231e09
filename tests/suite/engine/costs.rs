//! What a purchase and a refusal cost the ledger.

use std::time::Duration;

use doorbuster_core::Refusal;
use futures_util::{FutureExt, future::join_all};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::rig::{Node, Rig};
use crate::harness::SALE;

fn commits(node: &Node) -> usize {
    node.wire.take_sent().iter().filter(|statement| *statement == "COMMIT").count()
}

/// So many new buyers, spread over `span`, are all told `sold_out`. Gives the statements sent meanwhile.
async fn refuse_crowd(node: &Node, size: u32, span: Duration, key: Option<&str>) -> Vec<String> {
    node.wire.take_sent();
    join_all((0..size).map(async |buyer| {
        sleep(span * buyer / size).await;
        assert_eq!(node.buy(&format!("buyer-{buyer}"), key).await, Err(Refusal::SoldOut.into()));
    }))
    .await;
    node.wire.take_sent()
}

#[tokio::test(start_paused = true)]
async fn one_buyer_on_an_idle_engine_waits_for_one_commit_and_no_timer() {
    for (is_shared, key) in [(false, None), (false, Some("k")), (true, None), (true, Some("k"))] {
        let rig = Rig::with_sale(5, json!({})).await;
        let mut wire = rig.wire();
        wire.is_shared = is_shared;
        let node = rig.node(wire).await;
        sleep(Duration::from_millis(1234)).await;
        node.wire.take_sent();

        for buyer in ["alice", "bob"] {
            // Paused time moves only when every task waits for a timer.
            let began = Instant::now();
            node.buy(buyer, key).await.unwrap();
            assert_eq!((commits(&node), began.elapsed()), (1, Duration::ZERO));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn claims_that_arrive_during_a_commit_share_the_next() {
    let rig = Rig::with_sale(1000, json!({})).await;
    let node = rig.node(rig.slow_wire()).await;
    node.wire.take_sent();

    let answers = join_all((0..500).map(async |buyer| {
        sleep(Duration::from_millis(if buyer == 0 { 0 } else { 2 })).await;
        node.buy(&format!("buyer-{buyer}"), None).await
    }));

    assert!(answers.await.iter().all(Result::is_ok));
    assert_eq!(commits(&node), 2);
}

#[tokio::test(start_paused = true)]
async fn a_sold_out_refusal_sends_no_statement() {
    // A keyed refusal on a shared ledger waits for a poll, which the next test counts.
    for (is_shared, key) in [(false, None), (false, Some("k")), (true, None)] {
        let rig = Rig::with_sale(1, json!({})).await;
        let mut wire = rig.wire();
        wire.is_shared = is_shared;
        let node = rig.node(wire).await;
        node.buy("alice", key).await.unwrap();

        assert_eq!(refuse_crowd(&node, 500, Duration::ZERO, key).await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn keyed_refusals_on_a_shared_ledger_cost_no_more_for_ten_times_the_crowd() {
    let rig = Rig::with_sale(1, json!({})).await;
    let node = rig.node(rig.slow_wire()).await;
    node.buy("alice", Some("k")).await.unwrap();

    for size in [500, 5000] {
        let sent = refuse_crowd(&node, size, Duration::from_secs(1), Some("k")).await;
        assert!(sent.len() <= 52, "{size} buyers cost {} statements", sent.len());
    }
}

#[tokio::test(start_paused = true)]
async fn a_buyer_who_hangs_up_before_the_batch_begins_takes_no_unit() {
    let rig = Rig::with_sale(1, json!({})).await;
    let node = rig.node(rig.wire()).await;

    assert_eq!(node.buy("impatient", None).now_or_never(), None);

    node.buy("patient", None).await.unwrap();
    assert_eq!(rig.counts(SALE).await, [0, 1, 0]);
}
