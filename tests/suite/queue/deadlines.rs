//! Claims that are not decided in time.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::deployment::Deployment;
use crate::harness::eventually;

const ONE_SECOND: &str = "--claim-timeout-seconds=1";

#[tokio::test]
async fn overdue_poll_commits_timed_out_and_the_late_delivery_makes_no_order() {
    let shop = Deployment::start(&[ONE_SECOND]).await;
    let operator = shop.api.open_sale(5, json!({})).await;
    let ticket = shop.queue_with("alice", |purchase| purchase.key("once")).await;
    ticket.outcome(&shop.api).await.refused("timed_out");
    assert_eq!(shop.count("verdicts").await, 1);

    let (_worker, patient) = (shop.worker().await, shop.another_api().await);
    // One worker decides a sale's claims in order, so this comes after the late delivery.
    patient.buyer("bob").buy().await.created();
    ticket.outcome(&patient).await.refused("timed_out");
    assert_eq!(operator.counts().await, [4, 1, 0]);
    patient.buyer("alice").buy().key("once").await.created();
}

#[tokio::test]
async fn worker_refuses_an_overdue_claim_that_nobody_polled() {
    let shop = Deployment::start(&[ONE_SECOND]).await;
    let operator = shop.api.open_sale(5, json!({})).await;
    let ticket = shop.queue("alice").await;
    let overdue = shop.api.now().await + Duration::from_millis(1100);
    eventually("the claim is overdue", async || shop.api.now().await > overdue).await;
    assert_eq!(shop.count("verdicts").await, 0);

    let _worker = shop.worker().await;
    eventually("the worker records it", async || shop.count("verdicts").await == 1).await;
    ticket.poll(&shop.api, "").await.refused("timed_out");
    assert_eq!(operator.counts().await, [5, 0, 0]);
}

#[tokio::test]
async fn polls_that_race_a_worker_at_the_deadline_all_tell_what_the_ledger_stores() {
    let shop = Deployment::start(&[ONE_SECOND]).await;
    shop.api.open_sale(1000, json!({})).await;
    let tickets = shop.queue_crowd(100).await;
    let outcomes = || join_all(tickets.iter().map(|ticket| ticket.outcome(&shop.api)));
    let (told, _worker) = tokio::join!(outcomes(), async {
        tickets[0].outcome(&shop.api).await.refused("timed_out");
        shop.worker().await
    });
    shop.another_api().await.buyer("last").buy().await.created();

    for (first, again) in told.iter().zip(outcomes().await) {
        assert!(first.status == 200 || first.code() == "timed_out", "{}", first.text);
        assert_eq!(first.json, again.json);
    }
    assert_eq!(shop.count("orders").await, told.iter().filter(|answer| answer.status == 200).count() + 1);
}
