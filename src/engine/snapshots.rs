//! Every sale as this node last saw it, with the set of those who ordered in it.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use doorbuster_core::{Moment, Roster, Sale, SaleId, Tag};
use doorbuster_ledger::{BuyerTags, EntryChanges};
use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use super::feed::Unfed;

/// An ended sale keeps its set this long, for the crowd that is still retrying.
const AFTERMATH: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Snapshots {
    sales: RwLock<HashMap<SaleId, RwLock<Snapshot>>>,
    /// The current sales that have a line, or have had one.
    with_lines: Mutex<BTreeSet<SaleId>>,
    roster_wanted: Notify,
    /// When old sales were last forgotten. A late retry in one must not have its whole line read again.
    forgotten_at_ms: AtomicI64,
    /// Commits of unknown fate so far, and how many of them a poll has since covered.
    doubts_raised: AtomicU64,
    doubts_settled: AtomicU64,
    pub unfed: Unfed,
}

pub(super) struct Snapshot {
    pub sale: Arc<Sale>,
    buyers: HashSet<Tag>,
    /// `buyers` holds those of the orders up to this place.
    pub places: i64,
    pub roster: Roster,
}

impl Snapshots {
    pub fn read<T>(&self, id: &SaleId, look: impl FnOnce(&Snapshot) -> T) -> Option<T> {
        Some(look(&self.sales.read().get(id)?.read()))
    }

    /// Advances the counts and the set in one step. What is older than the snapshot is ignored, so the writer and
    /// the follower need no order between them.
    pub fn publish(&self, sale: Sale, buyers: Option<&BuyerTags>, entries: &EntryChanges) {
        self.unfed.note(&sale);
        let sale = Arc::new(sale);
        let advance = |snapshot: &mut Snapshot| {
            if sale.version > snapshot.sale.version {
                snapshot.sale = sale.clone();
            }
            buyers.inspect(|buyers| snapshot.add(buyers));
            let has_line = sale.rules.line.is_some() || sale.line.entries > 0;
            if has_line && is_current(&snapshot.sale, Moment::from_millis(self.forgotten_at_ms.load(SeqCst))) {
                snapshot.roster.learn(&sale, entries.after, &entries.entries);
                self.with_lines.lock().insert(sale.id.clone());
                if snapshot.is_behind_line() || snapshot.roster.draw_to_arrange(&snapshot.sale).is_some() {
                    self.roster_wanted.notify_one();
                }
            }
        };
        if let Some(snapshot) = self.sales.read().get(&sale.id) {
            return advance(&mut snapshot.write());
        }
        let new = || {
            RwLock::new(Snapshot {
                sale: sale.clone(),
                buyers: HashSet::default(),
                places: 0,
                roster: Roster::default(),
            })
        };
        advance(self.sales.write().entry(sale.id.clone()).or_insert_with(new).get_mut());
    }

    pub fn add_buyers(&self, id: &SaleId, buyers: &BuyerTags) {
        if let Some(snapshot) = self.sales.read().get(id) {
            snapshot.write().add(buyers);
        }
    }

    pub fn edit_roster(&self, id: &SaleId, edit: impl FnOnce(&mut Roster, &Sale)) {
        if let Some(snapshot) = self.sales.read().get(id) {
            let Snapshot { roster, sale, .. } = &mut *snapshot.write();
            edit(roster, sale);
        }
    }

    pub fn with_lines(&self) -> Vec<SaleId> {
        self.with_lines.lock().iter().cloned().collect()
    }

    pub fn keeps_roster(&self, id: &SaleId) -> bool {
        self.with_lines.lock().contains(id)
    }

    /// Returns once a roster has fallen behind its line, or has a draw to be arranged by.
    pub async fn roster_wanted(&self) {
        self.roster_wanted.notified().await;
    }

    pub fn count(&self) -> usize {
        self.sales.read().len()
    }

    /// In the order of their ids.
    pub fn current(&self, now: Moment) -> Vec<Arc<Sale>> {
        let all = self.sales.read().values().map(|snapshot| snapshot.read().sale.clone()).collect::<Vec<_>>();
        let mut current: Vec<_> = all.into_iter().filter(|sale| is_current(sale, now)).collect();
        current.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        current
    }

    /// Frees the sets and rosters of sales that are long over. A keyed claim for one then goes on to the ledger.
    pub fn forget_old_buyers(&self, now: Moment) {
        self.forgotten_at_ms.store(now.millis(), SeqCst);
        for snapshot in self.sales.read().values() {
            let mut snapshot = snapshot.write();
            if !is_current(&snapshot.sale, now) {
                (snapshot.buyers, snapshot.places, snapshot.roster) = Default::default();
                self.with_lines.lock().remove(&snapshot.sale.id);
            }
        }
    }

    pub fn raise_doubt(&self) {
        self.doubts_raised.fetch_add(1, SeqCst);
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubts_settled.load(SeqCst) != self.doubts_raised.load(SeqCst)
    }

    /// Runs a poll, which if it passes settles the doubts that were raised before it began.
    pub async fn settle_doubts<T, E>(&self, poll: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let raised = self.doubts_raised.load(SeqCst);
        poll.await.inspect(|_| self.doubts_settled.store(raised, SeqCst))
    }
}

impl Snapshot {
    /// True of everyone until the set has caught up with the counts.
    pub fn may_have_ordered(&self, buyer: Tag) -> bool {
        self.places < self.sale.orders_placed || self.has_seen(buyer)
    }

    pub fn is_behind_line(&self) -> bool {
        self.roster.changes() < self.sale.line.changes
    }

    pub fn has_seen(&self, buyer: Tag) -> bool {
        self.buyers.contains(&buyer)
    }

    /// Tags that start past `places` would leave a hole, and are left for the follower to read again.
    fn add(&mut self, buyers: &BuyerTags) {
        let unseen = usize::try_from(self.places - buyers.after_place).ok().and_then(|seen| buyers.tags.get(seen..));
        let unseen = unseen.unwrap_or_default();
        self.buyers.extend(unseen);
        self.places += unseen.len() as i64;
    }
}

fn is_current(sale: &Sale, now: Moment) -> bool {
    let last_activity = sale.ends_at.filter(|end| *end <= now).map_or(sale.changed_at, |end| end.max(sale.changed_at));
    !sale.has_ended(now) || now.since(last_activity) < AFTERMATH
}
