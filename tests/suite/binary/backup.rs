//! `backup` copies a live ledger as of one instant, and `restore` brings it back.

use std::{cell::Cell, fs, os::unix::fs::PermissionsExt, sync::Arc};

use doorbuster::clock::SystemClock;
use doorbuster_ledger::{Access, SqliteConnection, sql::Sql};
use rustix::process::Signal;
use serde_json::json;

use super::process::{Folder, KNOWN_SECRETS, Process, SERVE};
use crate::harness::{assert_sound, eventually, rush};

#[tokio::test]
async fn a_backup_taken_mid_rush_restores_to_a_ledger_that_replays_keys_and_sells_the_rest() {
    const STOCK: usize = 100_000;
    let (live, new) = (Folder::new(), Folder::new());
    let server = live.serve().await;
    let operator = server.open_sale(STOCK, json!({})).await;
    let early = rush(server.crowd(50).map(|buy| buy.key("k"))).await.won;
    let (file, is_done) = (new.join("sale-day.sqlite"), Cell::new(false));
    let file = file.to_str().unwrap();

    let backup = async {
        eventually("the rush is on", async || operator.counts().await[1] > 200).await;
        assert!(live.run(&["backup", file]).await.succeeded().contains("The books balance."));
        is_done.set(true);
    };
    let (tally, ()) = tokio::join!(rush(server.crowd(STOCK).skip(50).take_while(|_| !is_done.get())), backup);
    assert!(tally.refused.is_empty(), "{:?}", tally.refused);
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    new.run(&["restore", file]).await.succeeded();

    let restored = new.serve().await;
    assert_sound(&new.ledger().await, &early).await;
    let [available, held, _] = restored.operator().counts().await;
    assert!((201..=50 + tally.won.len() as i64).contains(&held), "{held} are held");
    let mut replayed = rush(restored.crowd(50).map(|buy| buy.key("k"))).await.won;
    replayed.retain(|id| early.contains(id));
    assert_eq!(replayed.len(), 50);
    restored.buyer("latecomer").buy().await.created();
    assert_eq!(restored.operator().counts().await, [available - 1, held + 1, 0]);
}

#[tokio::test]
async fn neither_command_overwrites_anything_or_takes_what_is_no_backup() {
    let (folder, new) = (Folder::new(), Folder::new());
    folder.run(&["backup", "copy"]).await.failed_saying("there is no ledger");
    let server = folder.serve().await;
    server.open_sale(5, json!({})).await;
    folder.run(&["backup", "copy"]).await.succeeded();

    folder.run(&["backup", "copy"]).await.failed_saying("a backup overwrites nothing");
    folder.run(&["backup", "other", "--ledger", "postgres://db/shop"]).await.failed_saying("a server ledger");
    folder.run(&["restore", "copy"]).await.failed_saying("another Doorbuster is using");
    new.run(&["restore", folder.ledger_path().to_str().unwrap()]).await.failed_saying("is a live ledger");
    server.stop(Signal::TERM).await.succeeded();
    folder.run(&["restore", "copy"]).await.failed_saying("restore into a new data folder");
    for (text, reason) in [("", "holds no sales"), (&"notes\n".repeat(100), "is not a usable backup")] {
        new.write("junk", text);
        new.run(&["restore", "junk"]).await.failed_saying(reason);
    }
    assert!(!new.ledger_path().exists());
}

#[tokio::test]
async fn a_backup_from_a_newer_release_is_neither_restored_nor_served_nor_touched() {
    let (folder, new) = (Folder::new(), Folder::new());
    folder.serve().await.open_sale(5, json!({})).await;
    let copy = new.join("ledger.sqlite");
    folder.run(&["backup", copy.to_str().unwrap()]).await.succeeded();
    let mut connection = SqliteConnection::open(&copy, Access::ReadWrite, Arc::new(SystemClock)).unwrap();
    connection.command("INSERT INTO ledger_format VALUES (9999)").await.unwrap();
    drop(connection);
    let before = fs::read(&copy).unwrap();

    new.run(&["restore", "ledger.sqlite"]).await.failed_saying("from a newer Doorbuster");
    let mut serve = new.command(&SERVE);
    serve.args(["--data-dir", "."]).envs(KNOWN_SECRETS);
    Process::spawn(&mut serve).finish().await.failed_saying("from a newer Doorbuster");

    assert!(fs::read(&copy).unwrap() == before, "the file changed");
}

#[tokio::test]
async fn a_backup_from_before_the_first_sale_is_restored() {
    let (folder, new) = (Folder::new(), Folder::new());
    let server = folder.serve().await;
    let entries = json!({"entries": [{"buyer": "ann"}]});
    server.operator().post("/v1/admin/lists/vip/entries").body(entries).await.ok();
    folder.run(&["backup", "copy"]).await.succeeded();

    new.run(&["restore", folder.join("copy").to_str().unwrap()]).await.succeeded();

    let restored = new.serve().await;
    assert_eq!(restored.operator().get("/v1/admin/lists").await.ok()["data"], json!([{"name": "vip", "entries": 1}]));
}
