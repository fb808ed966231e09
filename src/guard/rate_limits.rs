//! How often a buyer, an address and everyone together may call.

use std::{hash::Hasher, time::Duration};

use doorbuster_core::{BuyerId, Moment, Refusal};
use foldhash::HashMap;
use parking_lot::Mutex;
use siphasher::sip::SipHasher13;

use super::{
    Address, Seals,
    buckets::{Buckets, Rate},
};
use crate::backends::Spending;

/// Of each limit, between two exchanges with the other nodes.
const REPEATERS_MAX: usize = 16_384;
const SPENDERS_SHARED_MAX: usize = 512;

/// `None` turns a limit off.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    pub per_buyer: Option<Rate>,
    pub per_address: Option<Rate>,
    pub overall: Option<Rate>,
}

pub struct RateLimits {
    buyers: Option<Limit>,
    addresses: Option<Limit>,
    purchases: Option<Limit>,
}

/// Every decision is made from this node's memory. Where nodes share their limits, they only exchange debts.
pub struct Limit {
    buckets: Buckets,
    /// The same on every node and unknown outside, so that nobody can aim at another's bucket.
    hasher: SipHasher13,
    /// Only keys that come again are noted, so a crowd of single visits costs nothing. `None` if nothing is shared.
    repeaters: Option<Mutex<HashMap<u64, Repeats>>>,
}

#[derive(Default)]
struct Repeats {
    visits: u32,
    passed: u32,
}

impl RateLimits {
    pub fn new(rates: Rates, seals: &Seals, is_shared: bool) -> Self {
        let limit = |rate: Option<Rate>, name| {
            rate.map(|rate| Limit {
                buckets: Buckets::new(rate),
                hasher: SipHasher13::new_with_key(&seals.hash_key(name)),
                repeaters: is_shared.then(Mutex::default),
            })
        };
        Self {
            buyers: limit(rates.per_buyer, "buyer"),
            addresses: limit(rates.per_address, "address"),
            purchases: limit(rates.overall, "overall"),
        }
    }

    pub fn check_buyer(&self, buyer: &BuyerId, now: Moment) -> Result<(), Refusal> {
        self.buyers.as_ref().map_or(Ok(()), |limit| limit.check(buyer.as_str(), now))
    }

    /// For requests with no valid credential alone, so that a signed-in buyer never pays for a neighbour.
    pub fn check_stranger(&self, address: Address, now: Moment) -> Result<(), Refusal> {
        self.addresses.as_ref().map_or(Ok(()), |limit| limit.check(&address.to_string(), now))
    }

    /// Comes after [`check_buyer`](Self::check_buyer), so that one buyer's flood cannot use up everyone's share.
    pub fn check_purchase(&self, now: Moment) -> Result<(), Refusal> {
        self.purchases.as_ref().map_or(Ok(()), |limit| limit.check("", now))
    }

    pub fn each(&self) -> impl Iterator<Item = &Limit> {
        [&self.buyers, &self.addresses, &self.purchases].into_iter().flatten()
    }
}

impl Limit {
    /// What the keenest callers have used since the last call, for the other nodes to hear of.
    pub fn take_spending(&self) -> Vec<Spending> {
        let repeaters = self.repeaters.as_ref().map(|noted| std::mem::take(&mut *noted.lock())).unwrap_or_default();
        // One repeat is an ordinary retry.
        let mut keen: Vec<_> = repeaters.into_iter().filter(|(_, repeats)| repeats.visits > 1).collect();
        keen.sort_unstable_by_key(|(_, repeats)| std::cmp::Reverse(repeats.passed));
        let debt_max = self.buckets.shared_debt_max();
        let spending =
            |(key, repeats): (_, Repeats)| Spending { key, cost: self.buckets.cost(repeats.passed), debt_max };
        keen.into_iter().take(SPENDERS_SHARED_MAX).map(spending).collect()
    }

    pub fn raise_debt(&self, key: u64, debt: Duration, now: Moment) {
        self.buckets.raise(key, debt, now);
    }

    fn check(&self, name: &str, now: Moment) -> Result<(), Refusal> {
        let mut hasher = self.hasher;
        hasher.write(name.as_bytes());
        let key = hasher.finish();
        let visit = self.buckets.visit(key, now);
        if let Some(repeaters) = self.repeaters.as_ref().filter(|_| visit.is_repeat) {
            let mut repeaters = repeaters.lock();
            if repeaters.len() < REPEATERS_MAX || repeaters.contains_key(&key) {
                let repeats = repeaters.entry(key).or_default();
                repeats.visits = repeats.visits.saturating_add(1);
                repeats.passed = repeats.passed.saturating_add(visit.verdict.is_ok().into());
            }
        }
        visit.verdict.map_err(Refusal::rate_limited)
    }
}
