//! Redis dies, freezes or forgets.

use super::Harm;
use crate::{
    faults::shop::{A_FEW, Case, Plan, Shop},
    harness::eventually,
    servers::{Database, Redis, SqlKind::Postgres},
};

const SHARDS: usize = 12;

#[tokio::test]
async fn selling_goes_on_while_redis_is_dead_and_the_gate_is_rebuilt() {
    redis_is(Harm::Killed).await;
}

#[tokio::test]
async fn selling_goes_on_while_redis_is_frozen_and_the_gate_is_rebuilt() {
    redis_is(Harm::Frozen).await;
}

#[tokio::test]
async fn selling_goes_on_when_redis_is_flushed_and_the_gate_is_rebuilt() {
    let case = Case::named("Redis flushed").await;
    let (database, redis) = (Database::fresh(Postgres).await, Redis::start().await);
    let shop = case.open(Plan { redis: Some(redis.url()), ..Plan::on(database.url()) }).await;

    for _ in 0..3 {
        assert_eq!([redis.call(&["SCRIPT", "FLUSH"]).await, redis.call(&["FLUSHALL"]).await], ["OK"; 2]);
        until_gate_is_built(&[&redis]).await;
        shop.until_sold(A_FEW / 4).await;
    }

    shop.close().await;
}

async fn redis_is(harm: Harm) {
    let case = Case::named(harm.name("Redis")).await;
    let (database, redis) = (Database::fresh(Postgres).await, Redis::start().await);
    let shop = case.open(Plan { redis: Some(redis.url()), ..Plan::on(database.url()) }).await;

    harm.strike(&redis);
    until_selling_without_redis(&shop).await;
    harm.undo(&redis).await;
    until_gate_is_built(&[&redis]).await;

    shop.close().await;
}

async fn until_selling_without_redis(shop: &Shop<'_>) {
    for node in shop.api_nodes() {
        node.until_metric("redis_up", 0.0).await;
    }
    shop.until_each_api_node("sells without Redis", |exchange| exchange.won().is_some()).await;
    shop.until_sold(A_FEW).await;
}

/// Every shard has permits on one of these primaries, which one shop has to itself.
pub(super) async fn until_gate_is_built(primaries: &[&Redis]) {
    eventually("the gate is built", async || {
        let mut shards = 0;
        for primary in primaries {
            shards += primary.call(&["KEYS", "*:permits"]).await.lines().count();
        }
        shards == SHARDS
    })
    .await;
}
