//! What an operator can do with a webhook.

use doorbuster_core::{EventType, Moment};
use doorbuster_ledger::{Delivery, DeliveryStatus, EventId};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    feed::read_feed,
    receiver::{Hook, Reaction, Receiver, TAKE, sorted},
};
use crate::harness::{Node, Stack, at_once, eventually};

crate::on_every_ledger!(
    events_are_delivered_logged_given_up_replayed_and_deleted,
    a_long_log_is_pruned_replayed_and_deleted_whole
);

async fn disable(node: &Node, hook: &Hook) {
    assert_eq!(hook.edit(json!({"enabled": false})).await.ok()["status"], "disabled");
    let series = format!("webhook_enabled{{webhook=\"{}\"}}", hook.id());
    eventually("the sender has stopped", async || node.metric(&series).await == 0.0).await;
}

async fn a_long_log_is_pruned_replayed_and_deleted_whole(stack: &Stack) {
    let node = stack.start().await;
    let receiver = Receiver::start(|_| TAKE).await;
    let (hook, ledger) = (Hook::to(&node, &receiver).await, node.ledger());
    disable(&node, &hook).await;
    let webhook = ledger.webhook(hook.id().parse().unwrap()).await.unwrap().unwrap();
    let outcome = |position| Delivery {
        event: EventId { position, happened_at: Moment::EPOCH },
        kind: EventType::OrderHeld,
        status: if position <= 10 { DeliveryStatus::Delivered } else { DeliveryStatus::Failed },
        attempts: 1,
        attempted_at: Some(Moment::EPOCH),
        next_attempt_at: None,
        response_status: None,
        failure: None,
    };

    let record = || ledger.record_deliveries(&webhook, 10_007, (1..=1110).map(outcome).collect());
    eventually("the outcomes are stored", async || record().await.is_ok()).await;

    hook.until_logged("delivered", 3).await;
    assert_eq!(hook.ask("replay", json!({})).await.ok()["replayed"], 1100);
    assert_eq!(ledger.pending_deliveries(webhook.id, 2000).await.unwrap().len(), 1100);
    assert_eq!(hook.call(Method::DELETE, "").await.status, 204);
    hook.call(Method::GET, "/deliveries").await.refused("not_found");
    assert!(ledger.deliveries(webhook.id, None, i64::MAX, 10).await.unwrap().rows.is_empty());
}

async fn events_are_delivered_logged_given_up_replayed_and_deleted(stack: &Stack) {
    let node = stack.node().flag("--webhook-retry-seconds=1").start().await;
    let operator = node.open_sale(5, json!({})).await;
    let refuses_paid = |event: &Value| if event["type"] == "order.paid" { Reaction::Status(500) } else { TAKE };
    let receiver = Receiver::start(refuses_paid).await;
    let hook = Hook::to(&node, &receiver).await;
    let order = node.buyer("alice").buy().await.created();
    operator.pay(&order, "pay-1").await.ok();
    operator.refund(&order, "refund-1", true).await.ok();
    let feed = read_feed(&operator, 3).await;

    let failed = &hook.until_logged("failed", 1).await[0];
    assert_eq!((&failed["event"], &failed["type"]), (&feed[1]["id"], &json!("order.paid")));
    assert_eq!(
        json!([failed["attempts"], failed["response_status"], failed["next_attempt_at"]]),
        json!([2, 500, null])
    );
    hook.until_logged("delivered", 2).await;
    let first_page = hook.call(Method::GET, "/deliveries?limit=2").await.ok();
    let rest = format!("/deliveries?cursor={}", first_page["next_cursor"].as_str().unwrap());
    assert_eq!(hook.call(Method::GET, &rest).await.ok()["data"][0]["event"], feed[0]["id"]);

    receiver.mend();
    assert_eq!(hook.ask("replay", json!({})).await.ok()["replayed"], 1);
    hook.until_logged("delivered", 3).await;
    assert_eq!(receiver.until_taken(3).await, sorted(feed));
    assert!(receiver.seen().iter().all(|seen| seen.body.contains(&format!("\"{}\"", seen.headers["webhook-id"]))));

    assert_eq!(hook.call(Method::DELETE, "").await.status, 204);
}

#[tokio::test]
async fn one_event_or_all_from_one_can_be_replayed_even_from_before_the_webhook() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    at_once(node.crowd(4)).await;
    let feed = read_feed(&operator, 4).await;
    let receiver = Receiver::start(|_| TAKE).await;
    let hook = Hook::to(&node, &receiver).await;

    hook.ask("replay", json!({"event": feed[0]["id"]})).await.ok();
    assert_eq!(receiver.until_taken(1).await, feed[..1]);
    assert_eq!(hook.ask("replay", json!({"from": feed[2]["id"]})).await.ok()["replayed"], 2);
    assert_eq!(receiver.until_taken(3).await, sorted([0, 2, 3].map(|index| feed[index].clone()).into()));

    hook.ask("replay", json!({"event": "evt_1_1"})).await.invalid("event");
    hook.ask("replay", json!({"from": "evt_1_-9223372036854775808"})).await.invalid("from");
    hook.ask("replay", json!({"from": "yesterday"})).await.invalid("from");
    hook.ask("replay", json!({"event": feed[0]["id"], "from": feed[0]["id"]})).await.invalid("from");
}

#[tokio::test]
async fn a_replay_outlasts_the_outcome_of_an_earlier_attempt_and_a_rewind_voids_earlier_progress() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let (operator, ledger) = (node.open_sale(5, json!({})).await, node.ledger());
    node.buyer("alice").buy().await.created();
    let event = read_feed(&operator, 1).await[0]["id"].clone();
    let receiver = Receiver::start(|_| TAKE).await;
    let hook = Hook::to(&node, &receiver).await;
    // The case plays the sender.
    disable(&node, &hook).await;
    let id = hook.id().parse().unwrap();
    let (as_read, long_ago) = (ledger.webhook(id).await.unwrap().unwrap(), Moment::EPOCH);
    let due = Delivery::due(&ledger.feed(0, 1).await.unwrap()[0], long_ago);
    let success = Delivery { status: DeliveryStatus::Delivered, attempts: 1, attempted_at: Some(long_ago), ..due };

    hook.ask("replay", json!({"event": event})).await.ok();
    assert_eq!(ledger.record_deliveries(&as_read, 1, vec![success]).await.unwrap(), 1);
    hook.until_logged("pending", 1).await;

    hook.ask("replay", json!({"from": event})).await.ok();
    ledger.record_deliveries(&as_read, 1, Vec::new()).await.unwrap();
    assert_eq!(ledger.webhook(id).await.unwrap().unwrap().position, 0);
}

#[tokio::test]
async fn the_old_secret_stops_signing_when_the_overlap_ends() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let receiver = Receiver::start(|_| TAKE).await;
    let hook = Hook::to(&node, &receiver).await;
    hook.ask("rotate-secret", json!({"overlap_seconds": 1})).await.ok();

    eventually("the overlap is over", async || hook.view().await["old_secret_until"].is_null()).await;
    hook.ask("test", json!({})).await.ok();

    assert_eq!(receiver.seen()[0].headers["webhook-signature"].split(' ').count(), 1);
}

#[tokio::test]
async fn a_filter_passes_only_its_types_and_a_disabled_webhook_catches_up_at_its_new_address() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    let (old, new) = tokio::join!(Receiver::start(|_| TAKE), Receiver::start(|_| TAKE));
    let hook = Hook::create(&node, json!({"url": old.url, "types": ["order.paid"]})).await;
    disable(&node, &hook).await;

    let paid = operator.pay(&node.buyer("alice").buy().await.created(), "pay-1").await.ok();
    eventually("both events wait", async || hook.view().await["lag"] == 2).await;
    assert_eq!(node.metric(&format!("webhook_lag_events{{webhook=\"{}\"}}", hook.id())).await, 2.0);
    hook.edit(json!({"enabled": true, "url": new.url})).await.ok();

    eventually("it has caught up", async || hook.view().await["lag"] == 0).await;
    assert_eq!(new.until_taken(1).await.iter().map(|event| &event["data"]).collect::<Vec<_>>(), [&paid]);
    assert!(old.seen().is_empty());
}

#[tokio::test]
async fn a_secret_is_shown_once_and_no_list_has_it() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let hook = Hook::to(&node, &Receiver::start(|_| TAKE).await).await;
    let rotated = hook.ask("rotate-secret", json!({})).await.ok();

    assert!(rotated["secret"].as_str().unwrap().starts_with("whsec_") && rotated["secret"] != hook.created["secret"]);
    let key = node.operator().issue_key("reader", "read_only").await;
    for path in ["/v1/admin/webhooks".to_owned(), format!("/v1/admin/webhooks/{}", hook.id())] {
        let shown = node.get(&path).bearer(&key).await.ok().to_string();
        assert!(shown.contains("/hook") && !shown.contains("whsec_"), "{shown}");
    }
}

#[tokio::test]
async fn bad_terms_are_refused_by_name_and_the_number_of_webhooks_has_a_limit() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let receiver = Receiver::start(|_| TAKE).await;
    let create = |terms| node.operator().post("/v1/admin/webhooks").body(terms);
    let hook = Hook::to(&node, &receiver).await;

    let with_password = receiver.url.replace("//", "//shop:password@");
    for url in ["", "hook", "http://[", &receiver.url.replace("http", "ftp"), &with_password] {
        create(json!({"url": url})).await.invalid("url");
        hook.edit(json!({"url": url})).await.invalid("url");
    }
    create(json!({"url": receiver.url, "types": ["order.lost"]})).await.invalid("types[0]");
    hook.ask("rotate-secret", json!({"overlap_seconds": 2_592_001})).await.invalid("overlap_seconds");
    hook.call(Method::GET, "/deliveries?status=lost").await.invalid("status");

    let answers = at_once((0..21).map(|_| create(json!({"url": receiver.url})))).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 201).count(), 19);
    create(json!({"url": receiver.url})).await.invalid("url");
}
