//! The gate in memory: one shard of what the Redis script keeps, with the same lifetimes.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use doorbuster::backends::{Gate, ItemKey, Outage, PermitRequest};
use doorbuster_core::{Moment, Tag};
use parking_lot::Mutex;

use super::{circuit::Circuit, clock::Spell, process::Process};
use crate::simulation::faults::Fault;

const PERIOD_MS: i64 = 2000;
const NOTES_LIFE_MS: u64 = 4000;
const PERMITS_LIFE_MS: u64 = 2000;

#[derive(Default)]
pub struct Permits {
    pub outage: Spell,
    keys: Mutex<Keys>,
}

#[derive(Clone, Default)]
struct Keys {
    permits: BTreeMap<ItemKey, i64>,
    permits_end_ms: u64,
    /// By period, which is the caller's, while lifetimes are the server's.
    notes: BTreeMap<i64, Notes>,
}

#[derive(Clone, Default)]
struct Notes {
    waiting: BTreeMap<Tag, (ItemKey, i64)>,
    end_ms: u64,
}

pub struct GateLink {
    permits: Arc<Permits>,
    circuit: Circuit,
}

impl Permits {
    pub fn flush(&self) {
        *self.keys.lock() = Keys::default();
    }

    /// Fails over to a replica that missed all that happened during `lag`.
    pub async fn revert_after(&self, lag: impl Future<Output = ()>) {
        let stale = self.keys.lock().clone();
        lag.await;
        *self.keys.lock() = stale;
    }
}

impl Keys {
    fn expire(&mut self, now_ms: u64) {
        self.notes.retain(|_, notes| now_ms < notes.end_ms);
        if now_ms >= self.permits_end_ms {
            self.permits.clear();
        }
    }

    fn notes_at(&mut self, now: Moment) -> impl Iterator<Item = &mut BTreeMap<Tag, (ItemKey, i64)>> {
        let period = now.millis() / PERIOD_MS;
        self.notes.range_mut(period - 1..=period).map(|(_, notes)| &mut notes.waiting)
    }

    fn take(&mut self, request: &PermitRequest, now: Moment, now_ms: u64) -> bool {
        let is_noted = self.notes_at(now).any(|waiting| waiting.contains_key(&request.buyer));
        let notes = self.notes.entry(now.millis() / PERIOD_MS).or_default();
        notes.end_ms = now_ms + NOTES_LIFE_MS;
        let Some(left) = self.permits.get_mut(&request.item).filter(|_| !is_noted) else { return true };
        if *left < request.units {
            return false;
        }
        *left -= request.units;
        notes.waiting.insert(request.buyer, (request.item.clone(), request.units));
        true
    }

    fn waiting_for(&mut self, item: &ItemKey, now: Moment) -> i64 {
        let notes = self.notes_at(now).flat_map(|waiting| waiting.values());
        notes.filter(|(wanted, _)| wanted == item).map(|(_, units)| units).sum()
    }
}

impl GateLink {
    pub fn new(permits: Arc<Permits>, process: Arc<Process>) -> Self {
        Self { permits, circuit: Circuit::new(process) }
    }

    async fn run<T>(&self, script: impl Fn(&mut Keys, u64) -> T) -> Result<T, Outage> {
        let world = &self.circuit.process.world;
        let serve = || {
            let mut keys = self.permits.keys.lock();
            keys.expire(world.now_ms());
            if world.strikes(Fault::GateCallRunsTwice) {
                script(&mut keys, world.now_ms());
            }
            let answer = script(&mut keys, world.now_ms());
            world.note(format_args!("{}: the gate has {:?}", self.circuit.process.name, keys.permits));
            (!world.strikes(Fault::GateReplyLost)).then_some(answer)
        };
        self.circuit.call(&self.permits.outage, serve).await
    }
}

#[async_trait]
impl Gate for GateLink {
    async fn take(&self, requests: &[PermitRequest], now: Moment) -> Result<Vec<bool>, Outage> {
        let answers: Vec<_> =
            self.run(|keys, now_ms| requests.iter().map(|request| keys.take(request, now, now_ms)).collect()).await?;
        if answers.contains(&false) {
            self.circuit.process.world.reach("permit denied");
        }
        Ok(answers)
    }

    async fn settle(&self, buyers: &[Tag], now: Moment) -> Result<(), Outage> {
        self.run(|keys, _| keys.notes_at(now).for_each(|waiting| waiting.retain(|buyer, _| !buyers.contains(buyer))))
            .await
    }

    /// Two calls, as on Redis, so that claims can come between the count and the reset.
    async fn reset(&self, available: &[(ItemKey, i64)], now: Moment) -> Result<(), Outage> {
        let count = |keys: &mut Keys, _| -> BTreeMap<_, _> {
            available.iter().map(|(item, units)| (item.clone(), (units - keys.waiting_for(item, now)).max(0))).collect()
        };
        let permits = self.run(count).await?;
        self.run(|keys, now_ms| (keys.permits, keys.permits_end_ms) = (permits.clone(), now_ms + PERMITS_LIFE_MS)).await
    }

    fn is_up(&self) -> bool {
        self.circuit.is_up()
    }
}
