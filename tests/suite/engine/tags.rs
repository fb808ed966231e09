//! The index of buyers and keys gives the same answers however much of it has been folded.

use std::ops::Range;

use doorbuster::jobs;
use doorbuster_core::{Command, Order, OrderId, Refusal};
use doorbuster_ledger::{FOLD_SLICES, TAGS_PER_RUN};
use serde_json::{Value, json};

use super::rig::{Rig, claim, orders_of};
use crate::harness::{SALE, assert_sound, eventually};

/// Above every order's id.
const RETRY_IDS: i64 = 1_000_000;
const UNFOLDED: &str = "SELECT COUNT(*) FROM order_tags WHERE run > 0";

/// Buyer `n` gets the order with the id and the place `n`.
async fn place(rig: &Rig, buyers: Range<i64>) {
    let claims = buyers.map(|buyer| Command::Claim(claim(buyer, SALE, &buyer.to_string(), Some("k"))));
    assert!(rig.decide(claims.collect()).await.iter().all(Result::is_ok));
}

/// Samples the buyers up to `last`, with those on both sides of each run's edge.
async fn assert_found(rig: &Rig, last: i64) {
    let ids = |orders: &[Order]| orders.iter().map(|order| order.id).collect::<Vec<_>>();
    let is_sampled = |buyer: &i64| buyer % 97 == 1 || (buyer + 1) % TAGS_PER_RUN <= 2 || *buyer == last;
    for buyer in (1..=last).filter(is_sampled) {
        let (name, expected) = (buyer.to_string(), [OrderId(buyer)]);
        let again = [Some("k"), None].map(|key| Command::Claim(claim(RETRY_IDS, SALE, &name, key)));
        let mut outcomes = Vec::new();
        // Apart, so that neither look-up loads the order for the other.
        for command in again {
            outcomes.push(orders_of(rig.decide(vec![command]).await.remove(0)));
        }
        let [Ok(replayed), Err(Refusal::LimitReached { orders })] = &outcomes[..] else {
            panic!("{buyer}: {outcomes:?}")
        };
        let listed = rig.ledger.orders_of_buyer(name.parse().unwrap(), None, 9).await.unwrap().rows;
        assert_eq!([ids(replayed), ids(orders), ids(&listed)], [expected; 3]);
    }
}

#[tokio::test(start_paused = true)]
async fn orders_are_found_by_buyer_and_key_before_during_and_after_a_fold() {
    let rig = Rig::with_sale(Value::Null, json!({})).await;
    let mut last = 2 * TAGS_PER_RUN + 100;
    place(&rig, 1..last + 1).await;
    assert_eq!(rig.number("SELECT COUNT(DISTINCT run) FROM order_tags WHERE run > 0").await, 3);
    assert_found(&rig, last).await;

    for slice in 0..FOLD_SLICES / 2 {
        rig.ledger.fold_tags(slice).await.unwrap();
    }
    assert!((1..2 * last).contains(&rig.number(UNFOLDED).await));
    place(&rig, last + 1..last + 201).await;
    last += 200;
    assert_found(&rig, last).await;

    for slice in 0..FOLD_SLICES {
        rig.ledger.fold_tags(slice).await.unwrap();
    }
    assert_eq!([rig.number(UNFOLDED).await, rig.number("SELECT COUNT(*) FROM order_tags").await], [0, 2 * last]);
    assert_found(&rig, last).await;
    assert_sound(&rig.ledger, &[]).await;
}

#[tokio::test(start_paused = true)]
async fn a_key_is_found_after_a_fold_in_a_sale_with_no_limit() {
    let rig = Rig::with_sale(Value::Null, json!({"per_buyer_limit": null})).await;
    let keyed = |id, key: i64| Command::Claim(claim(id, SALE, "alice", Some(&key.to_string())));
    let last = TAGS_PER_RUN + 10;
    let first = rig.decide((1..=last).map(|key| keyed(key, key)).collect()).await;

    for slices in [0..0, 0..FOLD_SLICES / 2, FOLD_SLICES / 2..FOLD_SLICES] {
        for slice in slices {
            rig.ledger.fold_tags(slice).await.unwrap();
        }
        assert!(rig.decide((1..=last).map(|key| keyed(RETRY_IDS + key, key)).collect()).await == first);
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_folds_what_an_earlier_process_left() {
    let rig = Rig::with_sale(Value::Null, json!({})).await;
    place(&rig, 1..500).await;
    assert!(rig.number(UNFOLDED).await > 0);

    tokio::spawn(jobs::run(rig.node(rig.wire()).await.engine, None, true));

    eventually("every tag is folded", async || rig.number(UNFOLDED).await == 0).await;
}
