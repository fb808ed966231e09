//! Exchanges the debts of rate limits with the other nodes, off the path of any request.

use std::time::Duration;

use crate::{backends::RedisGate, engine::Engine, guard::RateLimits};

const INTERVAL: Duration = Duration::from_millis(250);

/// Runs until it is dropped. While Redis is down, each node limits on its own.
pub async fn share_rates(limits: &RateLimits, redis: &RedisGate, engine: &Engine) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        for limit in limits.each() {
            for (key, debt) in redis.add_debts(&limit.take_spending()).await.unwrap_or_default() {
                limit.raise_debt(key, debt, engine.now());
            }
        }
    }
}
