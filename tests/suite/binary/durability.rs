//! A yes survives whatever then happens to the process or its disk.

use std::{cell::Cell, collections::BTreeSet, fs};

use futures_util::{StreamExt, stream};
use rustix::process::Signal;
use serde_json::json;

use super::process::Folder;
use crate::harness::{REQUESTS_AT_ONCE, Socket, assert_sound, eventually, id_of, rush};

#[tokio::test]
async fn after_kill_9_mid_rush_every_acknowledged_order_is_there_and_the_rest_sells() {
    const STOCK: usize = 600;
    const CROWD: usize = 900;
    let folder = Folder::new();
    let server = folder.serve().await;
    server.open_sale(STOCK, json!({})).await;

    let (mut told, is_killed) = (Vec::new(), Cell::new(false));
    let crowd = server.crowd(CROWD).take_while(|_| !is_killed.get());
    let mut answers = stream::iter(crowd).map(async |buy| buy.key("k").once().await).buffer_unordered(REQUESTS_AT_ONCE);
    while let Some(answer) = answers.next().await {
        match answer {
            Ok(answer) => told.push(id_of(&answer.created())),
            Err(error) => assert!(is_killed.get(), "{error}"),
        }
        if told.len() == STOCK / 3 && !is_killed.replace(true) {
            server.process.signal(Signal::KILL);
        }
    }
    drop(answers);
    assert_eq!(server.process.finish().await.status.code(), None);
    folder.run(&["audit"]).await.succeeded();

    let server = folder.serve().await;
    assert_sound(&folder.ledger().await, &told).await;
    assert!(server.operator().counts().await[0] > 0, "the kill came after the rush");
    let again = rush(server.crowd(CROWD).map(|buy| buy.key("k"))).await;

    again.assert(STOCK, "sold_out");
    assert!(BTreeSet::from_iter(&again.won).is_superset(&told.iter().collect()));
    assert_sound(&folder.ledger().await, &again.won).await;
}

#[tokio::test]
async fn sigterm_answers_the_requests_in_hand_and_exits_0() {
    let folder = Folder::new();
    let server = folder.serve().await;
    server.open_sale(5, json!({})).await;
    let (mut in_hand, idle) = (Socket::purchase_in_hand(&server, "alice").await, Socket::to(&server).await);

    server.process.signal(Signal::TERM);
    eventually("it begins to stop", async || server.process.log().contains("stopping")).await;
    assert_eq!(idle.until_closed().await, "");
    in_hand.send("{}").await;

    let answer = in_hand.until_closed().await;
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    server.process.finish().await.succeeded();

    // A copy of the one file, taken after a clean stop, must be a whole backup.
    let backup = Folder::new();
    fs::create_dir(backup.ledger_path().parent().unwrap()).unwrap();
    fs::copy(folder.ledger_path(), backup.ledger_path()).unwrap();
    assert_eq!(backup.serve().await.operator().counts().await, [4, 1, 0]);
}

/// A limit on the size of its files fills the disk for one process, and needs no privilege.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_answers_503_loses_nothing_and_sells_again_when_there_is_room() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
    const STOCK: usize = 200;
    let folder = Folder::new();
    let server = folder.serve().await;
    let operator = server.open_sale(STOCK, json!({})).await;
    let roomy = getrlimit(Resource::Fsize);
    let log_bytes = fs::metadata(folder.ledger_path().with_extension("sqlite-wal")).unwrap().len();
    let tight = Rlimit { current: Some(log_bytes + (256 << 10)), ..roomy };
    prlimit(Some(server.process.pid()), Resource::Fsize, tight).unwrap();

    let (mut told, mut turned_away) = (Vec::new(), 0);
    for buy in server.crowd(STOCK / 2) {
        let answer = buy.key("k").once().await.unwrap();
        if answer.status == 503 {
            assert!(["busy", "outcome_unknown"].contains(&answer.code()) && !answer.header("retry-after").is_empty());
            turned_away += 1;
        } else {
            told.push(id_of(&answer.created()));
        }
    }
    assert!(!told.is_empty() && turned_away > 0, "{} won and {turned_away} did not", told.len());
    assert_eq!(operator.counts().await[1], told.len() as i64);
    assert!(server.process.log().contains("cannot write to the ledger"));

    prlimit(Some(server.process.pid()), Resource::Fsize, roomy).unwrap();
    let again = rush(server.crowd(STOCK + 50).map(|buy| buy.key("k"))).await;

    again.assert(STOCK, "sold_out");
    server.stop(Signal::KILL).await;
    assert_sound(&folder.ledger().await, &[told, again.won].concat()).await;
}
