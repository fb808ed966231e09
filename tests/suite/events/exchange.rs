//! Events on RabbitMQ, read with none of the product's code.

use std::collections::BTreeMap;

use lapin::{
    Channel, Connection, ExchangeKind,
    options::{BasicGetOptions, ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use serde_json::{Value, json};

use super::{feed::read_feed, receiver::sorted};
use crate::{
    harness::{Node, Stack, eventually, rush},
    servers::RabbitMq,
};

/// A shop's consumer, with one queue.
struct Consumer {
    channel: Channel,
    queue: String,
    _connection: Connection,
}

impl Consumer {
    async fn bind(node: &Node, pattern: &str, arguments: FieldTable) -> Self {
        let exchange = format!("doorbuster:{}:events", node.ledger().identity(String::new()).await.unwrap());
        let connection = Connection::connect(&RabbitMq::shared().await.url(), Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        // Whichever side declares it second fails unless both agree on its kind and durability.
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        channel
            .exchange_declare(exchange.as_str().into(), ExchangeKind::Topic, durable, Default::default())
            .await
            .unwrap();
        let options = QueueDeclareOptions { exclusive: true, ..Default::default() };
        let queue = channel.queue_declare("".into(), options, arguments).await.unwrap().name().clone();
        let bound =
            channel.queue_bind(queue.clone(), exchange.into(), pattern.into(), Default::default(), Default::default());
        bound.await.unwrap();
        Self { channel, queue: queue.to_string(), _connection: connection }
    }

    /// The distinct events, once so many have come.
    async fn take(&self, count: usize) -> Vec<Value> {
        let mut events = BTreeMap::new();
        eventually(&format!("{count} events are published"), async || {
            let get = || self.channel.basic_get(self.queue.as_str().into(), BasicGetOptions { no_ack: true });
            while let Some(message) = get().await.unwrap() {
                let event: Value = serde_json::from_slice(&message.data).unwrap();
                let id = message.properties.message_id().as_ref().unwrap().to_string();
                assert_eq!(json!([id, message.routing_key.as_str()]), json!([event["id"], event["type"]]));
                assert_eq!(*message.properties.delivery_mode(), Some(2));
                events.insert(id, event);
            }
            events.len() >= count
        })
        .await;
        sorted(events.into_values().collect())
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn rabbitmq_gets_every_event_by_its_type_also_those_from_while_publishing_was_off() {
    let stack = Stack::embedded().await.and_rabbitmq().await;
    let node = stack.start().await;
    let all = Consumer::bind(&node, "#", FieldTable::default()).await;
    let paid = Consumer::bind(&node, "order.paid", FieldTable::default()).await;
    node.open_sale(5, json!({})).await;
    let order = node.buyer("alice").buy().await.created();
    node.stop().await;
    let node = stack.node().flag("--amqp-events=false").start().await;
    node.operator().pay(&order, "pay-1").await.ok();
    read_feed(&node.operator(), 2).await;
    assert!(node.metric("exchange_lag_events").await.is_nan());

    let node = stack.restart(node).await;

    let feed = read_feed(&node.operator(), 2).await;
    assert_eq!(paid.take(1).await, feed[1..]);
    assert_eq!(all.take(2).await, sorted(feed));
    node.until_metric("exchange_lag_events", 0.0).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn events_that_rabbitmq_refuses_are_published_again_and_claims_go_on_through_it() {
    let stack = Stack::embedded().await.and_rabbitmq().await;
    let node = stack.start().await;
    let mut full = FieldTable::default();
    full.insert("x-max-length".into(), 0.into());
    full.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    let refusing = Consumer::bind(&node, "#", full).await;
    let operator = node.open_sale(100, json!({})).await;
    node.buyer("first").buy().await.created();
    eventually("a publish has failed", async || node.metric("exchange_failures_total").await >= 1.0).await;

    rush(node.crowd(19)).await.assert(19, "");
    assert_eq!(node.metric("claims_total{outcome=\"queued\"}").await, 20.0);
    node.until_metric("exchange_lag_events", 20.0).await;
    let late = Consumer::bind(&node, "#", FieldTable::default()).await;
    refusing.channel.queue_delete(refusing.queue.as_str().into(), Default::default()).await.unwrap();

    assert_eq!(late.take(20).await, sorted(read_feed(&operator, 20).await));
}
