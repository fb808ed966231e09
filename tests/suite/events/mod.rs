//! How events reach the shop: the feed, webhooks and the RabbitMQ exchange.

#[cfg(unix)]
mod crash;
#[cfg(feature = "system-tests")]
mod exchange;
mod failures;
pub mod feed;
#[cfg(feature = "system-tests")]
mod peers;
mod receiver;
mod webhooks;
