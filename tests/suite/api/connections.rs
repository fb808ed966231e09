//! When the server closes a connection, and when it must not.

use serde_json::json;

use super::start;
use crate::harness::{ADMIN_KEY, Socket};

#[tokio::test]
async fn connections_that_complete_no_request_are_closed() {
    let (_stack, node, _) = start(&["--idle-timeout-seconds=1"]).await;
    let (silent, mut unfinished) = (Socket::to(&node).await, Socket::to(&node).await);
    unfinished.send("GET /healthz HTTP/1.1\r\nHost: sh").await;
    let mut kept_alive = Socket::to(&node).await;
    kept_alive.send("GET /healthz HTTP/1.1\r\nHost: shop\r\n\r\n").await;

    assert_eq!(silent.until_closed().await, "");
    assert_eq!(unfinished.until_closed().await, "");
    assert!(kept_alive.until_closed().await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_connection_that_waits_for_the_ledger_is_not_idle() {
    let (_stack, node, clock) = start(&["--idle-timeout-seconds=1"]).await;
    node.open_sale(1, json!({})).await;
    let stall = clock.stall_ledger().await;
    let mut waiting = Socket::purchase_in_hand(&node, "alice").await;
    waiting.send("{}").await;

    // Two idle times pass.
    for _ in 0..2 {
        Socket::to(&node).await.until_closed().await;
    }
    drop(stall);

    assert!(waiting.until_closed().await.starts_with("HTTP/1.1 201"));
}

#[tokio::test]
async fn oversized_headers_are_refused() {
    let (_stack, node, _) = start(&[]).await;

    let socket = Socket::posting(&node, "/v1/admin/sales", "key", &format!("Cookie: {}", "x".repeat(33 << 10))).await;

    assert!(socket.until_closed().await.starts_with("HTTP/1.1 431"));
}

/// Many clients do so, and would see a broken pipe if the server hung up on them.
#[tokio::test]
async fn a_client_that_sends_all_of_an_oversized_body_before_reading_gets_its_answer() {
    let (_stack, node, _) = start(&[]).await;
    // More than the sockets' buffers hold.
    let body = " ".repeat(16 << 20);
    let length = format!("Content-Length: {}", body.len());
    let mut socket = Socket::posting(&node, "/v1/admin/sales", ADMIN_KEY, &length).await;

    socket.send(&body).await;

    assert!(socket.until_closed().await.starts_with("HTTP/1.1 413"));
}
