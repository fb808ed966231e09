//! `audit` exits 0 only if the books balance.

use std::{cell::Cell, collections::BTreeSet, sync::Arc};

use doorbuster::clock::SystemClock;
use doorbuster_ledger::{Access, SqliteConnection, sql::Sql};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::process::{DATA_DIR, Folder};
use crate::harness::{SALE, eventually, rush, terms};

#[tokio::test]
async fn audit_exits_0_on_sound_books_and_1_naming_the_difference_on_others() {
    let folder = Folder::new();
    let server = folder.serve().await;
    server.open_sale(5, json!({})).await.create(&terms(1, json!({"id": "other"}))).await.created();
    rush(server.crowd(3)).await;
    server.stop(Signal::TERM).await.succeeded();

    let report = folder.run(&["audit", "--data-dir", DATA_DIR]).await.succeeded();
    assert!(report.contains("sale drop: 3 orders, 3 units held, 0 sold") && report.contains("The books balance."));

    let mut connection =
        SqliteConnection::open(&folder.ledger_path(), Access::ReadWrite, Arc::new(SystemClock)).unwrap();
    connection.command("UPDATE items SET held = 2 WHERE sale_id = 'drop'").await.unwrap();
    drop(connection);
    for arguments in [&["audit"][..], &["audit", "--json"], &["audit", "--sale", SALE]] {
        let finished = folder.run(arguments).await;
        assert_eq!(finished.status.code(), Some(1));
        assert!(finished.stdout.contains("sale drop: item phone: held is 2, but its orders come to 3"), "{finished:?}");
    }
    folder.run(&["audit", "--sale", "other"]).await.succeeded();
    folder.run(&["audit", "--sale", "missing"]).await.failed_saying("there is no sale missing");
}

#[tokio::test]
async fn audit_balances_during_a_live_rush() {
    const CROWD_MAX: usize = 200_000;
    let folder = Folder::new();
    let server = folder.serve().await;
    server.open_sale(CROWD_MAX, json!({})).await;
    let (mut sizes_seen, is_done) = (BTreeSet::new(), Cell::new(false));

    let audits = async {
        eventually("five audits have seen the sale grow", async || {
            let report: Value = serde_json::from_str(&folder.run(&["audit", "--json"]).await.succeeded()).unwrap();
            sizes_seen.insert(report["sales"][0]["orders"].as_i64().unwrap());
            sizes_seen.len() > 5
        })
        .await;
        is_done.set(true);
    };
    let (tally, ()) = tokio::join!(rush(server.crowd(CROWD_MAX).take_while(|_| !is_done.get())), audits);

    assert!(tally.refused.is_empty(), "{:?}", tally.refused);
}

#[tokio::test]
async fn audit_fails_where_there_is_no_ledger_and_creates_none() {
    let folder = Folder::new();

    folder.run(&["audit"]).await.failed_saying("there is no ledger");
    assert!(!folder.join(DATA_DIR).exists());

    folder.write("ledger.sqlite", "");
    folder.run(&["audit", "--data-dir", "."]).await.failed_saying("holds no Doorbuster ledger");
}
