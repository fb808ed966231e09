//! The backlog's cap and metrics, and sales that share it.

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::deployment::{Deployment, Ticket, orders_of};
use crate::harness::{REQUESTS_AT_ONCE, Site, eventually, terms};

async fn age(site: &Site) -> f64 {
    site.metric("backlog_age_seconds").await
}

/// For a moment a claim can count twice, as its node's latest and in the broker's figure, so `busy` is tried again.
async fn fill(shop: &Deployment, cap: usize) -> Vec<Ticket> {
    let mut tickets = Vec::new();
    eventually("the backlog is full", async || {
        tickets.extend(shop.try_to_queue(&format!("buyer-{}", tickets.len())).await);
        tickets.len() == cap
    })
    .await;
    tickets
}

#[tokio::test]
async fn full_backlog_answers_busy_on_every_node_until_a_worker_makes_room() {
    const CAP: &str = "--backlog-max=20";
    let shop = Deployment::start(&[CAP]).await;
    shop.api.open_sale(100, json!({})).await;
    let tickets = fill(&shop, 20).await;

    let other = shop.stack.node().flag("--role=api").flag(CAP).start().await;
    for node in [&shop.api, &other] {
        let answer = node.buyer("alice").buy().once().await.unwrap();
        assert_ne!(answer.header("retry-after"), "");
        answer.refused("busy");
    }
    let _worker = shop.worker().await;
    orders_of(&tickets, &other).await;
    other.buyer("alice").buy().await.created();
    shop.until_orders(21).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn burst_cannot_run_far_past_the_cap() {
    let shop = Deployment::start(&["--backlog-max=100"]).await;
    shop.api.open_sale(1000, json!({})).await;
    let attempt = async |number| shop.try_to_queue(&format!("buyer-{number}")).await;
    let attempts = stream::iter(0..600).map(attempt).buffer_unordered(REQUESTS_AT_ONCE);
    let queued = attempts.filter_map(std::future::ready).count().await;
    // Those that the broker has yet to confirm can be missing from a count.
    assert!((50..=100 + REQUESTS_AT_ONCE).contains(&queued), "{queued}");
}

#[tokio::test]
async fn depth_and_age_rise_without_a_worker_and_fall_with_one() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(100, json!({})).await;
    for (series, value) in
        [("rabbitmq_up", 1.0), ("backlog_depth", 0.0), ("backlog_age_seconds", 0.0), ("workers", 0.0)]
    {
        assert_eq!(shop.api.metric(series).await, value, "{series}");
    }
    shop.queue_crowd(25).await;
    assert_eq!(shop.api.metric("claims_total{outcome=\"queued\"}").await, 25.0);
    let other = shop.another_api().await;
    for node in [&shop.api, &other] {
        node.until_metric("backlog_depth", 25.0).await;
        eventually("the age grows", async || age(node).await >= 1.0).await;
    }

    let worker = shop.worker().await;
    for node in [&shop.api, &worker] {
        for (series, value) in [("workers", 1.0), ("backlog_depth", 0.0), ("backlog_age_seconds", 0.0)] {
            node.until_metric(series, value).await;
        }
    }
}

#[tokio::test]
async fn age_falls_on_an_api_node_though_claims_keep_coming() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(1_000_000, json!({"per_buyer_limit": null})).await;
    shop.queue("alice").await;
    eventually("the age grows", async || age(&shop.api).await >= 1.0).await;

    let traffic = async {
        loop {
            shop.queue("alice").await;
        }
    };
    let recovery = async {
        let _worker = shop.worker().await;
        eventually("the age falls", async || age(&shop.api).await < 1.0).await;
    };
    tokio::select! { () = traffic => {}, () = recovery => {} }
}

#[tokio::test]
async fn age_grows_on_a_worker_that_cannot_commit_what_it_has_taken() {
    // The worker keeps the default, so it cannot tell a claim's age from its deadline.
    let shop = Deployment::start(&["--claim-timeout-seconds=3600"]).await;
    shop.api.open_sale(5, json!({})).await;
    shop.fail_orders("true", "disk_full").await;
    let (worker, ticket) = (shop.worker().await, shop.queue("alice").await);
    worker.until_metric("backlog_depth", 0.0).await;
    eventually("the age grows", async || (1.5..600.0).contains(&age(&worker).await)).await;

    shop.mend_ledger().await;
    ticket.outcome(&shop.api).await.ok();
    worker.until_metric("backlog_age_seconds", 0.0).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn quiet_sale_goes_round_the_long_backlog_of_another() {
    let shop = Deployment::start(&[]).await;
    let operator = shop.api.open_sale(5000, json!({})).await;
    operator.create(&terms(2, json!({"id": "quiet"}))).await.created();
    shop.queue_crowd(2100).await;
    shop.api.until_metric("backlog_depth", 2100.0).await;

    let quiet = async |buyer| shop.api.buyer(buyer).buy_in("quiet").once().await.unwrap();
    quiet("alice").await.created();
    quiet("alice").await.refused("limit_reached");
    quiet("bob").await.created();
    quiet("carol").await.refused("sold_out");
    // Nobody jumps the queue of the sale that filled it.
    shop.queue("alice").await;
    assert_eq!(operator.counts().await, [5000, 0, 0]);
}

#[tokio::test]
async fn quiet_sale_still_sells_when_another_has_filled_the_backlog() {
    let shop = Deployment::start(&["--backlog-max=50"]).await;
    let operator = shop.api.open_sale(5000, json!({})).await;
    operator.create(&terms(2, json!({"id": "quiet"}))).await.created();
    fill(&shop, 50).await;
    shop.api.buyer("alice").buy_in("quiet").once().await.unwrap().created();
    shop.api.buyer("alice").buy().once().await.unwrap().refused("busy");
}
