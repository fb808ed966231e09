//! The time, and a sale view that a CDN can hold without showing the wrong state.

use serde_json::json;

use super::{NOON, start};
use crate::harness::Answer;

const START: &str = "2030-06-18T20:00:00Z";
const END: &str = "2030-06-18T21:00:00Z";

fn max_age(answer: &Answer) -> u64 {
    let directives: Vec<_> = answer.header("cache-control").split(", ").collect();
    assert!(directives.contains(&"public") && directives.contains(&"must-revalidate"), "{directives:?}");
    directives.iter().find_map(|directive| directive.strip_prefix("max-age=")).unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_time_is_the_ledgers_and_is_never_cached() {
    let (_stack, node, clock) = start(&[]).await;
    assert_eq!(node.get("/v1/time").await.ok()["now"], NOON);

    clock.set("2030-06-19T04:00:00.123+08:00");

    let answer = node.get("/v1/time").await;
    assert_eq!(answer.header("cache-control"), "no-store");
    assert_eq!(answer.ok(), json!({"now": "2030-06-18T20:00:00.123Z", "epoch_ms": 1_908_043_200_123_i64}));
}

#[tokio::test]
async fn a_current_copy_of_the_view_is_answered_304() {
    let (_stack, node, _) = start(&[]).await;
    node.open_sale(5, json!({})).await;
    let first = node.view().await;
    let tag = first.header("etag");

    for named in [tag, &format!("W/{tag}"), &format!("\"other\", {tag}"), "*"] {
        let again = node.view().header("if-none-match", named).await;
        assert_eq!((again.status, again.text.as_str(), again.header("etag")), (304, "", tag));
        assert_eq!(max_age(&again), 1);
    }
    assert_eq!(node.view().header("if-none-match", "\"other\"").await.ok(), first.json);
}

#[tokio::test]
async fn an_order_an_edit_and_a_pause_each_outdate_the_copy() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(5, json!({})).await;

    for change in [node.buyer("alice").buy(), operator.edit(json!({"name": "Renamed"})), operator.steer("pause")] {
        let before = node.view().await;
        change.await;
        assert_ne!(node.view().header("if-none-match", before.header("etag")).await.ok(), before.json);
    }
}

#[tokio::test]
async fn the_start_and_the_end_outdate_the_copy_with_no_write() {
    let (_stack, node, clock) = start(&[]).await;
    node.open_sale(5, json!({"starts_at": START, "ends_at": END})).await;
    let mut copy = node.view().await;

    for (just_before, turn, status) in [("19:59:59.999", START, "open"), ("20:59:59.999", END, "ended")] {
        let revalidate = node.view().header("if-none-match", copy.header("etag"));
        clock.set(&format!("2030-06-18T{just_before}Z"));
        assert_eq!(revalidate.clone().await.status, 304);
        clock.set(turn);
        copy = revalidate.await;
        assert_eq!((copy.status, &copy.json["status"]), (200, &json!(status)));
    }
}

/// Caches count in whole seconds, so a copy may be served for a second more than its `max-age`.
#[tokio::test]
async fn no_copy_can_be_held_across_the_start_or_the_end() {
    let (_stack, node, clock) = start(&[]).await;
    node.open_sale(5, json!({"starts_at": START, "ends_at": END})).await;

    for (time, seconds) in [
        ("19:59:57.999", 1),
        ("19:59:58.001", 0),
        ("19:59:59.999", 0),
        ("20:00:00", 1),
        ("20:59:58.001", 0),
        ("20:59:59.999", 0),
        ("21:00:00", 1),
    ] {
        clock.set(&format!("2030-06-18T{time}Z"));
        assert_eq!(max_age(&node.view().await), seconds, "at {time}");
    }
}

#[tokio::test]
async fn the_window_includes_its_start_and_excludes_its_end() {
    let (_stack, node, clock) = start(&[]).await;
    node.open_sale(5, json!({"starts_at": START, "ends_at": END})).await;

    for (time, code) in [("19:59:59.999", "not_started"), ("20:00:00", ""), ("20:59:59.999", ""), ("21:00:00", "ended")]
    {
        clock.set(&format!("2030-06-18T{time}Z"));
        assert_eq!(node.buyer(time).buy().await.code(), code, "at {time}");
    }
}

#[tokio::test]
async fn a_missing_sale_and_private_answers_stay_out_of_caches() {
    let (_stack, node, _) = start(&[]).await;

    for call in [node.view(), node.buyer("alice").get("/v1/orders"), node.operator().get("/v1/admin/sales")] {
        assert_eq!(call.await.header("cache-control"), "no-store");
    }
}
