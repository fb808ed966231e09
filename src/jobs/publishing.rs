//! Publishes the feed to RabbitMQ. The cursor moves only past what the broker has confirmed.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    backends::RabbitMq,
    engine::{Engine, until_done},
};

/// A node asks for it before it takes orders, so that a first start misses none.
pub const EXCHANGE_CURSOR: &str = "rabbitmq";

const EVENTS_PER_ROUND: usize = 1000;
/// A round that fails is published again whole, also to the queues that took it.
const RETRY_PAUSE_MIN: Duration = Duration::from_millis(500);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(30);

/// The leased job. Runs until it is dropped.
pub async fn publish_events(engine: &Engine, broker: &RabbitMq) {
    let published = &engine.metrics().exchange_position;
    published.set(until_done(|| engine.ledger().feed_cursor(EXCHANGE_CURSOR)).await);
    let mut pause = Duration::ZERO;
    loop {
        let began_at = published.get();
        let error = publish_until_failure(engine, broker).await;
        engine.metrics().exchange_failures.inc();
        if pause.is_zero() || published.get() != began_at {
            tracing::warn!(error = format!("{error:#}"), "cannot publish events to RabbitMQ; they wait in the feed");
            pause = Duration::ZERO;
        }
        pause = (pause * 2).clamp(RETRY_PAUSE_MIN, RETRY_PAUSE_MAX);
        sleep(pause).await;
    }
}

async fn publish_until_failure(engine: &Engine, broker: &RabbitMq) -> anyhow::Error {
    let published = &engine.metrics().exchange_position;
    let exchange = match broker.open_exchange().await {
        Ok(exchange) => exchange,
        Err(error) => return error,
    };
    tracing::info!(exchange = exchange.name(), "publishing events");
    loop {
        let events = engine.next_events(published.get(), EVENTS_PER_ROUND).await;
        if let Err(error) = exchange.publish(&events).await {
            return error;
        }
        let position = published.get() + events.len() as i64;
        until_done(|| engine.ledger().move_feed_cursor(EXCHANGE_CURSOR, position)).await;
        published.set(position);
    }
}
