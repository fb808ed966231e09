//! Races of paying, expiring, cancelling, refunding and crashing, on the real engine, jobs and payment code.

mod people;
mod tally;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{runtime::Builder, time::timeout};

use self::people::Town;
use super::{TIMES_MIN, machines::Cluster, plan::Plan, run::Report, seeds::Seeds, world::World};

/// In virtual time. A run takes about 12 s of it.
const RUN_TIME_MAX: Duration = Duration::from_secs(300);

const CASES: &[&str] = &[
    "embedded ledger",
    "shared ledger",
    "restart",
    "crash after a provider acted",
    "commit landed after a crash",
    "CommitReplyLost",
    "provider down",
    "start: not_payable",
    "start: provider_failed",
    "cancel: done",
    "cancel: not_cancellable",
    "refund: done",
    "notification lost",
    "late failure notice",
    "too late to pay",
    "order revived",
    "late money sent back",
    "second payment sent back",
    "merchant's payment due",
    "wrong amount",
    "refund failed",
    "refund bounced",
    "refund retried",
    "refund settled by a person",
];

fn run(seed: u64, is_traced: bool) -> Report {
    run_narrowed(seed, is_traced, narrow)
}

fn narrow(plan: &mut Plan) {
    (plan.has_gate, plan.has_broker, plan.storm_ms) = (false, false, 300..4500);
}

fn run_narrowed(seed: u64, is_traced: bool, narrow: fn(&mut Plan)) -> Report {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(async {
        let world = Arc::new(World::new(seed, is_traced, narrow));
        let town = Town::new(world.clone(), Cluster::start(world.clone()).await);

        if timeout(RUN_TIME_MAX, people::come_and_go(&town)).await.is_err() {
            world.breakdowns.lock().push("the run did not end".to_owned());
        }

        let findings = tally::check(&town).await;
        let trace = world.trace.as_ref().map(Mutex::lock).map(|trace| trace.clone()).unwrap_or_default();
        Report { findings, reached: world.reached.lock().clone(), trace }
    })
}

#[test]
fn money_taken_equals_paid_orders_plus_refunds_made_or_due() {
    let seeds = Seeds::from_environment();

    let reached = seeds.run_all("money_taken", run).unwrap_or_else(|failure| panic!("{failure}"));

    if seeds.are_enough_to_reach_everything() {
        let rare: Vec<_> =
            CASES.iter().filter(|case| reached.get(**case).is_none_or(|times| *times < TIMES_MIN)).collect();
        assert!(rare.is_empty(), "{rare:?} came up fewer than {TIMES_MIN} times in {reached:#?}");
    }
}

/// With notifications alone, money whose notification is lost is in no book.
#[test]
fn control_without_the_job_that_asks_providers_the_sums_differ() {
    let without_job = |plan: &mut Plan| {
        narrow(plan);
        plan.watches_providers = false;
    };

    let mut findings = (0..20).flat_map(|seed| run_narrowed(seed, false, without_job).findings);

    assert!(findings.any(|finding| finding.promise == tally::SUMS_AGREE));
}

#[test]
fn a_seed_gives_the_same_trace_twice() {
    assert!(run(1, true).trace == run(1, true).trace);
}
