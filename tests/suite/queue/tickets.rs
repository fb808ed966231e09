//! The answer to a queued claim, and polls of its ticket.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::json;

use super::deployment::Deployment;
use crate::{
    harness::{ADMIN_KEY, REQUESTS_AT_ONCE, eventually, moment},
    servers::{RabbitMq, SqlKind, SqlServer},
};

#[tokio::test]
async fn claim_is_answered_202_with_a_location_that_stays_queued_without_a_worker() {
    let shop = Deployment::start(&[]).await;
    let (operator, alice) = (shop.api.open_sale(5, json!({})).await, shop.api.buyer("alice"));
    let answer = alice.buy().once().await.unwrap();
    assert_eq!((answer.status, &answer.json["status"]), (202, &json!("queued")), "{}", answer.text);
    assert_eq!(answer.json["location"], answer.header("location"));
    assert!(moment(&answer.json["deadline"]) > shop.api.now().await);

    for query in ["", "?wait=0", "?wait=1"] {
        let polled = alice.get(&format!("{}{query}", answer.header("location"))).once().await.unwrap();
        assert_eq!((polled.status, &polled.json), (202, &answer.json));
        assert_eq!((polled.header("retry-after"), polled.header("cache-control")), ("1", "no-store"));
    }
    assert_eq!(operator.counts().await, [5, 0, 0]);
}

#[tokio::test]
async fn ticket_polled_on_another_node_gives_the_order_as_it_is_now() {
    let shop = Deployment::start(&[]).await;
    let operator = shop.api.open_sale(5, json!({"per_buyer_limit": 2})).await;
    let wish = json!({"quantity": 2, "metadata": {"note": "生日"}});
    let ticket = shop.queue_with("alice", |purchase| purchase.body(&wish)).await;
    let other = shop.another_api().await;
    assert_eq!(ticket.poll(&other, "").await.status, 202);

    let _worker = shop.worker().await;
    eventually("a plain poll finds the order", async || ticket.poll(&other, "").await.status == 200).await;
    let order = ticket.poll(&other, "").await.ok();
    assert_eq!(order, other.buyer("alice").order(&order).await.ok());
    assert_eq!((&order["quantity"], &order["metadata"]), (&wish["quantity"], &wish["metadata"]));

    operator.pay(&order, "pay-1").await.ok();
    assert_eq!(ticket.poll(&other, "").await.ok()["status"], "paid");
}

#[tokio::test]
async fn one_long_poll_on_another_node_waits_for_the_order() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(5, json!({})).await;
    let (ticket, other) = (shop.queue("alice").await, shop.another_api().await);
    let (answer, _worker) = tokio::join!(ticket.poll(&other, "?wait=30"), async {
        // One connection is this question's own.
        eventually("the poll has arrived", async || other.metric("http_connections").await >= 2.0).await;
        shop.worker().await
    });
    assert_eq!(answer.ok()["buyer"], "alice");
}

#[tokio::test]
async fn node_that_stops_answers_its_long_polls_as_still_queued() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(5, json!({})).await;
    let (ticket, other) = (shop.queue("alice").await, shop.another_api().await);
    let site = other.clone();
    let (answer, ()) = tokio::join!(ticket.poll(&site, "?wait=30"), async {
        // A long poll sets the follower going.
        let polls = async || other.metric("ledger_polls_total").await;
        let before = polls().await;
        eventually("the poll is waiting", async || polls().await >= before + 5.0).await;
        other.stop().await;
    });
    assert_eq!(answer.status, 202, "{}", answer.text);
}

#[tokio::test]
async fn ticket_of_another_buyer_or_a_forged_one_is_not_found() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(5, json!({})).await;
    let (ticket, _worker) = (shop.queue("alice").await, shop.worker().await);
    ticket.outcome(&shop.api).await.ok();
    shop.api.buyer("bob").get(&ticket.location).await.refused("not_found");

    let sealed = URL_SAFE_NO_PAD.decode(ticket.location.rsplit('/').next().unwrap()).unwrap();
    let altered = (0..sealed.len()).map(|position| {
        let mut forged = sealed.clone();
        forged[position] ^= 1;
        forged
    });
    for forged in altered.chain([sealed[1..].to_vec(), sealed[..sealed.len() - 32].to_vec(), vec![0; 32]]) {
        let path = format!("/v1/tickets/{}", URL_SAFE_NO_PAD.encode(forged));
        shop.api.buyer("alice").get(&path).await.refused("not_found");
    }
}

#[tokio::test]
async fn bad_polls_are_refused_with_the_reason() {
    let shop = Deployment::start(&[]).await;
    shop.api.open_sale(5, json!({})).await;
    let (ticket, alice) = (shop.queue("alice").await, shop.api.buyer("alice"));
    for wait in ["31", "-1", "1.5", "soon", "", "99999999999999999999"] {
        ticket.poll(&shop.api, &format!("?wait={wait}")).await.invalid("wait");
    }
    ticket.poll(&shop.api, "?wiat=1").await.refused("invalid");
    for text in ["x", "%00", "%ff", "票", "a=b", &"A".repeat(4000)] {
        alice.get(&format!("/v1/tickets/{text}")).await.refused("not_found");
    }
    shop.api.get(&ticket.location).await.refused("unauthorized");
    shop.api.get(&ticket.location).bearer(ADMIN_KEY).await.refused("unauthorized");
    shop.api.call(Method::POST, &ticket.location).bearer(&alice.token).await.refused("method_not_allowed");
}

#[tokio::test]
async fn polls_of_undecided_claims_send_the_ledger_nothing_beyond_the_followers_statement() {
    let server = SqlServer::start_with(SqlKind::Postgres, &["log_statement=all"]).await;
    let shop = Deployment::on(server.database().await, &RabbitMq::shared().await.url(), &[]).await;
    shop.api.open_sale(1000, json!({})).await;
    let tickets = shop.queue_crowd(100).await;
    let ledger_polls = async || shop.api.metric("ledger_polls_total").await;
    let (polls_before, mark) = (ledger_polls().await, server.log().len());

    let polls = stream::iter(tickets.iter().cycle().take(1000)).map(|ticket| ticket.poll(&shop.api, ""));
    assert!(polls.buffer_unordered(REQUESTS_AT_ONCE).all(async |answer| answer.status == 202).await);
    let long_polls = stream::iter(&tickets).map(|ticket| ticket.poll(&shop.api, "?wait=1"));
    assert!(long_polls.buffer_unordered(100).all(async |answer| answer.status == 202).await);

    let log = server.log().split_off(mark);
    let follower_polls = ledger_polls().await - polls_before;
    let naming =
        |log: &str, table: &str| log.lines().filter(|line| line.contains(&format!("FROM {table} "))).count() as f64;
    assert_eq!(["orders", "verdicts", "items"].map(|table| naming(&log, table)), [0.0; 3], "{log}");
    // One poll may have begun before the first count.
    assert!((1.0..=follower_polls + 1.0).contains(&naming(&log, "sales")), "{log}");
    assert!(follower_polls < 500.0, "{follower_polls} polls of the ledger for 1,100 of tickets");

    // The log would have shown a look-up.
    let _worker = shop.worker().await;
    tickets[0].outcome(&shop.api).await.ok();
    assert!(["orders", "verdicts"].iter().all(|table| naming(&server.log()[mark..], table) > 0.0));
}
