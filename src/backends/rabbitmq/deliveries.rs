//! Consumes claims in batches, and acknowledges them by hand.

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt};
use lapin::{
    Consumer,
    message::Delivery,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::{AMQPValue, FieldTable},
};
use tokio::time::timeout;

use super::link::Link;
use crate::backends::{Deliveries, Outage, circuit::within};

const BATCH_SIZE_MAX: usize = 1024;
/// The next batch arrives while the last is being committed.
const PREFETCH: u16 = 2 * BATCH_SIZE_MAX as u16;
const TRIES_MAX: i64 = 3;
const CALL_TIME_MAX: Duration = Duration::from_secs(10);
/// A link that has fallen silent looks like an empty queue, and heartbeats take 10 s to tell them apart. Publishers
/// are back within 2 s, and nothing would sell in between, so an idle worker asks.
const IDLE_TIME_MAX: Duration = Duration::from_millis(250);
const PING_TIME_MAX: Duration = Duration::from_millis(1250);

pub(super) struct Subscription {
    link: Link,
    consumer: Consumer,
    /// The tag of each message of the last batch, and whether this was its last try.
    unfinished: Vec<(u64, bool)>,
}

impl Subscription {
    pub async fn start(link: Link) -> anyhow::Result<Self> {
        let consume = async {
            link.channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
            let queue = link.claims.clone();
            link.channel.basic_consume(queue, "".into(), BasicConsumeOptions::default(), FieldTable::default()).await
        };
        Ok(Self { consumer: within(CALL_TIME_MAX, consume).await?, link, unfinished: Vec::new() })
    }

    async fn next_delivery(&mut self) -> anyhow::Result<lapin::Result<Delivery>> {
        loop {
            match timeout(IDLE_TIME_MAX, self.consumer.next()).await {
                Ok(delivery) => return delivery.context("the broker ended the subscription"),
                Err(_) => within(PING_TIME_MAX, self.link.ping()).await.context("the broker is silent")?,
            }
        }
    }
}

#[async_trait]
impl Deliveries for Subscription {
    async fn next_batch(&mut self) -> Result<Vec<Vec<u8>>, Outage> {
        logged(async {
            let mut next = Some(self.next_delivery().await?);
            let mut messages = Vec::new();
            while let Some(delivery) = next.transpose()? {
                self.unfinished.push((delivery.delivery_tag, earlier_tries(&delivery) + 1 >= TRIES_MAX));
                messages.push(delivery.data);
                next =
                    (messages.len() < BATCH_SIZE_MAX).then(|| self.consumer.next().now_or_never()).flatten().flatten();
            }
            Ok(messages)
        })
        .await
    }

    async fn finish(&mut self, failed: &[bool]) -> Result<(), Outage> {
        logged(within(CALL_TIME_MAX, async {
            let mut last_done = None;
            for ((tag, is_last_try), failed) in self.unfinished.drain(..).zip(failed) {
                if *failed {
                    // Unlike a nack, this counts as a delivery on every version.
                    self.link.channel.basic_reject(tag, BasicRejectOptions { requeue: !is_last_try }).await?;
                } else {
                    last_done = Some(tag);
                }
            }
            match last_done {
                Some(tag) => self.link.channel.basic_ack(tag, BasicAckOptions { multiple: true }).await,
                None => Ok(()),
            }
        }))
        .await
    }
}

fn earlier_tries(delivery: &Delivery) -> i64 {
    match delivery.properties.headers().as_ref().and_then(|headers| headers.inner().get("x-delivery-count")) {
        Some(AMQPValue::LongLongInt(count)) => *count,
        Some(AMQPValue::LongInt(count)) => (*count).into(),
        Some(AMQPValue::LongUInt(count)) => (*count).into(),
        _ => 0,
    }
}

async fn logged<T>(call: impl Future<Output = anyhow::Result<T>>) -> Result<T, Outage> {
    call.await.map_err(|error| {
        tracing::warn!(error = format!("{error:#}"), "lost the subscription to claims");
        Outage::Tried
    })
}
