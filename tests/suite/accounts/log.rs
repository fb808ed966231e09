//! The log of who changed what.

use std::sync::Arc;

use doorbuster::clock::SystemClock;
use doorbuster_ledger::{Access, SqliteConnection, sql::Sql};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    api::clock::ManualClock,
    harness::{ADMIN_KEY, Operator, SALE, Stack, at_once, id_of, terms},
};

crate::on_every_ledger!(changes_are_logged_with_their_key_and_answer_and_read_in_pages);

async fn entries(operator: &Operator, path: &str) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = operator.get(&format!("{path}?limit=7&cursor={after}")).await.ok();
        all.extend(page["data"].as_array().unwrap().iter().cloned());
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    all
}

async fn changes_are_logged_with_their_key_and_answer_and_read_in_pages(stack: &Stack) {
    let node = stack.start().await;
    let till = node.operator().issue_key("till", "payments").await;
    node.open_sale(30, json!({"name": "秒杀"})).await;
    let report = json!({"reference": "r", "amount": 500, "currency": "USD"});
    let orders = at_once(node.crowd(30)).await;
    let paths: Vec<_> =
        orders.iter().map(|order| format!("/v1/admin/orders/{}/payments", id_of(&order.json))).collect();

    at_once(paths.iter().map(|path| node.call(Method::POST, path).bearer(&till).body(&report))).await;
    node.call(Method::POST, &format!("/v1/admin/sales/{SALE}/end")).bearer(&till).await.refused("forbidden");

    let node = stack.restart(node).await;
    let operator = node.operator();
    let (of_till, of_admin) =
        (entries(&operator, "/v1/admin/keys/till/log").await, entries(&operator, "/v1/admin/keys/admin/log").await);
    for path in paths {
        let entry = of_till.iter().find(|entry| entry["path"] == path && entry["status"] == 200).unwrap();
        let expected = json!({
            "at": entry["at"], "key": "till", "address": "127.0.0.1", "method": "POST", "path": path, "body": report,
            "status": 200,
        });
        assert_eq!(*entry, expected);
    }
    assert!(of_till.iter().any(|entry| entry["status"] == 403));
    assert!(of_admin.iter().any(|entry| entry["body"]["name"] == "秒杀" && entry["status"] == 201), "{of_admin:?}");
    let all = entries(&operator, "/v1/admin/log").await;
    assert_eq!(all.len(), of_till.len() + of_admin.len());
    assert!(all.is_sorted_by(|newer, older| newer["at"].as_str() >= older["at"].as_str()));
}

#[tokio::test]
async fn no_change_is_made_while_its_entry_cannot_be_written() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    operator.get("/v1/admin/log").await.ok();
    let mut file = SqliteConnection::open(&stack.ledger_path(), Access::ReadWrite, Arc::new(SystemClock)).unwrap();
    file.command("DROP TABLE operator_log").await.unwrap();

    operator.restock(1).once().await.unwrap().refused("busy");

    assert_eq!(operator.counts().await, [5, 0, 0]);
}

#[tokio::test]
async fn secrets_and_large_or_invalid_bodies_stay_out() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.operator();
    let key = operator.issue_key("ann", "full").await;
    let items: Vec<_> = (0..900).map(|sku| json!({"sku": format!("sku-{sku}"), "price": 1, "stock": 1})).collect();

    operator.post(&format!("/v1/admin/keys/{key}/revoke?token=hunter2")).await.refused("not_found");
    operator.post("/v1/admin/keys").body(json!({"pw": "hunter2"})).await.refused("invalid");
    operator.create(&terms(1, json!({"items": items}))).await.created();
    operator.steer("pause").body(json!({"password": "hunter2"})).await.ok();

    let log = operator.get("/v1/admin/log").await;
    assert_eq!(log.json["data"].as_array().unwrap().len(), 5);
    assert!([&key, "hunter2", "sku-", ADMIN_KEY].iter().all(|secret| !log.text.contains(secret)), "{}", log.text);
}

#[tokio::test]
async fn a_body_of_unknown_length_reaches_its_route_whole() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;

    for (name, padding, copy) in
        [("short", 1, json!({"name": "short", "scope": "full"})), ("long", 50_000, json!(null))]
    {
        let chunks = [&format!("{{\"name\": \"{name}\","), &" ".repeat(padding), "\"scope\": \"full\"}", ""];
        let request = format!(
            "POST /v1/admin/keys HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {ADMIN_KEY}\r\nconnection: close\r\n\
             transfer-encoding: chunked\r\n\r\n{}",
            chunks.map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len())).concat()
        );
        let (mut socket, mut answer) = (TcpStream::connect(node.address).await.unwrap(), String::new());
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut answer).await.unwrap();

        assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
        let log = entries(&node.operator(), "/v1/admin/log").await;
        assert!(log.iter().any(|entry| entry["body"] == copy), "{log:?}");
    }
}

#[tokio::test]
async fn a_read_only_keys_refused_changes_are_logged_with_no_body_and_up_to_a_daily_limit() {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at("2030-06-01T12:00:00Z")));
    let node = stack.node().clock(clock.clone()).start().await;
    let key = node.operator().issue_key("viewer", "read_only").await;
    let change = node.call(Method::POST, "/v1/admin/sales").bearer(&key).body(terms(1, json!({})));

    for answer in at_once(std::iter::repeat_n(change.clone(), 210)).await {
        answer.refused("forbidden");
    }
    clock.set("2030-06-02T12:00:00Z");
    change.await.refused("forbidden");

    let log = entries(&node.operator(), "/v1/admin/keys/viewer/log").await;
    assert_eq!(log.len(), 201);
    assert!(log.iter().all(|entry| entry["status"] == 403 && entry["body"].is_null()), "{log:?}");
}
