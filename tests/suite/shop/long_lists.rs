//! A list of any length is imported whole or not at all, wherever its node stops.

use std::sync::Arc;

use doorbuster_core::ListEntry;
use doorbuster_ledger::{Edition, FaultKind, Ledger};
use serde_json::json;

use crate::{
    api::clock::ManualClock,
    harness::{Operator, Stack, eventually},
    on_every_ledger,
};

on_every_ledger!(a_long_list_is_imported_whole, a_committed_import_is_finished_by_the_jobs_and_undoes_no_later_removal);

async fn stage(ledger: &Ledger, random: u32, buyers: impl IntoIterator<Item = String>) -> Edition {
    let entry = |buyer| serde_json::from_value::<ListEntry>(json!({"buyer": buyer})).unwrap();
    let edition = ledger.begin_edition(random).await.unwrap();
    ledger.stage_list_entries(edition, buyers.into_iter().map(entry).collect()).await.unwrap();
    edition
}

async fn size(operator: &Operator) -> u64 {
    operator.get("/v1/admin/lists").await.ok()["data"][0]["entries"].as_u64().unwrap_or(0)
}

async fn a_long_list_is_imported_whole(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let rows: String = (0..10_239).map(|number| format!("u{number},,\n")).collect();
    let file = format!("buyer,address,note\n{rows},192.0.2.0/24,机房\n");
    let import = |file: &str| operator.post("/v1/admin/lists/deny/import").body(file);

    import(&format!("{file},nowhere,\n")).await.refused("invalid");
    assert_eq!(size(&operator).await, 0);
    assert_eq!(import(&file).await.ok()["imported"], 10_240);

    assert_eq!(size(&operator).await, 10_240);
    assert_eq!(node.buyer("u9999").buy().await.status, 403);
    assert_eq!(operator.get("/v1/admin/lists/deny/entries").await.ok()["data"][0]["note"], "机房");
}

async fn a_committed_import_is_finished_by_the_jobs_and_undoes_no_later_removal(stack: &Stack) {
    let node = stack.start().await;
    let (ledger, operator) = (node.ledger(), node.operator());
    stage(&ledger, 0, ["uncommitted".to_owned()]).await;
    let edition = stage(&ledger, u32::MAX, (0..2000).map(|number| format!("u{number}"))).await;

    ledger.commit_list_import(edition, "deny".parse().unwrap()).await.unwrap();
    // It is the last to be moved.
    operator.post("/v1/admin/lists/deny/removals").body(json!({"entries": [{"buyer": "u999"}]})).await.ok();

    eventually("the jobs have moved it", async || size(&operator).await >= 1999).await;
    let node = stack.restart(node).await;
    assert_eq!(size(&node.operator()).await, 1999);
}

#[tokio::test]
async fn an_import_that_was_cut_short_is_never_committed_and_is_removed() {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at("2030-06-18T12:00:00Z")));
    let node = stack.node().clock(clock.clone()).start().await;
    let (ledger, operator) = (node.ledger(), node.operator());
    let edition = stage(&ledger, 0, ["ann".to_owned()]).await;

    clock.set("2030-06-18T14:00:00Z");

    assert_eq!(
        ledger.commit_list_import(edition, "deny".parse().unwrap()).await.unwrap_err().kind(),
        FaultKind::Locked
    );
    operator.post("/v1/admin/lists/deny/import").body("buyer\nbob\n").await.ok();
    assert_eq!(size(&operator).await, 1);
    let again = vec![serde_json::from_value(json!({"buyer": "ann"})).unwrap()];
    ledger.stage_list_entries(edition, again).await.expect("its key is free again");
}
