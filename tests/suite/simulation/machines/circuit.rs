//! A node's line to the gate or the broker. As with the real ones, a failure closes it until the server is back.

use std::{future::pending, sync::Arc};

use doorbuster::backends::Outage;

use super::{clock::Spell, process::Process};

const RECONNECT_MS: u64 = 250;
const CALL_TIME_MAX_MS: u64 = 1500;

pub struct Circuit {
    pub process: Arc<Process>,
    broken: Spell,
}

impl Circuit {
    pub fn new(process: Arc<Process>) -> Self {
        Self { process, broken: Spell::default() }
    }

    pub fn is_up(&self) -> bool {
        !self.broken.is_on(&self.process.world)
    }

    /// `serve` is the server's part, and gives `None` if its answer is lost.
    pub async fn call<T>(&self, outage: &Spell, serve: impl FnOnce() -> Option<T>) -> Result<T, Outage> {
        let world = &self.process.world;
        if !self.is_up() {
            return Err(Outage::NotTried);
        }
        self.travel().await;
        let answer = if outage.is_on(world) { None } else { serve() };
        if answer.is_none() {
            world.wait_until(world.fault_end_ms(0..world.dice.pick(&[1, CALL_TIME_MAX_MS]))).await;
            self.broken.last_until(outage.end_ms().max(world.now_ms()) + RECONNECT_MS);
        }
        self.travel().await;
        answer.ok_or(Outage::Tried)
    }

    /// Never returns to a process that has died.
    pub async fn travel(&self) {
        self.process.world.wait(0..3).await;
        if !self.process.survives().await {
            pending::<()>().await;
        }
    }
}
