//! How events reach the shop: the feed, webhooks and the RabbitMQ exchange.

mod feed;
