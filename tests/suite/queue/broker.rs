//! How the broker is reached, and what it keeps.

use serde_json::json;

use super::deployment::{Deployment, orders_of};
use crate::{
    harness::Stack,
    servers::{Database, Port, RabbitMq, SqlKind},
};

#[tokio::test]
async fn claims_and_dead_letters_in_quorum_queues_survive_a_killed_broker() {
    let broker = RabbitMq::start().await;
    let shop = Deployment::on(Database::fresh(SqlKind::Postgres).await, &broker.url(), &[]).await;
    shop.api.open_sale(100, json!({})).await;
    let (tap, worker) = (shop.tap(&broker).await, shop.worker().await);
    tap.publish(b"garbage").await;
    shop.api.until_metric("dead_letters", 1.0).await;
    worker.stop().await;
    shop.api.until_metric("workers", 0.0).await;

    shop.queue("alice").await;
    assert_eq!(*tap.take().await.properties.delivery_mode(), Some(2), "a claim is persistent");
    let queues = broker.control(&["list_queues", "--no-table-headers", "name", "type", "durable"]).await;
    let mut queues: Vec<_> = queues.lines().collect();
    queues.sort_unstable();
    assert_eq!(queues, ["claims", "dead-letters"].map(|queue| format!("{}:{queue}\tquorum\ttrue", tap.namespace)));

    let tickets = shop.queue_crowd(50).await;
    broker.kill();
    shop.api.until_metric("rabbitmq_up", 0.0).await;
    assert_eq!(tickets[0].poll(&shop.api, "").await.status, 202);
    shop.api.operator().get("/v1/admin/dead-letters").once().await.unwrap().refused("busy");

    broker.run().await;
    shop.api.until_metric("rabbitmq_up", 1.0).await;
    let _worker = shop.worker().await;
    assert_eq!(orders_of(&tickets, &shop.api).await.len(), 50);
    assert!(shop.dead_letters(&["list"]).await.contains("garbage"));
}

#[tokio::test]
async fn dead_first_address_is_passed_over() {
    let (dead, live) = (Port::reserve(), RabbitMq::shared().await.url());
    let addresses = format!("amqp://guest:guest@127.0.0.1:{dead},{live}");
    let shop = Deployment::on(Database::fresh(SqlKind::Postgres).await, &addresses, &[]).await;
    shop.api.open_sale(5, json!({})).await;
    let (ticket, _worker) = (shop.queue("alice").await, shop.worker().await);
    ticket.outcome(&shop.api).await.ok();
    // Each of these connects anew, starting at the next address.
    for _ in 0..2 {
        shop.api.operator().get("/v1/admin/dead-letters").once().await.unwrap().ok();
    }
}

#[tokio::test]
async fn two_deployments_on_one_broker_keep_their_claims_apart() {
    let shop = Deployment::start(&[]).await;
    let neighbour = Stack::embedded().await.and_rabbitmq().await;
    let neighbour = neighbour.start().await;
    shop.api.open_sale(5, json!({})).await;
    let operator = neighbour.open_sale(5, json!({})).await;

    let ticket = shop.queue("alice").await;
    neighbour.buyer("bob").buy().await.created();
    assert_eq!(operator.counts().await, [4, 1, 0]);
    let _worker = shop.worker().await;
    ticket.outcome(&shop.api).await.ok();
}
