//! What buyers hear while the ledger makes no progress.

use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::json;

use super::{metrics::sample, start};
use crate::harness::eventually;

#[tokio::test]
async fn a_full_queue_answers_busy_with_retry_after_and_makes_no_order() {
    let (_stack, node, clock) = start(&["--queue-size=2"]).await;
    let operator = node.open_sale(100, json!({})).await;
    let stall = clock.stall_ledger().await;

    let mut answers: FuturesUnordered<_> = node.crowd(12).map(async |buy| buy.once().await.unwrap()).collect();

    // The stalled batch holds at most two, and the queue two more.
    for _ in 0..8 {
        let answer = answers.next().await.unwrap();
        assert!(answer.header("retry-after").parse::<u32>().is_ok_and(|seconds| seconds > 0), "{answer:?}");
        answer.refused("busy");
    }
    drop(stall);
    let rest: Vec<_> = answers.collect().await;
    let won = rest.iter().filter(|answer| answer.status == 201).count() as i64;
    assert!(won >= 2 && rest.iter().all(|answer| answer.status == 201 || answer.code() == "busy"), "{rest:?}");
    assert_eq!(operator.counts().await, [100 - won, won, 0]);
}

#[tokio::test]
async fn a_claim_that_outlasts_its_deadline_times_out_and_keeps_its_key() {
    let (_stack, node, clock) = start(&["--claim-timeout-seconds=5"]).await;
    let operator = node.open_sale(1, json!({})).await;
    let (stall, buy) = (clock.stall_ledger().await, node.buyer("alice").buy().key("k"));
    let batches = sample(&node, "batch_size_count").await;

    let waiting = tokio::spawn(buy.clone().into_future());
    eventually("the claim's batch begins", async || sample(&node, "batch_size_count").await > batches).await;
    clock.set("2030-06-18T12:00:06Z");
    drop(stall);

    waiting.await.unwrap().refused("timed_out");
    assert_eq!(operator.counts().await, [1, 0, 0]);
    buy.await.created();
}

#[tokio::test]
async fn sold_out_and_the_view_need_no_answer_from_the_ledger() {
    let (_stack, node, clock) = start(&[]).await;
    node.open_sale(1, json!({})).await;
    node.buyer("alice").buy().await.created();

    let _stall = clock.stall_ledger().await;

    node.buyer("bob").buy().await.refused("sold_out");
    node.buyer("bob").buy().key("k").await.refused("sold_out");
    assert_eq!(node.view().await.ok()["status"], "sold_out");
}
