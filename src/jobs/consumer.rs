//! Drains the broker's queue: commit first, acknowledge after.

use std::time::Duration;

use crate::{
    backends::{Broker, Outage},
    engine::Engine,
};

const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(250);

pub(super) async fn run(engine: &Engine) {
    let Some(broker) = engine.broker() else { return };
    loop {
        let Err(_) = consume(engine, broker).await;
        tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
    }
}

async fn consume(engine: &Engine, broker: &dyn Broker) -> Result<std::convert::Infallible, Outage> {
    let mut deliveries = broker.subscribe().await?;
    loop {
        let messages = deliveries.next_batch().await?;
        let failed = engine.decide_messages(&messages).await;
        let failures = failed.iter().filter(|failed| **failed).count();
        if failures > 0 {
            tracing::warn!(failures, "queued messages were unreadable, or rejected by the ledger");
        }
        deliveries.finish(&failed).await?;
    }
}
