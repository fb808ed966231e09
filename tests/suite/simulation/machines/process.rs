//! One life of a node, which can freeze or die at any await.
//!
//! The engine spawns tasks that cannot be wrapped. They stop at their next call to a server instead, which nobody
//! outside the node can tell from stopping at once.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::clock::Spell;
use crate::simulation::{faults::Fault, world::World};

pub struct Process {
    pub world: Arc<World>,
    pub name: String,
    /// From the ledger.
    pub cut_off: Spell,
    frozen: Spell,
    death: CancellationToken,
}

impl Process {
    pub fn new(world: Arc<World>, name: String) -> Arc<Self> {
        let (cut_off, frozen) = Default::default();
        Arc::new(Self { world, name, cut_off, frozen, death: CancellationToken::new() })
    }

    pub fn kill(&self) {
        self.world.note(format_args!("{} dies", self.name));
        self.death.cancel();
    }

    /// Sometimes for longer than its leases, its locks and its claims last.
    pub fn freeze(&self) {
        self.frozen.last_until(self.world.fault_end_ms(20..4000));
        self.world.note(format_args!("{} freezes until {}", self.name, self.frozen.end_ms()));
    }

    pub fn is_dead(&self) -> bool {
        self.death.is_cancelled()
    }

    /// Stands on either side of a call to a server. False if the process did not live through it.
    pub async fn survives(&self) -> bool {
        if self.world.strikes(Fault::CrashAtCall) {
            self.kill();
        } else if self.world.strikes(Fault::FreezeAtCall) {
            self.freeze();
        }
        self.thaw().await;
        !self.is_dead()
    }

    /// Runs the work as part of this process. `None` if the process dies first.
    pub async fn host<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut death) = (pin!(work), pin!(self.death.cancelled()));
        let mut thaw = None;
        poll_fn(|context| {
            if death.as_mut().poll(context).is_ready() {
                return Poll::Ready(None);
            }
            if self.frozen.is_on(&self.world) {
                std::task::ready!(thaw.get_or_insert_with(|| self.thaw().boxed()).poll_unpin(context));
            }
            thaw = None;
            work.as_mut().poll(context).map(|output| (!self.is_dead()).then_some(output))
        })
        .await
    }

    async fn thaw(&self) {
        while self.frozen.is_on(&self.world) && !self.is_dead() {
            self.death.run_until_cancelled(self.world.wait_until(self.frozen.end_ms())).await;
        }
    }
}
