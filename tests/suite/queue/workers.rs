//! Workers that come, share the backlog and go.

use std::{future::poll_fn, task::Poll};

use doorbuster::backends::{self, Broker};
use futures_util::FutureExt;
use rustix::process::Signal;
use serde_json::json;

use super::deployment::{Deployment, orders_of};
use crate::{
    harness::{assert_sound, eventually, id_of},
    servers::RabbitMq,
};

/// More than one worker takes from the broker at a time.
const BACKLOG: usize = 2200;
const NO_HURRY: &str = "--claim-timeout-seconds=3600";

#[tokio::test]
async fn added_worker_drains_the_backlog_in_order_and_in_batches() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(30, json!({})).await;
    let mut tickets = Vec::new();
    for number in 0..50 {
        tickets.push(shop.queue(&format!("buyer-{number}")).await);
    }
    let worker = shop.worker().await;
    orders_of(&tickets[..30], &shop.api).await;
    for ticket in &tickets[30..] {
        ticket.outcome(&shop.api).await.refused("sold_out");
    }
    assert_eq!(worker.metric("batch_size_sum").await, 50.0);
    assert!(worker.metric("batch_size_count").await < 50.0);

    // What was not acknowledged would come back now.
    worker.stop().await;
    shop.api.until_metric("workers", 0.0).await;
    assert_eq!(shop.tap(RabbitMq::shared().await).await.depth().await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_workers_share_one_backlog() {
    let shop = Deployment::start(&[NO_HURRY]).await;
    let tap = shop.tap(RabbitMq::shared().await).await;
    shop.api.open_sale(BACKLOG, json!({})).await;
    shop.queue_crowd(BACKLOG).await;
    // Or the first could be done before the second has started.
    shop.fail_orders("true", "disk_full").await;
    let workers = [shop.worker().await, shop.worker().await];
    tap.until_depth(0).await;
    shop.mend_ledger().await;

    shop.until_orders(BACKLOG).await;
    eventually("each has placed a part", async || {
        let placed = [workers[0].metric("orders_placed_total").await, workers[1].metric("orders_placed_total").await];
        placed[0] > 0.0 && placed[1] > 0.0 && placed[0] + placed[1] == BACKLOG as f64
    })
    .await;
    assert_eq!(shop.count("verdicts").await, 0);
    assert_eq!(shop.api.metric("dead_letters").await, 0.0, "a ledger that is away uses up no tries");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn worker_killed_with_claims_in_hand_loses_none() {
    let shop = Deployment::start(&[NO_HURRY]).await;
    let tap = shop.tap(RabbitMq::shared().await).await;
    shop.api.open_sale(2000, json!({"per_buyer_limit": null})).await;
    // The first batch, of at most 1,024, commits. A later one cannot.
    shop.fail_orders("NEW.place > 1050", "disk_full").await;
    let tickets = shop.queue_crowd(1200).await;

    let worker = shop.worker_process().await;
    tap.until_depth(0).await;
    eventually("a commit fails", async || worker.metric("ledger_faults_total").await > 0.0).await;
    worker.stop(Signal::KILL).await;
    let committed = shop.count("orders").await;
    assert!((1..=1050).contains(&committed), "{committed}");
    eventually("the rest are queued again", async || tap.depth().await >= 1200 - committed).await;

    shop.mend_ledger().await;
    let _worker = shop.worker().await;
    shop.until_orders(1200).await;
    let told: Vec<_> = orders_of(&tickets, &shop.api).await.iter().map(id_of).collect();
    assert_sound(&shop.api.ledger(), &told).await;
}

/// Each loss of a worker counts as a delivery of all that it held.
#[tokio::test]
async fn good_claim_outlasts_more_lost_workers_than_a_bad_one_has_tries() {
    let shop = Deployment::start(&[]).await;
    let tap = shop.tap(RabbitMq::shared().await).await;
    shop.api.open_sale(5, json!({})).await;
    shop.fail_orders("true", "disk_full").await;
    let ticket = shop.queue("alice").await;
    for _ in 0..10 {
        let worker = shop.worker().await;
        tap.until_depth(0).await;
        worker.stop().await;
        tap.until_depth(1).await;
    }
    shop.mend_ledger().await;
    let _worker = shop.worker().await;
    ticket.outcome(&shop.api).await.ok();
}

/// A deadline can cut a subscription short at any step.
#[tokio::test]
async fn subscription_that_is_abandoned_half_way_keeps_no_claim() {
    let (shop, server) = (Deployment::start(&[]).await, RabbitMq::shared().await);
    let tap = shop.tap(server).await;
    let broker =
        backends::RabbitMq::connect(&[server.url().parse().unwrap()], &tap.namespace, crate::harness::PATIENCE)
            .await
            .unwrap();
    for steps in 1.. {
        tap.publish(b"claim").await;
        let (mut subscribing, mut polls) = (broker.subscribe(), 0);
        let is_complete = poll_fn(|context| {
            polls += 1;
            if polls > steps {
                Poll::Ready(false)
            } else {
                subscribing.poll_unpin(context).map(|done| done.map(|_| true).unwrap())
            }
        })
        .await;
        drop(subscribing);
        eventually("the claim is to be had", async || tap.try_take().await.is_some()).await;
        if is_complete {
            break;
        }
    }
    eventually("no consumer is left", async || tap.consumers().await == 0).await;
}
