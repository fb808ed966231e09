//! Outcomes that only a worker can find, as they reach the buyer through a ticket.

use serde_json::json;

use super::deployment::Deployment;
use crate::{harness::assert_sound, servers::RabbitMq};

#[tokio::test]
async fn ticket_tells_of_the_limit_a_reused_key_a_replay_and_the_sell_out() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(2, json!({})).await;
    let first = shop.queue_with("alice", |purchase| purchase.key("once")).await;
    let retry = shop.queue_with("alice", |purchase| purchase.key("once")).await;
    let reuse = shop.queue_with("alice", |purchase| purchase.key("once").body(json!({"metadata": {"a": "b"}}))).await;
    let [second, last_unit, too_late] = [shop.queue("alice").await, shop.queue("bob").await, shop.queue("carol").await];

    let (_worker, other) = (shop.worker().await, shop.another_api().await);
    for node in [&shop.api, &other] {
        let order = first.outcome(node).await.ok();
        assert_eq!(retry.outcome(node).await.ok(), order);
        reuse.outcome(node).await.refused("key_reused");
        assert_eq!(second.outcome(node).await.refused("limit_reached")["orders"], json!([order]));
        last_unit.outcome(node).await.ok();
        too_late.outcome(node).await.refused("sold_out");
    }
    assert_eq!(shop.count("orders").await, 2);
}

#[tokio::test]
async fn claim_that_meets_a_pause_stays_refused_but_its_key_is_not_used_up() {
    let shop = Deployment::start(&[]).await;
    let operator = shop.api.open_sale(2, json!({})).await;
    let ticket = shop.queue_with("alice", |purchase| purchase.key("once")).await;
    operator.steer("pause").await.ok();
    let _worker = shop.worker().await;
    ticket.outcome(&shop.api).await.refused("paused");

    operator.steer("resume").await.ok();
    shop.api.buyer("alice").buy().key("once").await.created();
    ticket.outcome(&shop.api).await.refused("paused");
}

#[tokio::test]
async fn claim_that_the_end_of_the_sale_overtakes_is_refused() {
    let shop = Deployment::start(&[]).await;
    let operator = shop.api.open_sale(2, json!({})).await;
    let ticket = shop.queue("alice").await;
    operator.steer("end").await.ok();
    let _worker = shop.worker().await;
    ticket.outcome(&shop.api).await.refused("ended");
    assert_eq!(operator.counts().await, [2, 0, 0]);
}

#[tokio::test]
async fn duplicate_deliveries_make_one_order_and_never_turn_a_refusal_into_one() {
    let shop = Deployment::start(&[]).await;
    let tap = shop.tap(RabbitMq::shared().await).await;
    // With no limit and no key, only the claim's id can tell a duplicate.
    let operator = shop.api.open_sale(2, json!({"per_buyer_limit": null})).await;
    let winner = shop.queue("alice").await;
    let loser = shop.queue_with("bob", |purchase| purchase.body(json!({"quantity": 2}))).await;
    let messages = [tap.take().await.data, tap.take().await.data];
    let deliver_twice = async || {
        for message in messages.iter().chain(&messages) {
            tap.publish(message).await;
        }
    };
    deliver_twice().await;
    let _worker = shop.worker().await;
    let order = winner.outcome(&shop.api).await.ok();
    loser.outcome(&shop.api).await.refused("sold_out");
    assert_eq!(operator.counts().await, [1, 1, 0]);

    operator.restock(10).await.ok();
    shop.api.buyer("alice").cancel(&order).await.ok();
    deliver_twice().await;
    // One worker decides a sale's claims in order, so this comes after the duplicates.
    shop.api.buyer("carol").buy().await.created();
    assert_eq!(winner.outcome(&shop.api).await.ok()["status"], "cancelled");
    loser.outcome(&shop.api).await.refused("sold_out");
    assert_eq!((operator.counts().await, shop.count("orders").await), ([11, 1, 0], 2));
    assert_sound(&shop.api.ledger(), &[]).await;
}
