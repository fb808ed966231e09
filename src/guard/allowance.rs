//! A slow limit on what is costly or can be guessed, such as tries of a password.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    sync::OnceLock,
    time::Duration,
};

use doorbuster_core::{Moment, Refusal};

use super::buckets::Buckets;

/// A token bucket for each key, on this node alone.
pub struct Allowance {
    /// A node on which nobody signs in never pays for the table.
    buckets: OnceLock<Buckets>,
    one_every: Duration,
    burst: u32,
    hasher: RandomState,
}

impl Allowance {
    pub fn new(one_every: Duration, burst: u32) -> Self {
        Self { buckets: OnceLock::new(), one_every, burst, hasher: RandomState::new() }
    }

    pub fn take(&self, key: impl Hash, now: Moment) -> Result<(), Refusal> {
        self.buckets().visit(self.hasher.hash_one(key), now).verdict.map_err(Refusal::rate_limited)
    }

    /// For a try that turned out not to count. Taking first keeps tries that run side by side within the limit.
    pub fn give_back(&self, key: impl Hash, now: Moment) {
        self.buckets().forgive(self.hasher.hash_one(key), now);
    }

    fn buckets(&self) -> &Buckets {
        self.buckets.get_or_init(|| Buckets::one_every(self.one_every, self.burst))
    }
}
