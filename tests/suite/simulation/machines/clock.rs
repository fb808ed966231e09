//! Clocks that are wrong, and spells of true time in which something is.

use std::sync::{
    Arc,
    atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
};

use doorbuster_core::{Clock, Moment};

use crate::simulation::{plan::START, world::World};

const SKEW_MAX_MS: u64 = 3000;

pub struct SkewedClock {
    world: Arc<World>,
    skew_ms: AtomicI64,
}

/// The time until which something is frozen, down or full.
#[derive(Default)]
pub struct Spell(AtomicU64);

impl SkewedClock {
    pub fn new(world: Arc<World>) -> Self {
        Self { world, skew_ms: AtomicI64::new(0) }
    }

    /// As on a machine that lost power, and resumes from the time that it last saved.
    pub fn fall_back(&self) {
        let skew_ms = self.skew_ms.load(Relaxed) - self.world.dice.within(0..SKEW_MAX_MS).cast_signed();
        self.set_skew(skew_ms.max(-SKEW_MAX_MS.cast_signed()));
    }

    /// Forwards or back, by up to twice the largest skew.
    pub fn step(&self) {
        self.set_skew(self.world.dice.within(0..2 * SKEW_MAX_MS).cast_signed() - SKEW_MAX_MS.cast_signed());
    }

    pub fn leap(&self, span: std::time::Duration) {
        self.set_skew(self.skew_ms.load(Relaxed) + span.as_millis() as i64);
    }

    fn set_skew(&self, skew_ms: i64) {
        self.world.note(format_args!("a clock is now off by {skew_ms} ms"));
        self.skew_ms.store(skew_ms, Relaxed);
    }
}

impl Clock for SkewedClock {
    fn now(&self) -> Moment {
        Moment::from_millis(START.millis() + self.world.now_ms().cast_signed() + self.skew_ms.load(Relaxed))
    }
}

impl Spell {
    pub fn last_until(&self, end_ms: u64) {
        self.0.fetch_max(end_ms, Relaxed);
    }

    pub fn end_ms(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn is_on(&self, world: &World) -> bool {
        world.now_ms() < self.end_ms()
    }
}
