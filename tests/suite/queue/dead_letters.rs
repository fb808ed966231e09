//! Poison messages, and the commands that list and replay them.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::deployment::{Deployment, orders_of};
use crate::{
    binary::process::Server,
    harness::{ADMIN_KEY, SALE, eventually},
    servers::RabbitMq,
};

const LIST: &str = "/v1/admin/dead-letters";
const REPLAY: &str = "/v1/admin/dead-letters/replay";

/// How often a message has failed there, by its JSON log.
fn failed_tries(worker: &Server) -> u64 {
    let failures = |line: &str| {
        let entry: Value = serde_json::from_str(line).ok()?;
        entry["failures"].as_u64().or(entry["fields"]["failures"].as_u64())
    };
    worker.process.log().lines().filter_map(failures).sum()
}

async fn listed(shop: &Deployment) -> Vec<Value> {
    serde_json::from_value(shop.api.operator().get(LIST).await.ok()["data"].take()).unwrap()
}

/// Makes dead letters of `garbage 0` and so on, and leaves no worker.
async fn bury_garbage(shop: &Deployment, count: usize) {
    let (tap, worker) = (shop.tap(RabbitMq::shared().await).await, shop.worker().await);
    join_all((0..count).map(async |number| tap.publish(format!("garbage {number}").as_bytes()).await)).await;
    shop.api.until_metric("dead_letters", count as f64).await;
    worker.stop().await;
    shop.api.until_metric("workers", 0.0).await;
}

#[tokio::test]
async fn garbage_gets_three_tries_and_holds_up_none_of_its_batch() {
    let shop = Deployment::start(&[]).await;
    let tap = shop.tap(RabbitMq::shared().await).await;
    shop.api.open_sale(10, json!({})).await;
    shop.queue("carol").await;
    let mut altered = tap.take().await.data;
    let name = altered.windows(5).position(|bytes| bytes == b"carol").unwrap();
    altered[name] = b'k';

    let mut tickets = Vec::new();
    for garbage in [&b"\xff\x00 not a claim"[..], b"", &altered, &[b'x'; 100_000]] {
        tickets.push(shop.queue(&format!("buyer-{}", tickets.len())).await);
        tap.publish(garbage).await;
    }
    let worker = shop.worker_process().await;
    orders_of(&tickets, &shop.api).await;
    shop.api.until_metric("dead_letters", 4.0).await;
    assert_eq!((failed_tries(&worker), shop.count("orders").await), (4 * 3, 4));

    let mut letters = listed(&shop).await;
    letters.sort_by_key(|letter| letter["bytes"].as_u64());
    assert!(letters.iter().all(|letter| letter["kind"] == "unreadable"), "{letters:?}");
    assert_eq!(letters[1]["excerpt"], r"\xff\x00 not a claim");
    assert_eq!(letters[3], json!({"kind": "unreadable", "bytes": 100_000, "excerpt": "x".repeat(200)}));
}

#[tokio::test]
async fn claim_that_the_ledger_rejects_fails_alone_three_times_and_wins_when_replayed() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(100, json!({})).await;
    shop.fail_orders("NEW.buyer = 'buyer-20'", "check_violation").await;
    let mut tickets = shop.queue_crowd(40).await;
    let poisoned = tickets.remove(20);

    let worker = shop.worker_process().await;
    orders_of(&tickets, &shop.api).await;
    shop.api.until_metric("dead_letters", 1.0).await;
    assert_eq!(failed_tries(&worker), 3);
    assert_eq!(poisoned.poll(&shop.api, "").await.status, 202);
    let letters: Value = serde_json::from_str(&shop.dead_letters(&["list", "--json"]).await).unwrap();
    assert_eq!(["kind", "sale", "buyer"].map(|field| &letters[0][field]), ["claim", SALE, "buyer-20"]);
    let printed = shop.dead_letters(&["list"]).await;
    assert!(printed.contains("by buyer \"buyer-20\"") && printed.ends_with("Dead letters: 1\n"), "{printed}");

    // A replay that comes too early earns three more tries, and loses nothing.
    assert_eq!(shop.dead_letters(&["replay"]).await, "Queued again: 1\n");
    eventually("it is dead again", async || failed_tries(&worker) >= 6 && listed(&shop).await.len() == 1).await;
    assert_eq!(failed_tries(&worker), 6);

    shop.mend_ledger().await;
    assert_eq!(shop.dead_letters(&["replay"]).await, "Queued again: 1\n");
    assert_eq!(poisoned.outcome(&shop.api).await.ok()["id"], letters[0]["id"]);
    assert_eq!(shop.dead_letters(&["list"]).await, "Dead letters: 0\n");
    assert_eq!(shop.dead_letters(&["replay"]).await, "Queued again: 0\n");
    shop.until_orders(40).await;
}

/// RabbitMQ 4 drops a message after 20 deliveries unless it is told otherwise.
#[tokio::test]
async fn listing_again_and_again_shows_the_same_letters_in_the_same_order() {
    let shop = Deployment::start(&[]).await;
    bury_garbage(&shop, 40).await;
    let first = listed(&shop).await;
    assert_eq!(first.len(), 40);
    for round in 0..25 {
        assert_eq!(listed(&shop).await, first, "round {round}");
    }
    assert!(shop.dead_letters(&["list"]).await.ends_with("Dead letters: 40\n"));
}

#[tokio::test]
async fn operators_who_list_at_once_each_see_every_letter() {
    let shop = Deployment::start(&[]).await;
    bury_garbage(&shop, 20).await;
    let lists = join_all((0..4).map(|_| listed(&shop))).await;
    assert_eq!(lists.iter().map(Vec::len).collect::<Vec<_>>(), [20; 4]);
}

#[tokio::test]
async fn replay_takes_the_oldest_thousand_and_leaves_the_rest() {
    let shop = Deployment::start(&[]).await;
    bury_garbage(&shop, 1005).await;
    assert_eq!(shop.api.operator().post(REPLAY).await.ok(), json!({"replayed": 1000}));
    assert_eq!(listed(&shop).await.len(), 5);
    assert_eq!(shop.tap(RabbitMq::shared().await).await.depth().await, 1000);
}

#[tokio::test]
async fn dead_letter_routes_refuse_all_but_an_operators_proper_call() {
    let shop = Deployment::start(&[]).await;
    bury_garbage(&shop, 1).await;
    for (method, path) in [(Method::GET, LIST), (Method::POST, REPLAY)] {
        let call = shop.api.call(method, path);
        call.clone().await.refused("unauthorized");
        call.bearer(&shop.api.buyer("alice").token).await.refused("unauthorized");
    }
    for (method, path) in [(Method::DELETE, LIST), (Method::POST, LIST), (Method::GET, REPLAY)] {
        shop.api.call(method, path).bearer(ADMIN_KEY).await.refused("method_not_allowed");
    }
    assert_eq!(listed(&shop).await.len(), 1);
}
