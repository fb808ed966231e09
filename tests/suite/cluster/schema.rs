//! Nodes make the tables once, and never over someone else's.

use futures_util::future::join_all;
use rustix::process::Signal;

use super::deployment::{Deployment, assert_sells, attempt};
use crate::servers::{Database, SqlKind};

on_both_databases!(
    nodes_that_start_together_on_an_empty_database_migrate_it_once,
    a_database_with_someone_elses_orders_table_is_refused_and_left_as_it_is,
    tables_of_other_names_may_share_the_database,
    a_ledger_from_a_newer_release_is_refused,
);

const VERSIONS: &str = "SELECT version FROM ledger_format ORDER BY version";

async fn nodes_that_start_together_on_an_empty_database_migrate_it_once(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);

    let nodes = join_all((0..5).map(|_| deployment.start())).await;

    let versions: Vec<usize> = database.sql(VERSIONS).await.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(versions, Vec::from_iter(1..=versions.len()));
    assert_eq!(database.sql("SELECT COUNT(*) FROM ledger_identity").await, "1");
    assert_sells(&nodes[0]).await;
    for node in &nodes {
        assert_eq!(node.operator().counts().await, [0, 1, 0]);
    }
}

async fn a_database_with_someone_elses_orders_table_is_refused_and_left_as_it_is(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    database.sql("CREATE TABLE orders (total INT); INSERT INTO orders VALUES (42)").await;

    // A first try that left a table of its own behind would make the second think the database was a ledger.
    for _ in 0..2 {
        attempt(&mut Deployment::on(&database).serve()).await.failed_saying("a table named orders that is not");
    }

    assert_eq!(database.tables().await, "orders");
    assert_eq!(database.sql("SELECT * FROM orders").await, "42");
}

async fn tables_of_other_names_may_share_the_database(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    database.sql("CREATE TABLE invoices (total INT); INSERT INTO invoices VALUES (42)").await;

    assert_sells(&*Deployment::on(&database).start().await).await;

    assert_eq!(database.sql("SELECT * FROM invoices").await, "42");
}

async fn a_ledger_from_a_newer_release_is_refused(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    deployment.start().await.stop(Signal::TERM).await.succeeded();
    database.sql("INSERT INTO ledger_format VALUES (9999)").await;

    attempt(&mut deployment.serve()).await.failed_saying("format 9999, from a newer Doorbuster");
}

/// MySQL commits each change of schema at once. A missing privilege stops the migration at a known statement.
#[tokio::test]
async fn an_interrupted_mysql_migration_resumes() {
    let database = Database::fresh(SqlKind::MySql).await;
    let name = &database.name;
    database.sql(&format!("CREATE USER {name}; GRANT SELECT, INSERT, UPDATE, DELETE ON {name}.* TO {name}")).await;
    let deployment = Deployment::new().with("ledger", &database.url().replace("root@", &format!("{name}@")));

    for (granted, lacking, versions) in [("CREATE", "INDEX", ""), ("INDEX", "ALTER", "1")] {
        database.sql(&format!("GRANT {granted} ON {name}.* TO {name}")).await;
        attempt(&mut deployment.serve()).await.failed_saying(&format!("{lacking} command denied"));
        assert!(database.tables().await.contains("orders"));
        assert_eq!(database.sql(VERSIONS).await, versions);
    }
    database.sql(&format!("GRANT ALL ON {name}.* TO {name}")).await;

    assert_sells(&*deployment.start().await).await;
}

#[tokio::test]
async fn a_mysql_migration_that_was_done_but_not_recorded_is_harmless_to_repeat() {
    let database = Database::fresh(SqlKind::MySql).await;
    let deployment = Deployment::on(&database);
    let node = deployment.start().await;
    assert_sells(&node).await;
    node.stop(Signal::TERM).await.succeeded();
    let versions = database.sql(VERSIONS).await;
    database.sql("DELETE FROM ledger_format").await;

    let node = deployment.start().await;

    assert_eq!(database.sql(VERSIONS).await, versions);
    assert_eq!(node.operator().counts().await, [0, 1, 0]);
}
