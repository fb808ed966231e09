//! Cases that flush a server or read all its keys, and so start their own.

use doorbuster::backends::Gate;
use serde_json::json;

use super::{
    keyspace::Keyspace,
    nodes::answers,
    taker::{Taker, requests},
};
use crate::harness::{Stack, assert_sound, eventually, rush};

on_every_topology!(start: flushed_scripts_and_keys_are_survived, every_key_has_the_prefix_and_expires);

async fn flushed_scripts_and_keys_are_survived(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 10).await;
    keyspace.on_every_primary(&["SCRIPT", "FLUSH"]).await;
    assert_eq!(taker.units_granted(&requests(0..30, 1)).await, 10);
    keyspace.on_every_primary(&["FLUSHALL"]).await;
    assert_eq!(taker.units_granted(&requests(30..60, 1)).await, 30, "an empty gate stops nobody");
    assert!(taker.gate.is_up());

    let stack = Stack::with_flags(keyspace.flags());
    let node = stack.start().await;
    node.open_sale(60, json!({})).await;
    let (mut crowd, mut told) = (node.crowd(200), Vec::new());
    for (flush, left) in [(&["SCRIPT", "FLUSH"][..], 40), (&["FLUSHALL"], 20)] {
        keyspace.until_permits(left + 20).await;
        let (tally, ()) = tokio::join!(rush(crowd.by_ref().take(20)), keyspace.on_every_primary(flush));
        tally.assert(20, "");
        told.extend(tally.won);
        keyspace.until_permits(left).await;
    }
    rush(crowd).await.assert(20, "sold_out");
    assert_eq!(answers(&node, "waived").await, 0.0);
    assert_sound(&node.ledger(), &told).await;
}

async fn every_key_has_the_prefix_and_expires(keyspace: &Keyspace<'_>) {
    let stack = Stack::with_flags(keyspace.flags());
    let node = stack.start().await;
    node.open_sale(50, json!({})).await;
    keyspace.until_permits(50).await;
    rush(node.crowd(150)).await.assert(50, "sold_out");

    let keys = keyspace.all_keys().await;
    assert!(["permits", "notes"].iter().all(|kind| keys.keys().any(|key| key.contains(kind))), "{keys:?}");
    for (key, life_ms) in keys {
        assert!(key.starts_with(&format!("{}:", keyspace.prefix)), "{key}");
        // -1 means no expiry, and -2 that the key has just gone.
        assert!(life_ms != -1 && life_ms <= 4000, "{key} has {life_ms} ms to live");
    }
    node.stop().await;
    eventually("no key is left", async || keyspace.all_keys().await.is_empty()).await;
}
