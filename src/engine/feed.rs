//! Keeps the feed of events up with the snapshots, and lets consumers wait on it. Neither costs an idle ledger anything.

use std::time::Duration;

use doorbuster_core::Sale;
use doorbuster_ledger::{Fault, FaultKind, FeedEvent, Marks, Topic};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use super::Engine;

/// However fast the orders come, the feed adds a commit only this often.
const ROUND_GAP: Duration = Duration::from_millis(100);
const SALES_PER_TRANSACTION: usize = 64;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The versions that this node has seen, and does not know to be in the feed. Every node keeps them, since any may
/// be given the lease.
#[derive(Default)]
pub(super) struct Unfed {
    versions: Mutex<Marks>,
    grew: Notify,
}

impl Unfed {
    pub fn note(&self, sale: &Sale) {
        if !sale.rehearsal {
            let mut versions = self.versions.lock();
            let version = versions.entry(sale.id.clone()).or_default();
            *version = sale.version.max(*version);
            self.grew.notify_one();
        }
    }

    fn settle(&self, reached: Marks) {
        let mut versions = self.versions.lock();
        for (sale, mark) in reached {
            if versions.get(&sale).is_some_and(|version| *version <= mark) {
                versions.remove(&sale);
            }
        }
    }
}

impl Engine {
    /// The leased job that gives events their positions. Runs until it is dropped.
    pub async fn keep_feed(&self) {
        let unfed = &self.state.snapshots.unfed;
        loop {
            let versions: Vec<_> = unfed.versions.lock().clone().into_iter().collect();
            if versions.is_empty() {
                unfed.grew.notified().await;
                continue;
            }
            for some in versions.chunks(SALES_PER_TRANSACTION) {
                unfed.settle(until_done(|| self.ledger().extend_feed(some.iter().cloned().collect())).await);
            }
            sleep(ROUND_GAP).await;
        }
    }

    /// The position of the last event, as of the last poll.
    pub fn feed_end(&self) -> i64 {
        self.topic_version(Topic::Feed)
    }

    /// Returns once the feed holds an event past this position.
    pub async fn feed_passed(&self, position: i64) {
        while let end = self.feed_end()
            && end <= position
        {
            self.topic_changed(Topic::Feed, end).await;
        }
    }

    /// Waits for at least one event past this position, through any fault of the ledger.
    pub async fn next_events(&self, after: i64, count_max: usize) -> Vec<FeedEvent> {
        loop {
            self.feed_passed(after).await;
            match until_done(|| self.ledger().feed(after, count_max)).await {
                // The ledger went back to a backup, and the next poll will show it.
                events if events.is_empty() => sleep(RETRY_PAUSE).await,
                events => return events,
            }
        }
    }
}

/// For a job's work on the ledger that is safe to repeat.
pub async fn until_done<T, Work: Future<Output = Result<T, Fault>>>(work: impl Fn() -> Work) -> T {
    loop {
        match work().await {
            Ok(done) => return done,
            Err(fault) if fault.kind() == FaultKind::Rejected => tracing::error!(%fault, "the ledger rejected a job"),
            // The follower logs a ledger that is away.
            Err(_) => {}
        }
        sleep(RETRY_PAUSE).await;
    }
}
