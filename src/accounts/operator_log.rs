//! Records who changes what: an entry is committed before its change is made, and completed after it.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use axum::http::{Method, StatusCode, Uri};
use doorbuster_core::{KeyName, Refusal};
use doorbuster_ledger::LogEntry;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::redaction;
use crate::{engine::Engine, guard::Address, inbox::Inbox};

/// With the largest bodies, a batch still fits MariaDB's default packet of 16 MiB.
const BATCH_SIZE_MAX: usize = 512;
const WAITING_MAX: usize = 32 * BATCH_SIZE_MAX;
/// A read-only key must not be able to fill the ledger with its refusals.
const REFUSALS_PER_DAY_MAX: u32 = 200;
const DAY_MS: i64 = 24 * 3_600_000;

/// A request as it came, secrets and all.
pub struct Change<'a> {
    pub key: KeyName,
    pub address: Address,
    pub method: &'a Method,
    pub uri: &'a Uri,
    pub body: &'a [u8],
}

pub struct OperatorLog {
    engine: Arc<Engine>,
    waiting: Inbox<Write>,
    next_serial: AtomicI64,
    /// The day, and how many changes each read-only key has tried in it.
    refusals: Mutex<(i64, HashMap<KeyName, u32>)>,
}

struct Write {
    entry: Option<LogEntry>,
    /// Dropped if the batch fails.
    committed: Option<oneshot::Sender<()>>,
}

impl OperatorLog {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            waiting: Inbox::new(WAITING_MAX),
            next_serial: rand::random_range(0..1 << 62).into(),
            refusals: Mutex::default(),
        }
    }

    /// Counts a change that a read-only key tries, and says whether it is still to be logged.
    pub fn count_refusal(&self, key: &KeyName) -> bool {
        let (today, mut refusals) = (self.engine.now().millis() / DAY_MS, self.refusals.lock());
        if refusals.0 != today {
            *refusals = (today, HashMap::new());
        }
        let count = refusals.1.entry(key.clone()).or_default();
        *count = count.saturating_add(1);
        *count <= REFUSALS_PER_DAY_MAX
    }

    /// The change may be made only after `Ok`.
    pub async fn open(&self, change: Change<'_>) -> Result<LogEntry, Refusal> {
        let entry = LogEntry {
            at: self.engine.now(),
            serial: self.next_serial.fetch_add(1, Relaxed),
            key: change.key,
            address: change.address.to_string(),
            method: change.method.to_string(),
            path: redaction::path(change.uri),
            body: redaction::body(change.body),
            status: None,
        };
        self.commit(Some(entry.clone())).await?;
        Ok(entry)
    }

    /// The answer does not wait for this, which joins the next batch.
    pub fn complete(&self, mut entry: LogEntry, status: StatusCode) {
        entry.status = Some(status.as_u16().into());
        // A misspelt field may hold a secret that was not recognised.
        entry.body.take_if(|_| status == StatusCode::UNPROCESSABLE_ENTITY);
        let _ = self.waiting.offer(Write { entry: Some(entry), committed: None });
    }

    /// Returns once all that this node has answered is in the ledger, or has failed to get there.
    pub async fn flush(&self) {
        let _ = self.commit(None).await;
    }

    /// Runs until it is dropped.
    pub async fn run(&self) {
        loop {
            let mut batch = self.waiting.next_batch(BATCH_SIZE_MAX).await;
            let entries: Vec<_> = batch.iter_mut().filter_map(|write| write.entry.take()).collect();
            if !entries.is_empty()
                && let Err(fault) = self.engine.ledger().write_log(entries).await
            {
                tracing::warn!(%fault, "cannot write the operators' log");
                continue;
            }
            batch.into_iter().filter_map(|write| write.committed).for_each(|committed| _ = committed.send(()));
        }
    }

    async fn commit(&self, entry: Option<LogEntry>) -> Result<(), Refusal> {
        let (committed, heard) = oneshot::channel();
        self.waiting.offer(Write { entry, committed: Some(committed) })?;
        heard.await.map_err(|_| Refusal::Busy)
    }
}
