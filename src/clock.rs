//! The machine's clock, and a node's estimate of the ledger's.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::SystemTime,
};

use doorbuster_core::{Clock, Moment};

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Moment {
        Moment::EPOCH + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}

/// A local clock plus an offset, so that all nodes open a sale when the ledger does.
pub(crate) struct LedgerClock {
    local: Arc<dyn Clock>,
    offset_ms: AtomicI64,
}

impl LedgerClock {
    pub fn new(local: Arc<dyn Clock>) -> Self {
        Self { local, offset_ms: AtomicI64::new(0) }
    }

    pub fn now(&self) -> Moment {
        Moment::from_millis(self.local.now().millis() + self.offset_ms.load(Relaxed))
    }

    /// The ledger read its clock at some point since `asked_at`, a reading of this one. The offset moves only as
    /// far as that proves it wrong, so a slow answer does not disturb it.
    pub fn correct(&self, asked_at: Moment, ledger_said: Moment) {
        let answered_at = self.now();
        let nearest = ledger_said.max(asked_at).min(answered_at);
        self.offset_ms.fetch_add(ledger_said.millis() - nearest.millis(), Relaxed);
    }
}
