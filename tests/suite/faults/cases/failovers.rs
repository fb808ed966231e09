//! A primary or a leader dies, and another server takes its place.

use super::{name_of, rabbitmq::Hoarder, redis::until_gate_is_built};
use crate::{
    faults::{
        history::{Exchange, Told},
        shop::{A_FEW, Case, Plan, orders_won},
    },
    harness::eventually,
    servers::{
        Database, RabbitMqCluster, RedisCluster, Replicated, Replication, Sentinels,
        SqlKind::{self, MySql, Postgres},
    },
};

#[tokio::test]
async fn postgres_fails_over_to_a_synchronous_standby_and_no_promise_breaks() {
    assert_eq!(ledger_fails_over(Postgres, Replication::Synchronous).await, [""; 0]);
}

#[tokio::test]
async fn mariadb_fails_over_to_a_semi_synchronous_replica_and_no_promise_breaks() {
    assert_eq!(ledger_fails_over(MySql, Replication::Synchronous).await, [""; 0]);
}

/// The control: the same steps do lose orders without the settings, and the checker says so.
#[tokio::test]
async fn a_failover_to_an_asynchronous_standby_is_caught_losing_orders() {
    for kind in [Postgres, MySql] {
        let broken = ledger_fails_over(kind, Replication::Asynchronous).await;
        assert!(broken.iter().any(|finding| finding.starts_with("lost: order")), "{kind:?}: {broken:?}");
    }
}

#[tokio::test]
async fn sentinel_fails_over_to_a_stale_replica_and_the_gate_is_rebuilt_there() {
    let case = Case::named("Sentinel failover").await;
    let (database, set) = (Database::fresh(Postgres).await, Sentinels::start().await);
    let shop = case.open(Plan { redis: Some(set.url()), ..Plan::on(database.url()) }).await;

    // With a password that the primary does not want, the replica cannot follow it again.
    set.replica.call(&["CONFIG", "SET", "masterauth", "unwanted"]).await;
    set.primary.call(&["CLIENT", "KILL", "TYPE", "replica"]).await;
    shop.until_sold(A_FEW).await;
    assert_eq!(set.replica.info("master_link_status").await, "down");
    set.primary.kill();
    shop.until_sold(A_FEW).await;
    eventually("the replica is promoted", async || set.replica.info("role").await == "master").await;
    until_gate_is_built(&[&set.replica]).await;

    shop.close().await;
}

#[tokio::test]
async fn a_redis_cluster_fails_over_and_the_gate_is_rebuilt_on_every_shard() {
    let case = Case::named("Redis Cluster failover").await;
    let (database, cluster) = (Database::fresh(Postgres).await, RedisCluster::start_with_replicas().await);
    let shop = case.open(Plan { redis: Some(cluster.url()), ..Plan::on(database.url()) }).await;

    cluster.nodes[0].kill();
    shop.until_sold(A_FEW).await;
    let mut primaries = Vec::new();
    eventually("a replica is promoted", async || {
        primaries.clear();
        for node in &cluster.nodes[1..] {
            primaries.extend((node.info("role").await == "master").then_some(node));
        }
        primaries.len() == 3
    })
    .await;
    until_gate_is_built(&primaries).await;

    shop.close().await;
}

#[tokio::test]
async fn queued_claims_outlive_the_leader_of_their_queue() {
    let case = Case::named("RabbitMQ's leader killed").await;
    let (database, cluster) = (Database::fresh(Postgres).await, RabbitMqCluster::start().await);
    let shop = case.open(Plan { amqp: Some(cluster.url()), ..Plan::on(database.url()) }).await;
    let leader = cluster.leader_of(&format!("{}:claims", shop.namespace().await)).await;
    let _hoarder = Hoarder::take_from(leader, &shop).await;

    leader.kill();
    shop.until_each_api_node("queues claims on the other two", |exchange| exchange.ticket().is_some()).await;
    shop.until_sold(A_FEW).await;
    shop.until_tickets_are_answered().await;
    leader.run().await;

    shop.close().await;
}

/// The standby is cut off first, so that it lacks whatever the primary goes on to confirm without it.
async fn ledger_fails_over(kind: SqlKind, replication: Replication) -> Vec<String> {
    let case = Case::named(format!("{} failover, {replication:?}", name_of(kind))).await;
    let pair = Replicated::start(kind, replication).await;
    let mut shop = case.open(Plan::on(pair.url())).await;

    pair.stream.black_hole();
    let is_stalled = |exchange: &Exchange| {
        let has_given_up = exchange.told == Told::Nothing && exchange.answered_ms > exchange.sent_ms;
        has_given_up || exchange.told == Told::OutcomeUnknown || exchange.told.is_refusal("busy")
    };
    shop.until("commits stall or go on", |recent| recent.iter().any(is_stalled) || orders_won(recent) >= A_FEW).await;
    pair.primary.kill();
    pair.stream.cut();
    pair.promote().await;
    shop.note_ledger_is_back();

    shop.close_and_list_broken_promises().await
}
