//! `audit --ledger`.

use serde_json::json;

use super::deployment::Deployment;
use crate::{
    binary::process::Folder,
    harness::rush,
    servers::{Database, SqlKind},
};

on_both_databases!(
    audit_exits_0_on_sound_books_and_1_naming_the_difference_on_others,
    audit_fails_on_an_empty_database_and_creates_nothing,
);

async fn audit_exits_0_on_sound_books_and_1_naming_the_difference_on_others(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let deployment = Deployment::on(&database);
    let node = deployment.start().await;
    node.open_sale(5, json!({})).await;
    rush(node.crowd(3)).await;
    let audit = async || deployment.folder.run(&["audit", "--ledger", &database.url()]).await;

    let report = audit().await.succeeded();
    assert!(report.contains("sale drop: 3 orders, 3 units held, 0 sold") && report.contains("The books balance."));

    database.sql("UPDATE items SET held = 2").await;
    let finished = audit().await;
    assert_eq!(finished.status.code(), Some(1));
    assert!(finished.stdout.contains("sale drop: item phone: held is 2, but its orders come to 3"), "{finished:?}");
}

async fn audit_fails_on_an_empty_database_and_creates_nothing(kind: SqlKind) {
    let database = Database::fresh(kind).await;

    Folder::new().run(&["audit", "--ledger", &database.url()]).await.failed_saying("holds no Doorbuster ledger");

    assert_eq!(database.tables().await, "");
}
