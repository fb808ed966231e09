//! Controls: writers that break a promise on purpose must be caught, or the other tests' silence proves nothing.

use std::sync::Arc;

use serde_json::json;

use super::{
    rig::{Node, Rig, rush},
    wire::Fate,
};
use crate::harness::broken_promises;

/// The real engine, with no transaction, no lock and no constraint to stop it.
async fn unguarded_node(rig: &Rig) -> Node {
    rig.tamper("DROP INDEX IF EXISTS orders_by_place").await;
    let mut wire = rig.slow_wire();
    wire.turn = Arc::default();
    wire.set_rule(|text, _| match text {
        "BEGIN IMMEDIATE" | "COMMIT" | "ROLLBACK" => Fate::RunInstead(String::new()),
        _ => Fate::RunInstead(text.replace("INSERT OR FAIL", "INSERT OR IGNORE")),
    });
    rig.node(wire).await
}

#[track_caller]
fn assert_names(findings: &[String], fault: &str) {
    assert!(findings.iter().any(|finding| finding.contains(fault)), "nothing says `{fault}`: {findings:?}");
}

/// The same rush as in `two_engines_sell_exactly_the_stock_and_one_to_a_buyer`.
#[tokio::test(start_paused = true)]
async fn unguarded_writers_are_caught_overselling_by_the_checker_and_the_audit() {
    let rig = Rig::with_sale(100, json!({})).await;
    let nodes = [unguarded_node(&rig).await, unguarded_node(&rig).await];

    let won = rush(&nodes, 300).await;

    assert!(won.len() > 100, "only {} won", won.len());
    for findings in [broken_promises(&rig.ledger, &won).await, rig.ledger.audit_all().await.unwrap().differences] {
        assert_names(&findings, "phone is oversold");
        assert_names(&findings, "past the limit");
    }
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_says_yes_without_committing_is_caught_by_the_checker() {
    let rig = Rig::with_sale(5, json!({})).await;
    let node = rig.node(rig.wire()).await;
    node.wire.once("COMMIT", Fate::RunInstead("ROLLBACK".to_owned()));

    let order = node.buy("alice", None).await.unwrap();

    assert_eq!(broken_promises(&rig.ledger, &[order.id]).await, [format!("order {} is lost", order.id)]);
}
