//! More connections than is comfortable, and more than is possible.

use rustix::process::{Resource, Rlimit, Signal, prlimit};
use serde_json::json;

use super::process::Folder;
use crate::harness::{Socket, eventually};

const LAST_REQUEST: &str = "GET /healthz HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n";

#[cfg(feature = "system-tests")]
#[tokio::test]
async fn ten_thousand_open_connections_are_held_while_others_buy() {
    use super::process::{KNOWN_SECRETS, SERVE, Server};
    const CONNECTIONS: usize = 10_000;
    let files_max = rlimit::increase_nofile_limit(u64::MAX).unwrap();
    assert!(files_max >= 12_000, "this test needs a hard limit of 12,000 open files, not {files_max}");
    let folder = Folder::new();
    let server = Server::start(folder.command(&SERVE).arg("--idle-timeout-seconds=600").envs(KNOWN_SECRETS)).await;
    let operator = server.open_sale(1, json!({})).await;

    let mut sockets = Vec::new();
    for _ in 0..CONNECTIONS {
        sockets.push(Socket::to(&server).await);
    }
    eventually("all are accepted", async || {
        let page = operator.get("/metrics").await.text;
        let open = page.lines().find_map(|line| line.strip_prefix("doorbuster_http_connections ")).unwrap();
        open.parse::<usize>().unwrap() > CONNECTIONS
    })
    .await;
    server.buyer("alice").buy().await.created();

    for mut socket in sockets {
        socket.send(LAST_REQUEST).await;
        assert!(socket.until_closed().await.starts_with("HTTP/1.1 200"));
    }
}

#[tokio::test]
async fn out_of_file_descriptors_it_serves_those_it_has_and_then_the_rest() {
    let folder = Folder::new();
    let server = folder.serve().await;
    server.open_sale(1, json!({})).await;
    let mut in_hand = Socket::purchase_in_hand(&server, "alice").await;
    prlimit(Some(server.process.pid()), Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).unwrap();

    let mut sockets = Vec::new();
    for _ in 0..100 {
        sockets.push(Socket::to(&server).await);
    }
    eventually("it runs out", async || server.process.log().contains("cannot accept a connection")).await;
    in_hand.send("{}").await;
    eventually("the purchase is decided", async || folder.ledger().await.last_order_id().await.unwrap().is_some())
        .await;

    for mut socket in sockets {
        socket.send(LAST_REQUEST).await;
        assert!(socket.until_closed().await.starts_with("HTTP/1.1 200"));
    }
    server.stop(Signal::TERM).await.succeeded();
    assert!(in_hand.until_closed().await.starts_with("HTTP/1.1 201"));
}
