//! The real engine and jobs on several nodes, in virtual time, under faults that a seed chooses.
//!
//! A run has a storm, in which people buy and machines fail, and an aftermath, in which what is left is sold. The
//! checker then holds what everyone was told against every state that the ledger committed.

mod checker;
mod dice;
mod faults;
mod machines;
mod money;
mod people;
mod plan;
mod run;
mod seeds;
mod world;

use doorbuster::config::Role;

use self::{
    checker::Finding,
    faults::Fault,
    run::{run, run_narrowed},
    seeds::Seeds,
};

/// A case that is met once or twice could vanish with the next change to the engine.
const TIMES_MIN: usize = 3;

const CASES: &[&str] = &[
    "embedded ledger",
    "shared ledger",
    "neither gate nor broker",
    "gate alone",
    "broker alone",
    "gate and broker",
    "api node",
    "worker node",
    "no faults",
    "restart",
    "open transaction rolled back by a crash",
    "commit landed after a crash",
    "idle transaction ended by the server",
    "permit denied",
    "message delivered again",
    "hung up",
    "buy: order",
    "buy: ticket",
    "buy: sold_out",
    "buy: limit_reached",
    "buy: not_found",
    "buy: not_started",
    "buy: paused",
    "buy: ended",
    "buy: timed_out",
    "buy: busy",
    "buy: unknown",
    "buy: silence",
    "poll: order",
    "poll: ticket",
    "poll: sold_out",
    "poll: limit_reached",
    "poll: timed_out",
    "cancel: order",
    "cancel: not_cancellable",
    "pay: order",
    "pay: refund_due",
    "pay: unknown",
    "refund: order",
    "restock: sale",
    "restock: invalid",
    "restock: unknown",
    "set limit: sale",
    "pause: sale",
    "resume: sale",
    "order of an attempt with no answer",
    "replay on another node",
    "replay in a sale that is sold out or closed",
    "hold expired",
    "expired order revived",
    "payment returned",
    "stock taken away",
    "unit sold after the faults",
    "unit sold after a restock",
    "unit sold after a cancellation",
    "unit sold after a refund",
    "unit sold after an expiry",
];

#[test]
fn every_promise_holds_under_every_kind_of_fault() {
    let seeds = Seeds::from_environment();

    let reached = seeds.run_all("every_promise", run).unwrap_or_else(|failure| panic!("{failure}"));

    if seeds.are_enough_to_reach_everything() {
        let cases = CASES.iter().map(ToString::to_string).chain(Fault::all().map(|fault| format!("{fault:?}")));
        let rare: Vec<_> = cases.filter(|case| reached.get(case).is_none_or(|times| *times < TIMES_MIN)).collect();
        assert!(rare.is_empty(), "{rare:?} came up fewer than {TIMES_MIN} times in {reached:#?}");
    }
}

/// Claims in the broker outlive the node that gave them their ids. Few seeds bring all of this together.
#[test]
fn an_embedded_node_that_restarts_with_an_earlier_clock_confuses_no_claims() {
    for seed in 0..40 {
        let report = run_narrowed(seed, false, |plan| {
            (plan.is_shared, plan.has_gate, plan.has_broker, plan.roles) = (false, false, true, vec![Role::All]);
            plan.faults =
                vec![Fault::Crash, Fault::CrashAtCommit, Fault::ClockFallsBackAtRestart, Fault::MessageOvertaken];
        });

        let describe =
            |finding: &Finding| format!("broken: {}, by seed {seed}\n  {}\n", finding.promise, finding.detail);
        assert!(report.findings.is_empty(), "{}", report.findings.iter().map(describe).collect::<String>());
    }
}

#[test]
fn a_seed_gives_the_same_trace_twice_and_another_seed_a_different_one() {
    let mut previous = Vec::new();
    for seed in 0..6 {
        let (first, second) = (run(seed, true).trace, run(seed, true).trace);

        let parting = first.iter().zip(&second).find(|(one, other)| one != other);
        assert_eq!((parting, first.len()), (None, second.len()), "seed {seed}");
        assert!(first.len() > 1000 && first != previous, "seed {seed} has {} steps", first.len());
        previous = first;
    }
}
