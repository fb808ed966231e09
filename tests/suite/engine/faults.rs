//! What buyers are told when statements fail.

use std::time::Duration;

use doorbuster::engine::Failure;
use doorbuster_core::{CheckoutCommand, OrderStatus, Refusal};
use doorbuster_ledger::{FaultKind, sql::Value};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{
    rig::{Rig, payment},
    wire::Fate,
};
use crate::harness::{SALE, assert_sound, eventually};

#[tokio::test(start_paused = true)]
async fn a_command_that_the_ledger_rejects_fails_alone_in_its_batch() {
    let rig = Rig::with_sale(100, json!({})).await;
    let node = rig.node(rig.wire()).await;
    node.wire.set_rule(|_, values| {
        if values.contains(&Value::Text(Some("buyer-13"))) { Fate::Fail(FaultKind::Rejected) } else { Fate::Run }
    });

    let mut answers = join_all((0..30).map(async |buyer| node.buy(&format!("buyer-{buyer}"), None).await)).await;

    assert_eq!(answers.remove(13), Err(Failure::Internal));
    let won: Vec<_> = answers.into_iter().map(|answer| answer.unwrap().id).collect();
    let rollbacks = node.wire.take_sent().iter().filter(|statement| *statement == "ROLLBACK").count();
    assert!(rollbacks > 1, "the bad command was in a batch of its own from the start");
    assert_eq!(rig.counts(SALE).await, [71, 29, 0]);
    assert_sound(&rig.ledger, &won).await;
}

#[tokio::test(start_paused = true)]
async fn a_command_that_panics_fails_alone_in_its_batch() {
    let rig = Rig::with_sale(9, json!({})).await;
    let node = rig.node(rig.wire()).await;
    node.wire.set_rule(|_, values| {
        assert!(!values.contains(&Value::Text(Some("bob"))), "a bug that this test plants");
        Fate::Run
    });

    let (alice, bob, carol) = tokio::join!(node.buy("alice", None), node.buy("bob", None), node.buy("carol", None));

    assert_eq!(bob, Err(Failure::Internal));
    assert_sound(&rig.ledger, &[alice.unwrap().id, carol.unwrap().id]).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_to_commit_is_outcome_unknown_and_the_retry_finds_the_order() {
    // The retry comes before the engine has polled, or after it has learned of the sell-out.
    for (is_shared, wait_seconds) in [(false, 0), (false, 2), (true, 0), (true, 2)] {
        let rig = Rig::with_sale(1, json!({})).await;
        let mut wire = rig.wire();
        wire.is_shared = is_shared;
        let node = rig.node(wire).await;
        node.wire.once("COMMIT", Fate::LoseReply);

        assert_eq!(node.buy("alice", Some("k")).await, Err(Failure::OutcomeUnknown));
        let made = rig.number("SELECT id FROM orders").await;
        sleep(Duration::from_secs(wait_seconds)).await;

        assert_eq!(node.buy("bob", None).await, Err(Refusal::SoldOut.into()));
        assert_eq!(node.buy("alice", Some("k")).await.unwrap().id.0, made);
        assert_eq!(rig.counts(SALE).await, [0, 1, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_never_arrives_is_outcome_unknown_and_the_retry_makes_the_order() {
    let rig = Rig::with_sale(1, json!({})).await;
    let node = rig.node(rig.wire()).await;
    node.wire.once("COMMIT", Fate::Fail(FaultKind::Unavailable));

    assert_eq!(node.buy("alice", Some("k")).await, Err(Failure::OutcomeUnknown));

    assert_eq!(rig.counts(SALE).await, [1, 0, 0]);
    assert_sound(&rig.ledger, &[node.buy("alice", Some("k")).await.unwrap().id]).await;
}

#[tokio::test(start_paused = true)]
async fn a_payment_whose_reply_was_lost_counts_once_when_it_is_repeated() {
    let rig = Rig::with_sale(1, json!({})).await;
    let node = rig.node(rig.wire()).await;
    let order = node.buy("alice", None).await.unwrap();
    node.wire.once("COMMIT", Fate::LoseReply);

    assert_eq!(node.change_order(order.id, None, payment("pay-1", 500)).await, Err(Failure::OutcomeUnknown));

    let paid = node.change_order(order.id, None, payment("pay-1", 500)).await.unwrap();
    assert_eq!((paid.status, paid.version), (OrderStatus::Paid, 2));
    assert_eq!(rig.number("SELECT COUNT(*) FROM payments").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_failure_at_any_statement_before_the_commit_is_busy_and_leaves_nothing() {
    let rig = Rig::with_sale(9, json!({})).await;
    let node = rig.node(rig.wire()).await;
    // The reads with which a node begins to follow are no part of a purchase.
    sleep(Duration::from_millis(1)).await;
    node.wire.take_sent();
    node.buy("alice", Some("k")).await.unwrap();
    let before_commit = node.wire.take_sent().iter().position(|statement| statement == "COMMIT").unwrap();

    for (failing, kind) in (0..before_commit).flat_map(|at| [(at, FaultKind::Unavailable), (at, FaultKind::Full)]) {
        let mut numbers = 0..;
        node.wire.set_rule(move |_, _| if numbers.next() == Some(failing) { Fate::Fail(kind) } else { Fate::Run });
        assert_eq!(node.buy("bob", Some("k")).await, Err(Refusal::Busy.into()), "statement {failing}");
        assert_eq!(rig.counts(SALE).await, [8, 1, 0]);
    }
    assert_sound(&rig.ledger, &[node.buy("bob", Some("k")).await.unwrap().id]).await;
}

#[tokio::test(start_paused = true)]
async fn a_conflict_is_tried_again_and_endless_conflicts_are_busy() {
    let rig = Rig::with_sale(9, json!({})).await;
    let node = rig.node(rig.wire()).await;

    node.wire.once("COMMIT", Fate::Fail(FaultKind::Conflict));
    node.buy("alice", None).await.unwrap();

    node.wire.set_rule(|text, _| if text == "COMMIT" { Fate::Fail(FaultKind::Conflict) } else { Fate::Run });
    assert_eq!(node.buy("bob", None).await, Err(Refusal::Busy.into()));
    assert_eq!(rig.counts(SALE).await, [8, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_cut_off_engine_refuses_no_key_and_sells_released_units_within_five_seconds_of_its_return() {
    let rig = Rig::with_sale(1, json!({})).await;
    let node = rig.node(rig.wire()).await;
    let order = node.buy("alice", None).await.unwrap();

    node.wire.set_rule(|_, _| Fate::Fail(FaultKind::Unavailable));
    rig.change(order.id.0, CheckoutCommand::Cancel).await.unwrap();
    sleep(Duration::from_secs(60)).await;
    assert_eq!(node.buy("bob", None).await, Err(Refusal::SoldOut.into()));
    // Another node may have made this key's order.
    assert_eq!(node.buy("bob", Some("k")).await, Err(Refusal::Busy.into()));

    node.wire.set_rule(|_, _| Fate::Run);
    let sells = eventually("the unit sells", async || node.buy("bob", None).await.is_ok());
    timeout(Duration::from_secs(5), sells).await.expect("the unit was stranded");
}

#[tokio::test(start_paused = true)]
async fn a_sale_that_cannot_be_locked_fails_alone_in_its_batch() {
    let rig = Rig::with_sale(9, json!({})).await;
    rig.create_sale(9, json!({"id": "stuck"})).await;
    let mut wire = rig.wire();
    // With one lane, both sales are in one batch.
    wire.is_shared = false;
    let node = rig.node(wire).await;
    node.wire.set_rule(|text, values| {
        let locks_it = text.starts_with("SELECT id FROM sales") && values.contains(&Value::Text(Some("stuck")));
        if locks_it { Fate::Fail(FaultKind::Locked) } else { Fate::Run }
    });

    let (stuck, free) = tokio::join!(node.buy_in("stuck", "alice", None), node.buy("bob", None));

    assert_eq!(stuck, Err(Refusal::Busy.into()));
    assert_sound(&rig.ledger, &[free.unwrap().id]).await;
    assert_eq!(node.wire.take_sent().iter().filter(|statement| *statement == "ROLLBACK").count(), 2);
}
