//! Nodes lease their ids and the jobs, agree on their secrets, and keep to their roles.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use super::deployment::{Deployment, assert_sells, attempt, metric};
use crate::{
    binary::process::{DATA_DIR, Server},
    harness::{SALE, TOKEN_SECRET, eventually, id_of, moment},
    servers::{Database, SqlKind},
};

on_both_databases!(
    each_node_puts_an_id_of_its_own_in_its_orders,
    one_node_runs_the_jobs_and_another_expires_holds_after_it_is_killed,
    a_node_that_wakes_from_a_freeze_gives_up_the_jobs,
    a_node_with_another_secret_refuses_to_start_until_the_others_have_stopped,
    a_node_with_another_secret_cannot_shut_out_one_that_was_cut_off,
    nodes_that_honour_each_others_token_secrets_run_together,
    a_node_with_no_secret_refuses_to_start_and_makes_none_up,
    an_api_node_leaves_the_jobs_to_a_worker,
    a_worker_serves_only_health_and_metrics,
);

/// Its place among the nodes. Two may overlap for a moment when the lease moves.
async fn only_runner_of_jobs(nodes: &[Server]) -> usize {
    let mut runs = Vec::new();
    eventually("exactly one node runs the jobs", async || {
        runs = join_all(nodes.iter().map(|node| metric(node, "runs_jobs"))).await;
        runs.iter().sum::<f64>() == 1.0
    })
    .await;
    runs.iter().position(|runs| *runs == 1.0).unwrap()
}

async fn each_node_puts_an_id_of_its_own_in_its_orders(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let mut nodes = join_all((0..3).map(|_| deployment.start())).await;
    nodes[0].open_sale(9, json!({"per_buyer_limit": null})).await;
    let id_of_node = async |node: &Server| id_of(&node.buyer("alice").buy().await.created()).0 >> 12 & 1023;

    let mut ids: BTreeSet<_> = join_all(nodes.iter().map(&id_of_node)).await.into_iter().collect();
    // A node that is silent may only be cut off, so its id is not handed on.
    nodes.remove(0).stop(Signal::KILL).await;
    ids.insert(id_of_node(&deployment.start().await).await);

    assert_eq!(ids, BTreeSet::from([1, 2, 3, 4]));
}

async fn one_node_runs_the_jobs_and_another_expires_holds_after_it_is_killed(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let mut nodes = join_all((0..3).map(|_| deployment.start())).await;

    nodes.remove(only_runner_of_jobs(&nodes).await).stop(Signal::KILL).await;

    let operator = nodes[0].open_sale(1, json!({})).await;
    operator.expired_order(&nodes[0].buyer("alice")).await;
    nodes[1].buyer("bob").buy().until_won().await;
    only_runner_of_jobs(&nodes).await;
}

async fn a_node_that_wakes_from_a_freeze_gives_up_the_jobs(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let mut nodes = join_all((0..2).map(|_| deployment.start())).await;
    let sleeper = nodes.remove(only_runner_of_jobs(&nodes).await);

    sleeper.process.signal(Signal::STOP);
    only_runner_of_jobs(&nodes).await;
    sleeper.process.signal(Signal::CONT);

    nodes.push(sleeper);
    only_runner_of_jobs(&nodes).await;
}

async fn a_node_with_another_secret_refuses_to_start_until_the_others_have_stopped(kind: SqlKind) {
    const OTHER: &str = "another-secret-that-is-long-enough-0123456789";
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let first = deployment.start().await;

    for (variable, setting) in [("DOORBUSTER_TOKEN_SECRET", "token_secret"), ("DOORBUSTER_ADMIN_KEY", "admin_key")] {
        let finished = attempt(deployment.serve().env(variable, OTHER)).await;
        finished.failed_saying(&format!("this node's {setting} differs from that of a node already on this ledger"));
        assert!(!finished.stderr.contains(OTHER));
    }

    first.stop(Signal::TERM).await.succeeded();
    let second = Server::start(deployment.serve().env("DOORBUSTER_ADMIN_KEY", OTHER)).await;
    second.get("/v1/admin/sales").bearer(OTHER).await.ok();
}

async fn a_node_with_another_secret_cannot_shut_out_one_that_was_cut_off(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let first = deployment.start().await;
    first.process.signal(Signal::STOP);
    database.sql("UPDATE nodes SET seen_at = seen_at - 60000").await;

    let mut serve = deployment.serve();
    let newcomer = attempt(serve.env("DOORBUSTER_ADMIN_KEY", "another-key-0123456789"));
    let thaw = async {
        // Long enough for the newcomer to have got in, if it did not wait.
        tokio::time::sleep(Duration::from_secs(2)).await;
        first.process.signal(Signal::CONT);
    };

    tokio::join!(newcomer, thaw).0.failed_saying("admin_key differs");
    assert_sells(&first).await;
}

async fn nodes_that_honour_each_others_token_secrets_run_together(kind: SqlKind) {
    const NEXT: &str = "the-next-secret-0123456789abcdefghij";
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let swapped = [("DOORBUSTER_TOKEN_SECRET", NEXT), ("DOORBUSTER_OTHER_TOKEN_SECRET", TOKEN_SECRET)];
    let unprepared = deployment.start().await;
    let _prepared = Server::start(deployment.serve().env("DOORBUSTER_OTHER_TOKEN_SECRET", NEXT)).await;

    attempt(deployment.serve().envs(swapped)).await.failed_saying("token_secret differs");
    unprepared.stop(Signal::TERM).await.succeeded();

    assert_sells(&*Server::start(deployment.serve().envs(swapped)).await).await;
}

async fn a_node_with_no_secret_refuses_to_start_and_makes_none_up(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);

    for variable in ["DOORBUSTER_TOKEN_SECRET", "DOORBUSTER_ADMIN_KEY"] {
        let finished = attempt(deployment.serve().env_remove(variable)).await;
        finished.failed_saying(&format!("must share their secrets, so none is generated: set {variable}"));
    }

    assert!(!deployment.folder.join(DATA_DIR).exists());
}

async fn an_api_node_leaves_the_jobs_to_a_worker(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let api = deployment.start_as("api").await;
    let operator = api.open_sale(1, json!({"hold_seconds": 1})).await;
    let order = api.buyer("alice").buy().await.created();

    let long_overdue = moment(&order["expires_at"]) + Duration::from_secs(1);
    eventually("the hold is long overdue", async || api.now().await > long_overdue).await;
    assert_eq!(database.sql("SELECT status FROM orders").await, "held");
    assert_eq!(metric(&api, "runs_jobs").await, 0.0);

    let worker = deployment.start_as("worker").await;
    operator.until_expired(&order).await;
    assert_eq!(only_runner_of_jobs(&[api, worker]).await, 1);
}

async fn a_worker_serves_only_health_and_metrics(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let (api, worker) = tokio::join!(deployment.start_as("api"), deployment.start_as("worker"));
    let operator = api.open_sale(1, json!({})).await;

    for path in ["/healthz", "/readyz", "/metrics"] {
        worker.operator().get(path).await.ok();
    }
    worker.get("/metrics").await.refused("unauthorized");
    for call in [
        worker.buyer("alice").buy(),
        worker.buyer("alice").get("/v1/orders"),
        worker.view(),
        worker.operator().get(&format!("/v1/admin/sales/{SALE}")),
        worker.operator().restock(1),
    ] {
        call.await.refused("not_found");
    }
    assert_eq!(operator.counts().await, [1, 0, 0]);
}

#[tokio::test]
async fn a_role_needs_a_server_ledger() {
    for role in ["api", "worker"] {
        attempt(&mut Deployment::new().with("role", role).serve()).await.failed_saying("need --ledger");
    }
}
