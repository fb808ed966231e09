//! Follows the changes to products, and knows from memory which SKUs may exist and when each last changed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration,
};

use doorbuster_core::{Refusal, Sku};
use doorbuster_ledger::{Fault, OutboxPosition, Topic};
use fastbloom::AtomicBloomFilter;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::stable_hash;
use crate::engine::Engine;

/// 2 MiB, which lets one unknown SKU in a thousand pass with a million products.
const FILTER_BITS: usize = 1 << 24;
const FILTER_HASHES: u32 = 6;
/// 512 KiB. SKUs that share a slot are only read again more often than they need be.
const STAMP_SLOTS: usize = 1 << 16;
const CHANGES_PER_READ: usize = 4096;
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(200);
const WAIT_TIME_MAX: Duration = Duration::from_secs(5);

pub(super) struct Outbox {
    engine: Arc<Engine>,
    filter: AtomicBloomFilter,
    /// The id of the last edition that changed a SKU of the slot. All nodes come to the same one.
    stamps: Box<[AtomicI64]>,
    /// The newest version that this node has published, which it knows before any poll shows it.
    written: AtomicI64,
    was_written: Notify,
    pub progress: Progress,
}

/// The catalog's version up to which a reader of the outbox has applied everything; `None` while it is starting.
#[derive(Default)]
pub(super) struct Progress(watch::Sender<Option<i64>>);

impl Progress {
    pub fn get(&self) -> Option<i64> {
        *self.0.borrow()
    }

    pub fn set(&self, version: Option<i64>) {
        self.0.send_replace(version);
    }

    /// Waits for some seconds at most.
    pub async fn reach(&self, version: i64) -> Result<(), Refusal> {
        if self.get() >= Some(version) {
            return Ok(());
        }
        let mut progress = self.0.subscribe();
        timeout(WAIT_TIME_MAX, progress.wait_for(|at| *at >= Some(version))).await.map(drop).or(Err(Refusal::Busy))
    }

    /// Returns the version once it is another than `seen`.
    pub async fn moved_from(&self, seen: Option<i64>) -> Option<i64> {
        self.0.subscribe().wait_for(|at| at.is_some() && *at != seen).await.ok().and_then(|at| *at)
    }
}

impl Outbox {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            filter: AtomicBloomFilter::with_num_bits(FILTER_BITS).hashes(FILTER_HASHES),
            stamps: (0..STAMP_SLOTS).map(|_| AtomicI64::new(0)).collect(),
            written: AtomicI64::new(0),
            was_written: Notify::new(),
            progress: Progress::default(),
        }
    }

    /// What is read from the ledger after this call stays true for as long as the stamp is the same. `None` if the
    /// product had never existed at the version that [`progress`](Self::progress) shows.
    pub fn stamp(&self, sku: &Sku) -> Option<i64> {
        let hash = stable_hash(sku.as_str());
        self.filter.contains_hash(hash).then(|| self.stamps[hash as usize % STAMP_SLOTS].load(SeqCst))
    }

    pub fn note_written(&self, version: i64) {
        self.written.fetch_max(version, SeqCst);
        self.was_written.notify_one();
    }

    /// Returns once the stamps show all that was published before this call, on any node.
    pub async fn catch_up(&self) -> Result<(), Refusal> {
        let polled = self.engine.fresh_topic_version(Topic::Products).await?;
        self.progress.reach(polled.max(self.written.load(SeqCst))).await
    }

    pub async fn follow(&self) {
        let mut position = OutboxPosition::default();
        loop {
            let seen = self.engine.topic_version(Topic::Products);
            let has_products = seen > 0 || self.written.load(SeqCst) > 0;
            // The engine's follower logs a ledger that fails.
            if has_products && self.read_on(&mut position).await.is_err() {
                sleep(RETRY_PAUSE).await;
                continue;
            }
            self.progress.set(Some(position.version));
            tokio::select! {
                () = self.engine.topic_changed(Topic::Products, seen) => {}
                () = self.was_written.notified() => {}
            }
        }
    }

    async fn read_on(&self, position: &mut OutboxPosition) -> Result<(), Fault> {
        loop {
            let Some(page) = self.engine.ledger().product_changes(position.clone(), false, CHANGES_PER_READ).await?
            else {
                self.progress.set(None);
                self.written.store(0, SeqCst);
                self.stamps.iter().for_each(|stamp| stamp.store(0, SeqCst));
                *position = OutboxPosition::default();
                continue;
            };
            for change in page.changes {
                let hash = stable_hash(change.row.sku.as_str());
                self.stamps[hash as usize % STAMP_SLOTS].store(change.edition, SeqCst);
                self.filter.insert_hash(hash);
            }
            *position = page.reached;
            if page.is_last {
                return Ok(());
            }
        }
    }
}
