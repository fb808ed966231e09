//! The job that extends the feed, on a ledger that has run without it.

use std::time::Duration;

use doorbuster_core::Command;
use doorbuster_ledger::EventData;
use serde_json::json;
use tokio::time::timeout;

use super::rig::{Rig, claim};
use crate::harness::SALE;

#[tokio::test(start_paused = true)]
async fn events_from_before_the_job_ran_enter_the_feed_in_order_however_many_they_are() {
    let rig = Rig::with_sale(2000, json!({})).await;
    for id in 1..=1100 {
        rig.apply(Command::Claim(claim(id, SALE, &format!("buyer-{id}"), None))).await.unwrap();
    }
    let node = rig.node(rig.wire()).await;

    let _ = timeout(Duration::from_secs(1), node.keep_feed()).await;

    let events = rig.ledger.feed(0, 2000).await.unwrap();
    let ids = events.iter().map(|event| if let EventData::Order(order) = &event.data { order.id.0 } else { 0 });
    assert!(ids.eq(1..=1100));
}
