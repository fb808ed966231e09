//! Three nodes sell exactly their stock to a crowd a hundred times its size.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::deployment::{Deployment, metric};
use crate::{
    binary::process::{KNOWN_SECRETS, Process, Server},
    harness::SALE,
    servers::{Database, RabbitMq, Redis, SqlKind},
};

const BUYERS: u64 = 100_000;
const UNITS: u64 = 1000;
const PATIENCE: Duration = Duration::from_secs(600);

on_both_databases!(
    three_nodes_sell_1000_units_to_100000_buyers,
    three_nodes_with_redis_and_rabbitmq_sell_1000_units_to_100000_buyers,
);

async fn three_nodes_sell_1000_units_to_100000_buyers(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    rehearse(&database, &Deployment::on(&database)).await;
}

async fn three_nodes_with_redis_and_rabbitmq_sell_1000_units_to_100000_buyers(kind: SqlKind) {
    let (database, redis, broker) = tokio::join!(Database::fresh(kind), Redis::shared(), RabbitMq::shared());
    let deployment = Deployment::on(&database).with("redis", &redis.url()).with("amqp", &broker.url());

    let nodes = rehearse(&database, &deployment).await;

    for counter in [r#"claims_total{outcome="queued"}"#, r#"permits_total{outcome="granted"}"#] {
        let counts = join_all(nodes.iter().map(|node| metric(node, counter))).await;
        assert!(counts.iter().sum::<f64>() > 0.0, "the crowd went around a server: no {counter}");
    }
}

async fn rehearse(database: &Database, deployment: &Deployment) -> Vec<Server> {
    let nodes = join_all((0..3).map(|_| deployment.start())).await;
    nodes[0].open_sale(UNITS, json!({})).await;
    let mut command = deployment.folder.command(&["rehearse", "--json", "--sale", SALE]);
    command.arg(format!("--buyers={BUYERS}")).args(nodes.iter().map(|node| format!("--url={}", node.url())));

    let finished = Process::spawn(command.envs(KNOWN_SECRETS)).finish_within(PATIENCE).await;

    let report: Value = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"));
    println!(
        "{} orders and {} failed requests in {} s",
        report["orders"], report["failed_requests"], report["seconds"]
    );
    for check in report["checks"].as_array().unwrap() {
        assert!(check["passed"] == true || check["name"] == "no_failed_requests", "{check}");
    }
    // A slow machine may be `busy`, which the rehearsal counts as a failure. Nothing else may fail.
    for answer in report["answers"].as_array().unwrap() {
        let is_fine = answer["status"].as_u64().is_some_and(|status| status < 500) || answer["code"] == "busy";
        assert!(is_fine, "{answer}");
    }
    assert_eq!(report["outcomes"], json!({"ordered": UNITS, "sold_out": BUYERS - UNITS}));
    let stored = database.sql("SELECT COUNT(*), COUNT(DISTINCT buyer), SUM(quantity) FROM orders").await;
    assert_eq!(stored, format!("{UNITS}\t{UNITS}\t{UNITS}"));
    for node in &nodes {
        assert!(metric(node, r#"claims_total{outcome="sold_out"}"#).await > 0.0, "a node saw none of the crowd");
    }
    nodes
}
