//! The servers are well, and the network between them and the nodes is not.

use super::{ledger::assert_nodes_serve_from_memory, name_of};
use crate::{
    faults::{
        client::LABEL_FIELD,
        history::{Asked, Exchange, Told},
        shop::{A_FEW, Case, Plan},
    },
    harness::eventually,
    servers::{
        Database, Loss, Proxy, RabbitMq, Redis,
        SqlKind::{self, MySql, Postgres},
    },
};

type Filter = fn(&Exchange) -> bool;

#[tokio::test]
async fn selling_resumes_after_the_links_to_postgres_are_cut() {
    links_to_the_ledger_are("cut", Proxy::cut, Postgres).await;
}

#[tokio::test]
async fn selling_resumes_after_the_links_to_mariadb_are_cut() {
    links_to_the_ledger_are("cut", Proxy::cut, MySql).await;
}

#[tokio::test]
async fn selling_resumes_after_the_links_to_postgres_are_black_holed() {
    links_to_the_ledger_are("black-holed", Proxy::black_hole, Postgres).await;
}

#[tokio::test]
async fn selling_resumes_after_the_links_to_mariadb_are_black_holed() {
    links_to_the_ledger_are("black-holed", Proxy::black_hole, MySql).await;
}

#[tokio::test]
async fn selling_goes_on_while_the_links_to_redis_and_rabbitmq_are_cut() {
    links_to_redis_and_rabbitmq_are("cut", Proxy::cut).await;
}

#[tokio::test]
async fn selling_goes_on_while_the_links_to_redis_and_rabbitmq_are_black_holed() {
    links_to_redis_and_rabbitmq_are("black-holed", Proxy::black_hole).await;
}

/// As when a firewall forgets its connections: publishers get new ones at once, and must not queue for deaf workers.
#[tokio::test]
async fn selling_goes_on_when_old_links_to_redis_and_rabbitmq_fall_silent_and_new_ones_work() {
    let case = Case::named("old links to Redis and RabbitMQ silent").await;
    let database = Database::fresh(Postgres).await;
    let (proxies, plan) = through_proxies(&database).await;
    let shop = case.open(plan).await;

    proxies.iter().for_each(Proxy::silence_open_links);
    for worker in &shop.nodes[2..] {
        let has_asked = async || worker.process().log().contains("the broker is silent");
        eventually("the worker finds out without waiting for heartbeats", has_asked).await;
    }

    shop.close().await;
}

#[tokio::test]
async fn a_commit_that_postgres_never_confirms_is_not_told_as_a_refusal() {
    commits_go_unconfirmed(Postgres).await;
}

#[tokio::test]
async fn a_commit_that_mariadb_never_confirms_is_not_told_as_a_refusal() {
    commits_go_unconfirmed(MySql).await;
}

/// Without TLS, so that a proxy can read what passes.
pub(super) fn plain_url(database: &Database) -> String {
    database.url() + if database.server.kind == Postgres { "?sslmode=disable" } else { "?ssl-mode=disabled" }
}

async fn links_to_the_ledger_are(harmed: &str, harm: fn(&Proxy), kind: SqlKind) {
    let case = Case::named(format!("links to {} {harmed}", name_of(kind))).await;
    let database = Database::fresh(kind).await;
    let proxy = Proxy::to(database.server.port()).await;
    let mut shop = case.open(Plan::on(proxy.reroute(&plain_url(&database)))).await;

    // In mid-transaction, so that the server is left with the sale's lock.
    let write = proxy.catch(&[LABEL_FIELD]).await;
    harm(&proxy);
    drop(write);
    assert_nodes_serve_from_memory(&shop).await;
    proxy.mend();
    shop.note_ledger_is_back();

    shop.close().await;
}

async fn links_to_redis_and_rabbitmq_are(harmed: &str, harm: fn(&Proxy)) {
    let case = Case::named(format!("links to Redis and RabbitMQ {harmed}")).await;
    let database = Database::fresh(Postgres).await;
    let (proxies, plan) = through_proxies(&database).await;
    let shop = case.open(plan).await;

    proxies.iter().for_each(harm);
    shop.until_claims_go_straight_to_the_writer().await;
    proxies.iter().for_each(Proxy::mend);

    shop.close().await;
}

async fn through_proxies(database: &Database) -> ([Proxy; 2], Plan) {
    let (redis, broker) = (Redis::shared().await, RabbitMq::shared().await);
    let proxies = [Proxy::to(redis.port()).await, Proxy::to(broker.port()).await];
    let (redis, amqp) = (Some(proxies[0].reroute(&redis.url())), Some(proxies[1].reroute(&broker.url())));
    (proxies, Plan { redis, amqp, ..Plan::on(database.url()) })
}

async fn commits_go_unconfirmed(kind: SqlKind) {
    let case = Case::named(format!("COMMIT unconfirmed by {}", name_of(kind))).await;
    let database = Database::fresh(kind).await;
    let proxy = Proxy::to(database.server.port()).await;
    let shop = case.open(Plan::on(proxy.reroute(&plain_url(&database)))).await;

    let is_keyed = |exchange: &Exchange| exchange.purchase().is_some_and(|purchase| purchase.key.is_some());
    let is_unkeyed = |exchange: &Exchange| exchange.purchase().is_some_and(|purchase| purchase.key.is_none());
    let is_payment = |exchange: &Exchange| matches!(exchange.asked, Asked::Pay(..));
    // A payment is known by its status, since its reference also goes to the operators' log, in another commit.
    let victims: [(_, Filter); 3] = [(LABEL_FIELD, is_keyed), (LABEL_FIELD, is_unkeyed), ("applied", is_payment)];
    for loss in [Loss::Reply, Loss::Request] {
        for (mark, is_victim) in victims {
            let start = shop.client.history().len();
            eventually("such a client is told that the outcome is unknown", async || {
                proxy.catch(&[mark, "COMMIT"]).await.lose(loss);
                shop.until_sold(A_FEW / 10).await;
                shop.client.history()[start..].iter().any(|one| is_victim(one) && one.told == Told::OutcomeUnknown)
            })
            .await;
        }
    }

    shop.close().await;
}
