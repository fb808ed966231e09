//! Polls the ledger for sales that have changed, and keeps the snapshots up with it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use doorbuster_core::{Moment, Refusal, Sale, SaleId};
use doorbuster_ledger::{EntryChanges, Fault, VersionQuery};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, SetOnce},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{State, rosters::ENTRIES_PER_READ};

/// With nobody waiting. It bounds how long another node's change goes unseen.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// However many wait, the ledger gets at most 50 polls a second from a node.
const POLL_GAP_MIN: Duration = Duration::from_millis(20);
/// A poll asks only about sales that changed lately. A commit can land well after the time that it carries...
const COMMIT_LAG_MAX_MS: i64 = 10_000;
/// ...and in case one was later still, every sale is compared this often, or a millisecond per sale if that is longer.
const SWEEP_INTERVAL: Duration = Duration::from_secs(4);
/// Of one poll. Ids that this node does not know get only half the room, so that made-up ones cannot take it all.
const NAMED_MAX: usize = 4094;
const SALES_PER_READ: usize = 256;
const BUYERS_PER_READ: i64 = 32_768;
const LOAD_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Follower {
    state: Arc<State>,
    next_poll: Mutex<NextPoll>,
    someone_waits: Notify,
    buyers_missing: Notify,
}

/// Who waits for the poll that has not begun yet.
#[derive(Default)]
struct NextPoll {
    named: BTreeSet<SaleId>,
    /// Unlike a `watch`, this wakes its waiters in a fixed order, which a seeded simulation needs.
    passed: Arc<SetOnce<bool>>,
}

impl Follower {
    pub async fn start(state: Arc<State>) -> Result<Self, Fault> {
        let follower =
            Self { state, next_poll: Mutex::default(), someone_waits: Notify::new(), buyers_missing: Notify::new() };
        follower.poll(VersionQuery { changed_since: Moment::EPOCH, named: Vec::new() }).await?;
        follower.state.snapshots.forget_old_buyers(follower.state.clock.now());
        follower.state.metrics.ledger_up.set(1);
        Ok(follower)
    }

    /// Returns once the sale's snapshot shows all that was committed before this call.
    pub async fn catch_up(&self, sale: &SaleId) -> Result<(), Refusal> {
        let passed = {
            let mut next = self.next_poll.lock();
            if !next.named.contains(sale) {
                let is_known = self.state.snapshots.read(sale, |_| ()).is_some();
                if next.named.len() >= if is_known { NAMED_MAX } else { NAMED_MAX / 2 } {
                    return Err(Refusal::Busy);
                }
                next.named.insert(sale.clone());
                self.someone_waits.notify_one();
            }
            next.passed.clone()
        };
        passed.wait().await.then_some(()).ok_or(Refusal::Busy)
    }

    /// Like [`catch_up`](Self::catch_up), for the topics' versions.
    pub async fn next_poll(&self) -> Result<(), Refusal> {
        let passed = self.next_poll.lock().passed.clone();
        self.someone_waits.notify_one();
        passed.wait().await.then_some(()).ok_or(Refusal::Busy)
    }

    pub async fn follow(&self) {
        let (mut polled_at, mut sweep_at) = (self.state.clock.now(), Instant::now() + SWEEP_INTERVAL);
        let mut is_failing = false;
        loop {
            let _ = timeout(POLL_INTERVAL, self.someone_waits.notified()).await;
            let began = Instant::now();
            let NextPoll { named, passed } = std::mem::take(&mut *self.next_poll.lock());
            let query = if began >= sweep_at {
                VersionQuery { changed_since: Moment::EPOCH, named: Vec::new() }
            } else {
                let since = polled_at.min(self.state.clock.now()).millis() - COMMIT_LAG_MAX_MS;
                VersionQuery { changed_since: Moment::from_millis(since), named: named.into_iter().collect() }
            };
            let polled = self.state.snapshots.settle_doubts(self.poll(query)).await;
            let _ = passed.set(polled.is_ok());
            match polled {
                Ok(now) => {
                    self.state.metrics.ledger_up.set(1);
                    polled_at = now;
                    if began >= sweep_at {
                        sweep_at =
                            began + SWEEP_INTERVAL.max(Duration::from_millis(self.state.snapshots.count() as u64));
                        self.state.snapshots.forget_old_buyers(now);
                    }
                    if std::mem::take(&mut is_failing) {
                        tracing::info!("the ledger answers again");
                    }
                }
                Err(fault) => {
                    self.state.metrics.ledger_up.set(0);
                    self.state.metrics.ledger_faults.inc();
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%fault, "cannot poll the ledger");
                    }
                }
            }
            sleep_until(began + POLL_GAP_MIN).await;
        }
    }

    /// Reads the sets that are too far behind for a poll, a page at a time, so that polls never wait for them.
    pub async fn load_buyers(&self) {
        loop {
            for sale in self.state.snapshots.current(self.state.clock.now()) {
                // The poll reports a ledger that fails; here it is enough to come back later.
                if self.load_buyers_of(&sale.id).await.is_err() {
                    sleep(LOAD_INTERVAL).await;
                    self.buyers_missing.notify_one();
                    break;
                }
            }
            let _ = timeout(SWEEP_INTERVAL, self.buyers_missing.notified()).await;
        }
    }

    async fn load_buyers_of(&self, id: &SaleId) -> Result<(), Fault> {
        let gap = || self.state.snapshots.read(id, |snapshot| (snapshot.places, snapshot.sale.orders_placed));
        while let Some((after, last)) = gap().filter(|(after, last)| after < last) {
            let buyers = self.state.ledger.buyer_tags(id.clone(), after, last.min(after + BUYERS_PER_READ)).await?;
            if buyers.tags.is_empty() {
                // Rows are missing, which the audit reports. Until then, everyone goes on to the ledger.
                break;
            }
            self.state.snapshots.add_buyers(id, &buyers);
        }
        Ok(())
    }

    /// Gives the ledger's time.
    async fn poll(&self, query: VersionQuery) -> Result<Moment, Fault> {
        let State { ledger, clock, snapshots, topics, metrics } = &*self.state;
        metrics.ledger_polls.inc();
        let asked_at = clock.now();
        let found = ledger.versions(query).await?;
        clock.correct(asked_at, found.now);

        found.topics.iter().for_each(|(topic, version)| topics.publish(*topic, *version));
        let is_newer = |(id, version): &(SaleId, i64)| snapshots.read(id, |seen| seen.sale.version) < Some(*version);
        let changed: Vec<_> = found.versions.into_iter().filter(is_newer).map(|(id, _)| id).collect();
        for ids in changed.chunks(SALES_PER_READ) {
            for sale in ledger.changed_sales(ids.to_vec()).await? {
                self.advance(sale).await?;
            }
        }
        Ok(found.now)
    }

    async fn advance(&self, sale: Sale) -> Result<(), Fault> {
        let State { ledger, snapshots, .. } = &*self.state;
        let places = snapshots.read(&sale.id, |seen| seen.places);
        let buyers = match places.filter(|places| (1..=BUYERS_PER_READ).contains(&(sale.orders_placed - places))) {
            Some(places) => Some(ledger.buyer_tags(sale.id.clone(), places, sale.orders_placed).await?),
            None => None,
        };
        let is_behind = buyers.is_none() && places.unwrap_or(0) < sale.orders_placed;
        let changes = snapshots.read(&sale.id, |seen| seen.roster.changes());
        let entries =
            match changes.filter(|changes| (1..=ENTRIES_PER_READ as i64).contains(&(sale.line.changes - changes))) {
                Some(after) => ledger.changed_entries(sale.id.clone(), after, ENTRIES_PER_READ).await?,
                None => EntryChanges::default(),
            };
        snapshots.publish(sale, buyers.as_ref(), &entries);
        if is_behind {
            self.buyers_missing.notify_one();
        }
        Ok(())
    }
}
