//! Token buckets for any number of keys, in fixed memory and with no lock.
//!
//! A bucket is kept as the instant at which it will be full again, and its *debt* is the time until then. A full
//! bucket needs no entry, so when there is no room the one with the least debt gives way: a crowd of newcomers can
//! neither push out a noisy key nor be mistaken for it.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use doorbuster_core::Moment;

/// One cache line. With `SETS`, a table takes 1 MiB.
const WAYS: usize = 8;
const SETS: usize = 1 << 14;
/// An entry is the top 24 bits of its key over 40 bits of microseconds, which wrap every 12 days.
const TIME_BITS: u32 = 40;
const TIME_MASK: u64 = (1 << TIME_BITS) - 1;
/// A key that comes back within this time of its bucket filling is a repeat visitor.
const REPEAT_WITHIN_US: i64 = 250_000;

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

pub(super) struct Buckets {
    sets: Box<[Set]>,
    /// What one request adds to the debt, and the most debt that a request may leave.
    cost_us: i64,
    debt_max_us: i64,
}

#[derive(Default)]
#[repr(align(64))]
struct Set([AtomicU64; WAYS]);

pub(super) struct Visit {
    /// `Err` holds the time until a request would pass.
    pub verdict: Result<(), Duration>,
    pub is_repeat: bool,
}

impl Buckets {
    pub fn new(rate: Rate) -> Self {
        Self::one_every(Duration::from_secs(1) / rate.per_second, rate.burst)
    }

    pub fn one_every(interval: Duration, burst: u32) -> Self {
        let cost_us = (interval.as_micros() as i64).max(1);
        Self { sets: (0..SETS).map(|_| Set::default()).collect(), cost_us, debt_max_us: cost_us * i64::from(burst) }
    }

    /// `key` must be a well-mixed hash.
    pub fn visit(&self, key: u64, now: Moment) -> Visit {
        let before = self.update(key, now, |debt| Some(debt + self.cost_us).filter(|after| *after <= self.debt_max_us));
        let excess = before.unwrap_or(0).max(0) + self.cost_us - self.debt_max_us;
        Visit {
            verdict: if excess > 0 { Err(micros(excess)) } else { Ok(()) },
            is_repeat: before.is_some_and(|debt| debt > -REPEAT_WITHIN_US),
        }
    }

    /// Undoes a visit that passed.
    pub fn forgive(&self, key: u64, now: Moment) {
        self.update(key, now, |debt| (debt > 0).then_some(debt - self.cost_us));
    }

    /// Takes on the debt that the key has run up on all nodes together.
    pub fn raise(&self, key: u64, debt: Duration, now: Moment) {
        let shared = debt.min(self.shared_debt_max()).as_micros() as i64;
        self.update(key, now, |own| (shared > own).then_some(shared));
    }

    pub fn cost(&self, requests: u32) -> Duration {
        micros(self.cost_us) * requests
    }

    /// Between two exchanges every node may let a burst through, and the key then pays that back.
    pub fn shared_debt_max(&self) -> Duration {
        micros(2 * self.debt_max_us)
    }

    /// Gives the key's debt as it was, negative by the time since it was paid off; `None` if it had no entry.
    fn update(&self, key: u64, now: Moment, change: impl Fn(i64) -> Option<i64>) -> Option<i64> {
        let (now_us, set) = (now.millis().cast_unsigned().wrapping_mul(1000), &self.sets[key as usize % SETS].0);
        let debt_of = |entry: u64| {
            let debt = (entry.wrapping_sub(now_us) << (64 - TIME_BITS)).cast_signed() >> (64 - TIME_BITS);
            // No real debt is this large: the entry is days old, or the clock has stepped back.
            if entry == 0 || debt > 2 * self.debt_max_us { i64::MIN } else { debt }
        };
        loop {
            let entries = set.iter().map(|way| (way, way.load(Relaxed)));
            let own = entries.clone().find(|(_, entry)| entry >> TIME_BITS == key >> TIME_BITS);
            let (way, entry) =
                own.or_else(|| entries.min_by_key(|(_, entry)| debt_of(*entry))).expect("a set has ways");
            let before = own.map(|_| debt_of(entry));
            let Some(after) = change(before.unwrap_or(0).max(0)) else { return before };
            let updated = key & !TIME_MASK | now_us.wrapping_add_signed(after) & TIME_MASK;
            if way.compare_exchange(entry, updated, Relaxed, Relaxed).is_ok() {
                return before;
            }
        }
    }
}

fn micros(count: i64) -> Duration {
    Duration::from_micros(count.unsigned_abs())
}

#[cfg(test)]
mod tests {
    use std::hash::BuildHasher;

    use super::*;

    const NOW: Moment = Moment::from_millis(1_908_014_400_000);
    const RATE: Rate = Rate { per_second: 10, burst: 5 };

    fn key(number: u64) -> u64 {
        foldhash::quality::FixedState::default().hash_one(number)
    }

    fn passed(buckets: &Buckets, number: u64, now: Moment) -> usize {
        (0..100).filter(|_| buckets.visit(key(number), now).verdict.is_ok()).count()
    }

    #[test]
    fn a_key_gets_its_burst_and_then_its_rate() {
        let buckets = Buckets::new(RATE);
        assert_eq!(passed(&buckets, 1, NOW), 5);
        assert_eq!(buckets.visit(key(1), NOW + Duration::from_millis(30)).verdict, Err(Duration::from_millis(70)));
        assert_eq!(passed(&buckets, 1, NOW + Duration::from_millis(300)), 3);
        assert_eq!(passed(&buckets, 1, NOW + Duration::from_secs(60)), 5);
    }

    #[test]
    fn a_million_newcomers_all_pass_and_do_not_free_a_noisy_key() {
        let buckets = Buckets::new(RATE);
        assert_eq!(passed(&buckets, 0, NOW), 5);
        assert!((1..=1_000_000).all(|number| buckets.visit(key(number), NOW).verdict.is_ok()));
        assert_eq!(passed(&buckets, 0, NOW), 0);
    }

    #[test]
    fn a_clock_that_steps_back_locks_nobody_out() {
        let buckets = Buckets::new(RATE);
        assert_eq!(passed(&buckets, 1, NOW + Duration::from_secs(3600)), 5);
        assert_eq!(passed(&buckets, 1, NOW), 5);
    }

    #[test]
    fn debt_from_other_nodes_is_paid_back_up_to_a_bound() {
        let buckets = Buckets::new(RATE);
        buckets.raise(key(1), Duration::from_secs(60), NOW);
        assert_eq!(buckets.visit(key(1), NOW).verdict, Err(Duration::from_millis(600)));
    }
}
