//! The embedded ledger's disk fills up.

use std::fs;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};

use crate::faults::{
    crowd::GONE,
    history::{Asked, Exchange, Purchase, Told},
    shop::{A_FEW, Case, Plan},
};

/// Not a whole number of pages, so the write that meets the limit is torn.
const ROOM_BYTES: u64 = 50_000;

/// A limit on the size of its files fills the disk for one process, and needs no privilege.
#[tokio::test]
async fn a_full_disk_loses_nothing_and_selling_resumes_when_there_is_room() {
    let case = Case::named("disk full").await;
    let mut shop = case.open(Plan::default()).await;
    let (node, roomy) = (&shop.nodes[0], getrlimit(Resource::Fsize));
    let (pid, log) = (Some(node.process().pid()), node.folder.ledger_path().with_extension("sqlite-wal"));

    let tight = Rlimit { current: Some(fs::metadata(log).unwrap().len() + ROOM_BYTES), ..roomy };
    prlimit(pid, Resource::Fsize, tight).unwrap();
    let is_turned_away = |one: &&Exchange| one.told.is_refusal("busy") || one.told == Told::OutcomeUnknown;
    shop.until("buyers are turned away", |recent| recent.iter().filter(is_turned_away).count() >= A_FEW).await;
    node.site.get("/readyz").await.ok();
    node.site.view().await.ok();
    let told = shop.client.ask(0, Asked::Buy(Purchase::unkeyed("late", GONE, 1)), "late").await;
    assert!(told.is_refusal("sold_out"), "{told:?}");
    prlimit(pid, Resource::Fsize, roomy).unwrap();
    shop.note_ledger_is_back();
    shop.until_sold(A_FEW).await;

    // What is checked must be what a new process recovers from the log that was torn.
    shop.nodes[0].stop(Signal::KILL).await;
    shop.nodes[0].start().await;
    shop.close().await;
}
