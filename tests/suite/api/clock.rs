//! A clock that moves only when it is set, and that can stall the embedded ledger.

use doorbuster_core::{Clock, Moment};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{RwLock, RwLockWriteGuard},
};

pub struct ManualClock {
    now: Mutex<Moment>,
    stall: RwLock<()>,
}

impl ManualClock {
    pub fn at(time: &str) -> Self {
        Self { now: Mutex::new(time.parse().unwrap()), stall: RwLock::new(()) }
    }

    pub fn set(&self, time: &str) {
        *self.now.lock() = time.parse().unwrap();
    }

    /// Every batch reads the time, so none is decided until the guard is dropped.
    pub async fn stall_ledger(&self) -> RwLockWriteGuard<'_, ()> {
        self.stall.write().await
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Moment {
        // Only the ledger's threads are outside the runtime.
        if Handle::try_current().is_err() {
            drop(self.stall.blocking_read());
        }
        *self.now.lock()
    }
}
