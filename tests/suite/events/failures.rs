//! Receivers that fail, and what they may not hold up.

use std::time::Duration;

use serde_json::{Value, json};

use super::receiver::{Hook, Reaction, Receiver, TAKE};
use crate::harness::{Node, Stack, eventually, moment, rush};

/// No attempt times out and none is retried while a case runs.
async fn patient_node(stack: &Stack, stock: usize) -> Node {
    let node = stack.node().flag("--webhook-timeout-seconds=3600").flag("--webhook-retry-seconds=3600").start().await;
    node.open_sale(stock, json!({})).await;
    node
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_receiver_that_hangs_holds_up_no_other_and_an_event_that_fails_holds_up_no_other() {
    let stack = Stack::embedded().await;
    let node = patient_node(&stack, 100).await;
    let picky = |event: &Value| match event["data"]["buyer"].as_str() {
        Some("buyer-0") => Reaction::Hang,
        Some("buyer-1") => Reaction::Status(500),
        _ => TAKE,
    };
    let (hanging, picky) = tokio::join!(Receiver::start(|_| Reaction::Hang), Receiver::start(picky));
    Hook::to(&node, &hanging).await;
    let hook = Hook::to(&node, &picky).await;

    rush(node.crowd(100)).await.assert(100, "");

    hook.until_logged("delivered", 98).await;
    let refused = &hook.until_logged("pending", 1).await[0];
    let wait = moment(&refused["next_attempt_at"]).since(moment(&refused["attempted_at"]));
    assert!((3600..4400).contains(&wait.as_secs()), "{refused}");
    assert_eq!(hanging.until_seen(32).await.len(), 32);
    let counted = |outcome| format!("webhook_attempts_total{{webhook=\"{}\",outcome=\"{outcome}\"}}", hook.id());
    assert_eq!((node.metric(&counted("delivered")).await, node.metric(&counted("will_retry")).await), (98.0, 1.0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_dead_receivers_events_wait_in_the_feed_and_all_come_when_it_is_back() {
    let stack = Stack::embedded().await;
    let node = stack.node().flag("--webhook-retry-seconds=1,1,1,1,2,2,4,4,8,8,16,16").start().await;
    node.open_sale(300, json!({})).await;
    let receiver = Receiver::start(|_| Reaction::HangUp).await;
    let hook = Hook::to(&node, &receiver).await;

    rush(node.crowd(300)).await.assert(300, "");

    // By the time of its third attempt, the sender has had every chance to go through the rest.
    let mut log = Vec::new();
    eventually("an event has had three attempts", async || {
        log = hook.call(reqwest::Method::GET, "/deliveries?limit=1000").await.ok()["data"].as_array().unwrap().clone();
        log.iter().any(|delivery| delivery["attempts"].as_i64() >= Some(3))
    })
    .await;
    assert!(log.len() < 100, "{} events were tried", log.len());
    assert!(log[0]["failure"].is_string() && log[0]["response_status"].is_null(), "{}", log[0]);
    receiver.mend();
    assert_eq!(receiver.until_taken(300).await.len(), 300);
}

#[tokio::test]
async fn gone_disables_a_webhook_and_loses_no_event() {
    let stack = Stack::embedded().await;
    let node = patient_node(&stack, 5).await;
    let receiver = Receiver::start(|_| Reaction::Status(410)).await;
    let hook = Hook::to(&node, &receiver).await;
    node.buyer("alice").buy().await.created();

    eventually("it is disabled", async || hook.view().await["status"] == "gone").await;
    node.buyer("bob").buy().await.created();
    receiver.mend();
    hook.edit(json!({"enabled": true})).await.ok();
    hook.ask("replay", json!({})).await.ok();

    assert_eq!(receiver.until_taken(2).await.len(), 2);
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_is_not_followed() {
    let stack = Stack::embedded().await;
    let node = patient_node(&stack, 5).await;
    let elsewhere = Receiver::start(|_| TAKE).await;
    let target = elsewhere.url.clone();
    let receiver = Receiver::start(move |_| Reaction::WithHeader(307, "location", target.clone())).await;
    // By name, which takes the request through the resolver.
    let hook = Hook::create(&node, json!({"url": receiver.url.replace("127.0.0.1", "localhost")})).await;

    let tested = hook.ask("test", json!({})).await.ok();

    assert_eq!(tested, json!({"delivered": false, "response_status": 307, "failure": null}));
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_retry_waits_as_long_as_the_receiver_asks() {
    let stack = Stack::embedded().await;
    let node = patient_node(&stack, 5).await;
    let receiver = Receiver::start(|_| Reaction::WithHeader(429, "retry-after", "20000".to_owned())).await;
    let hook = Hook::to(&node, &receiver).await;

    node.buyer("alice").buy().await.created();

    let pending = &hook.until_logged("pending", 1).await[0];
    assert!(moment(&pending["next_attempt_at"]) >= moment(&pending["attempted_at"]) + Duration::from_secs(20_000));
}

#[cfg(feature = "system-tests")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_second_worker_takes_over_what_the_first_left_and_what_came_between_them() {
    let stack = Stack::postgres().await;
    let node = stack.node().flag("--role=api").start().await;
    let start_worker = async || stack.node().flag("--role=worker").flag("--webhook-timeout-seconds=3600").start().await;
    let first = start_worker().await;
    let operator = node.open_sale(5, json!({})).await;
    let receiver = Receiver::start(|_| Reaction::Hang).await;
    Hook::to(&node, &receiver).await;
    let order = node.buyer("alice").buy().await.created();
    receiver.until_seen(1).await;

    first.stop().await;
    operator.pay(&order, "pay-1").await.ok();
    receiver.mend();
    let _second = start_worker().await;

    assert_eq!(receiver.until_taken(2).await.len(), 2);
}
