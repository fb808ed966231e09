//! The exchange of events, on a connection of its own, so that nothing that befalls it reaches the claims.

use std::time::Duration;

use anyhow::ensure;
use doorbuster_ledger::FeedEvent;
use lapin::{
    BasicProperties, ExchangeKind,
    options::{BasicPublishOptions, ExchangeDeclareOptions},
    types::{FieldTable, ShortString},
};

use super::{
    RabbitMq,
    link::{Link, PERSISTENT},
};
use crate::backends::circuit::within;

const CONFIRM_TIME_MAX: Duration = Duration::from_secs(30);

pub struct Exchange {
    link: Link,
    name: ShortString,
}

impl RabbitMq {
    /// Declares the exchange. It waits out an alarm, during which one connection after another would only be blocked.
    pub async fn open_exchange(&self) -> anyhow::Result<Exchange> {
        let (link, name) = (self.queues.connect().await?, self.queues.events.clone());
        let durable = ExchangeDeclareOptions { durable: true, ..ExchangeDeclareOptions::default() };
        let declare = link.channel.exchange_declare(name.clone(), ExchangeKind::Topic, durable, FieldTable::default());
        within(CONFIRM_TIME_MAX, declare).await?;
        link.await_publishing().await?;
        Ok(Exchange { link, name })
    }
}

impl Exchange {
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// `Ok` means that every queue that is bound has taken them all. After an error, open the exchange again.
    pub async fn publish(&self, events: &[FeedEvent]) -> anyhow::Result<()> {
        let publish = async {
            let mut confirms = Vec::with_capacity(events.len());
            for event in events {
                let (kind, body): (&str, _) = (event.kind.into(), serde_json::to_vec(event)?);
                let properties = BasicProperties::default()
                    .with_delivery_mode(PERSISTENT)
                    .with_content_type("application/json".into())
                    .with_message_id(event.id.to_string().into())
                    .with_type(kind.into());
                let options = BasicPublishOptions::default();
                confirms.push(
                    self.link.channel.basic_publish(self.name.clone(), kind.into(), options, &body, properties).await?,
                );
            }
            for confirm in confirms {
                ensure!(confirm.await?.is_ack(), "a queue that is bound to {} refused an event", self.name);
            }
            Ok(())
        };
        within(CONFIRM_TIME_MAX, publish).await
    }
}
