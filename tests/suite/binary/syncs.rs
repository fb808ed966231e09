//! The system calls show that a yes waits for the disk.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::process::{BINARY, Folder, KNOWN_SECRETS, SERVE, Server};
use crate::harness::eventually;

const ORDERS: usize = 100;

/// For each 201 in a trace, how many syncs of the ledger's log finished since the 201 before.
fn syncs_before_each_yes(trace: &str) -> Vec<usize> {
    let (mut counts, mut syncs, mut is_of_log) = (Vec::new(), 0, false);
    for line in trace.lines() {
        // Another thread's call splits a line in two, and only the first half names the file.
        if line.contains("sync(") {
            is_of_log = line.contains("ledger.sqlite-wal>");
        }
        if line.contains("HTTP/1.1 201") {
            counts.push(std::mem::take(&mut syncs));
        } else if (line.contains("sync(") || line.contains("sync resumed>")) && line.ends_with("= 0") {
            syncs += usize::from(is_of_log);
        }
    }
    counts
}

#[tokio::test]
async fn each_of_100_orders_in_a_row_is_synced_to_disk_before_its_answer() {
    let folder = Folder::new();
    let mut strace = folder.program("strace");
    // With -D the server is the child and strace a grandchild, so ending the child ends both.
    strace.args(["-D", "-f", "-y", "-o", "trace", "-e", "trace=fsync,fdatasync,write,writev,sendto,sendmsg"]);
    let server = Server::start(strace.arg(BINARY).args(SERVE).envs(KNOWN_SECRETS)).await;
    server.open_sale(ORDERS, json!({})).await;

    for buy in server.crowd(ORDERS) {
        buy.await.created();
    }

    server.stop(Signal::TERM).await.succeeded();
    let read = || syncs_before_each_yes(&fs::read_to_string(folder.join("trace")).unwrap());
    eventually("the trace has the sale and every order", async || read().len() == 1 + ORDERS).await;
    assert!(read().iter().all(|syncs| *syncs >= 1), "{:?}", read());
}
