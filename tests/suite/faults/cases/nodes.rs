//! Nodes die, freeze and restart.

use doorbuster_core::OrderStatus;
use rustix::process::Signal;

use super::{Harm, links::plain_url, name_of, redis::until_gate_is_built};
use crate::{
    faults::{
        client::LABEL_FIELD,
        history::now_ms,
        shop::{A_FEW, Case, Plan},
    },
    harness::eventually,
    servers::{
        Database, Proxy, RabbitMq, Redis,
        SqlKind::{self, MySql, Postgres},
    },
};

#[tokio::test]
async fn buyers_of_a_killed_api_node_are_served_by_the_other() {
    api_node_is(Harm::Killed).await;
}

#[tokio::test]
async fn buyers_of_a_frozen_api_node_are_served_by_the_other() {
    api_node_is(Harm::Frozen).await;
}

#[tokio::test]
async fn claims_of_a_killed_worker_are_decided_once_by_the_other() {
    worker_is(Harm::Killed).await;
}

#[tokio::test]
async fn claims_of_a_frozen_worker_are_decided_once_though_it_wakes_with_them() {
    worker_is(Harm::Frozen).await;
}

#[tokio::test]
async fn the_jobs_move_when_their_node_is_killed() {
    node_that_runs_the_jobs_is(Harm::Killed).await;
}

#[tokio::test]
async fn the_jobs_move_when_their_node_is_frozen() {
    node_that_runs_the_jobs_is(Harm::Frozen).await;
}

#[tokio::test]
async fn postgres_frees_a_sale_whose_lock_a_frozen_node_holds() {
    node_freezes_with_the_lock(Postgres).await;
}

#[tokio::test]
async fn mariadb_frees_a_sale_whose_lock_a_frozen_node_holds() {
    node_freezes_with_the_lock(MySql).await;
}

#[tokio::test]
async fn a_rolling_restart_of_every_node_loses_no_order() {
    let case = Case::named("rolling restart").await;
    let database = Database::fresh(Postgres).await;
    let mut shop = case.open(whole_stack(&database).await).await;

    for index in 0..shop.nodes.len() {
        shop.nodes[index].stop(Signal::TERM).await.succeeded();
        shop.until_sold(A_FEW / 4).await;
        shop.nodes[index].start().await;
        shop.until_sold(A_FEW / 4).await;
    }

    shop.close().await;
}

async fn whole_stack(database: &Database) -> Plan {
    let (redis, broker) = (Redis::shared().await, RabbitMq::shared().await);
    Plan { redis: Some(redis.url()), amqp: Some(broker.url()), ..Plan::on(database.url()) }
}

async fn api_node_is(harm: Harm) {
    let case = Case::named(harm.name("api node")).await;
    let database = Database::fresh(Postgres).await;
    let mut shop = case.open(whole_stack(&database).await).await;

    harm.strike_node(&mut shop.nodes[0]).await;
    shop.until_sold(A_FEW).await;
    harm.undo_on_node(&mut shop.nodes[0]).await;

    shop.close().await;
}

async fn worker_is(harm: Harm) {
    let case = Case::named(harm.name("worker")).await;
    let database = Database::fresh(MySql).await;
    let mut shop = case.open(whole_stack(&database).await).await;
    let victim = if shop.node_that_runs_the_jobs().await == 2 { 3 } else { 2 };

    harm.strike_node(&mut shop.nodes[victim]).await;
    shop.until_sold(A_FEW).await;
    shop.until_tickets_are_answered().await;
    harm.undo_on_node(&mut shop.nodes[victim]).await;

    shop.close().await;
}

async fn node_that_runs_the_jobs_is(harm: Harm) {
    let case = Case::named(harm.name("node that runs the jobs")).await;
    let (database, redis) = (Database::fresh(Postgres).await, Redis::start().await);
    let mut shop = case.open(Plan { redis: Some(redis.url()), ..Plan::on(database.url()) }).await;
    let victim = shop.node_that_runs_the_jobs().await;

    harm.strike_node(&mut shop.nodes[victim]).await;
    let struck_ms = now_ms();
    shop.nodes[1 - victim].until_metric("runs_jobs", 1.0).await;
    eventually("the other node ends a hold", async || {
        shop.books()
            .await
            .orders
            .iter()
            .any(|order| order.created_ms > struck_ms && order.status == OrderStatus::Expired)
    })
    .await;
    redis.call(&["FLUSHALL"]).await;
    until_gate_is_built(&[&redis]).await;
    harm.undo_on_node(&mut shop.nodes[victim]).await;

    shop.close().await;
}

async fn node_freezes_with_the_lock(kind: SqlKind) {
    let case = Case::named(format!("node frozen with the lock on {}", name_of(kind))).await;
    let database = Database::fresh(kind).await;
    let proxy = Proxy::to(database.server.port()).await;
    let ledger_of_first_node = Some(proxy.reroute(&plain_url(&database)));
    let shop = case.open(Plan { ledger_of_first_node, ..Plan::on(database.url()) }).await;

    // An order's metadata goes to the ledger only between the lock and the commit.
    let write = proxy.catch(&[LABEL_FIELD]).await;
    shop.nodes[0].freeze().await;
    drop(write);
    shop.until_sold(A_FEW).await;
    shop.nodes[0].thaw();

    let has_failed = async || shop.nodes[0].process().log().contains("cannot write to the ledger");
    eventually("the node finds its transaction gone", has_failed).await;
    shop.close().await;
}
