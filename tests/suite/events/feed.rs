//! The feed holds every event once, and a cursor misses none.

use std::collections::BTreeSet;

use doorbuster_ledger::Marks;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Operator, Stack, at_once, eventually, id_of, terms};

crate::on_every_ledger!(
    an_event_shows_its_order_as_it_then_was_and_never_changes,
    a_consumer_misses_nothing_while_sales_commit_and_the_job_overlaps_itself,
    a_named_cursor_starts_at_the_end_and_survives_a_restart,
);

/// Follows the feed from its start, in small pages, until it has given so many events.
pub async fn read_feed(operator: &Operator, count: usize) -> Vec<Value> {
    let (mut events, mut cursor) = (Vec::new(), String::new());
    eventually("the feed has every event", async || {
        let page = operator.get(&format!("/v1/admin/events?limit=7&cursor={cursor}")).await.ok();
        events.extend(page["data"].as_array().unwrap().clone());
        cursor = page["resume_cursor"].as_str().unwrap().to_owned();
        events.len() >= count
    })
    .await;
    events
}

async fn an_event_shows_its_order_as_it_then_was_and_never_changes(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let held = node.buyer("alice").buy().body(json!({"metadata": {"cart": 7}})).await.created();
    let paid = operator.pay(&held, "first").await.ok();
    operator.pay(&held, "second").await.refused("refund_due");
    let due = operator.get("/v1/admin/refunds-due").await.ok()["data"][0].clone();
    operator.on_order(&held, "refunds").body(json!({"reference": "back", "payment": "second"})).await.ok();
    let refunded = operator.refund(&held, "all-back", true).await.ok();

    let events = read_feed(&operator, 4).await;

    let types: Vec<_> = events.iter().map(|event| &event["type"]).collect();
    assert_eq!(types, ["order.held", "order.paid", "payment.refund_due", "order.refunded"]);
    assert_eq!([0, 1, 3].map(|index| &events[index]["data"]), [&held, &paid, &refunded]);
    assert_eq!(events[0]["timestamp"], held["created_at"]);
    assert!(due.as_object().unwrap().iter().all(|(name, value)| events[2]["data"][name] == *value), "{events:?}");
    assert_eq!(events[2]["data"]["buyer"], "alice");
    assert_eq!(read_feed(&stack.restart(node).await.operator(), 4).await, events);
}

async fn a_consumer_misses_nothing_while_sales_commit_and_the_job_overlaps_itself(stack: &Stack) {
    let node = stack.start().await;
    let (operator, ledger, sales) = (node.operator(), node.ledger(), ["a", "b", "c", "d"]);
    for sale in sales {
        operator.create(&terms(30, json!({"id": sale}))).await.created();
    }
    let purchases = (0..120).map(|number| node.buyer(&format!("buyer-{number}")).buy_in(sales[number % sales.len()]));
    let rival = async || {
        for _ in 0..10 {
            let seen = ledger.sales(sales.map(|sale| sale.parse().unwrap()).into()).await.unwrap();
            let versions: Marks = seen.into_iter().map(|sale| (sale.id, sale.version)).collect();
            // One that waits too long for the lock changes nothing.
            let _ = ledger.extend_feed(versions).await;
        }
    };

    let (answers, events, _) =
        tokio::join!(at_once(purchases), read_feed(&operator, 120), join_all([rival(), rival()]));

    let won: BTreeSet<_> = answers.into_iter().map(|answer| id_of(&answer.created())).collect();
    assert_eq!(events.iter().map(|event| id_of(&event["data"])).collect::<BTreeSet<_>>(), won);
    assert_eq!(ledger.feed_end().await.unwrap(), 120);
    let scattered = ledger.feed_at(vec![120, 3, 121, 64, 4]).await.unwrap();
    assert_eq!(json!(scattered), json!([events[2], events[3], events[63], events[119]]));
}

async fn a_named_cursor_starts_at_the_end_and_survives_a_restart(stack: &Stack) {
    let node = stack.start().await;
    assert_eq!(node.ledger().feed_cursor("early").await.unwrap(), 0);
    let operator = node.open_sale(5, json!({})).await;
    at_once(node.crowd(3)).await;
    read_feed(&operator, 3).await;
    node.ledger().move_feed_cursor("early", 2).await.unwrap();

    let ledger = stack.restart(node).await.ledger();

    assert_eq!((ledger.feed_cursor("early").await.unwrap(), ledger.feed_cursor("late").await.unwrap()), (2, 3));
}

#[tokio::test]
async fn a_consumer_can_start_from_the_end_but_not_from_beyond_it() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let from = |cursor: &Value| format!("/v1/admin/events?cursor={}", cursor.as_str().unwrap());
    at_once(node.crowd(2)).await;
    read_feed(&operator, 2).await;

    let first = operator.get("/v1/admin/events?limit=1").await.ok();
    assert_eq!(first["next_cursor"], first["resume_cursor"]);
    let empty = operator.get(&from(&first["end_cursor"])).await.ok();
    assert_eq!((&empty["data"], &empty["next_cursor"]), (&json!([]), &Value::Null));
    let order = node.buyer("late").buy().await.created();
    read_feed(&operator, 3).await;
    assert_eq!(operator.get(&from(&empty["resume_cursor"])).await.ok()["data"][0]["data"], order);

    let other = Stack::embedded().await;
    other.start().await.operator().get(&from(&first["end_cursor"])).await.invalid("cursor");
}
