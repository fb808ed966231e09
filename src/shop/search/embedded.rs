//! This node's own index. It is built from the outbox at each start, in the background, so it is never out of step.

use std::sync::Arc;

use doorbuster_core::Refusal;
use doorbuster_ledger::{Fault, Ledger, OutboxPosition, SearchIndex};
use tokio::{
    sync::{Mutex, Semaphore},
    time::sleep,
};

use super::entry_of;
use crate::{
    engine::Failure,
    shop::{
        off_thread,
        outbox::{Progress, RETRY_PAUSE},
    },
};

/// Searches wait while this many are indexed.
const CHANGES_PER_WRITE: usize = 1000;
const READS_WAITING_MAX: usize = 512;

/// One call at a time, so that a crowd of searches takes at most one core from a sale.
type Shared = Arc<Mutex<SearchIndex>>;

pub(super) struct Embedded {
    ledger: Ledger,
    index: Shared,
    /// Held while the index is fed or replaced.
    position: Mutex<OutboxPosition>,
    reads: Semaphore,
    pub progress: Progress,
}

impl Embedded {
    pub fn new(ledger: Ledger) -> Result<Self, Fault> {
        Ok(Self {
            ledger,
            index: Arc::new(Mutex::new(SearchIndex::new()?)),
            position: Mutex::default(),
            reads: Semaphore::new(READS_WAITING_MAX),
            progress: Progress::default(),
        })
    }

    /// An index that is still being built would give wrong answers, so this waits for it.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&SearchIndex) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Failure> {
        let _place = self.reads.try_acquire().or(Err(Refusal::Busy))?;
        self.progress.reach(0).await?;
        let index = self.index.clone().lock_owned().await;
        Ok(off_thread(move || read(&index)).await?)
    }

    pub async fn follow(&self, changes: &Progress) {
        let (mut seen, mut is_failing) = (None, false);
        loop {
            let version = changes.moved_from(seen).await;
            let mut position = self.position.lock().await;
            let fed = if version == Some(0) { Ok(()) } else { self.feed(&self.index, &mut position).await };
            if let Err(fault) = fed {
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!(%fault, "cannot update the embedded search index");
                }
                sleep(RETRY_PAUSE).await;
                continue;
            }
            self.progress.set(Some(position.version));
            (seen, is_failing) = (version, false);
        }
    }

    /// Gives the number of products.
    pub async fn rebuild(&self) -> Result<i64, Failure> {
        let (fresh, mut reached) = (Arc::new(Mutex::new(SearchIndex::new()?)), OutboxPosition::default());
        self.feed(&fresh, &mut reached).await?;
        let mut position = self.position.lock().await;
        self.feed(&fresh, &mut reached).await?;
        std::mem::swap(&mut *self.index.lock().await, &mut *fresh.lock().await);
        *position = reached;
        drop(position);
        off_thread(|| drop(fresh)).await;
        self.read(SearchIndex::count).await
    }

    async fn feed(&self, index: &Shared, position: &mut OutboxPosition) -> Result<(), Fault> {
        loop {
            let Some(page) = self.ledger.product_changes(position.clone(), true, CHANGES_PER_WRITE).await? else {
                (*index.lock().await, *position) = (SearchIndex::new()?, OutboxPosition::default());
                continue;
            };
            let index = index.clone();
            off_thread(move || {
                let entries = page.changes.iter().map(|change| (change.row.sku.clone(), entry_of(change))).collect();
                index.blocking_lock().put(&entries)
            })
            .await?;
            *position = page.reached;
            if page.is_last {
                return Ok(());
            }
        }
    }
}
