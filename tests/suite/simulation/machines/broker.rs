//! The broker in memory. It delivers at least once and in no order, unless it loses everything.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use doorbuster::backends::{Backlog, Broker, Deliveries, Outage};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{circuit::Circuit, clock::Spell, process::Process};
use crate::simulation::{faults::Fault, world::World};

const TRIES_MAX: u32 = 3;

#[derive(Default)]
pub struct Queue {
    outage: Spell,
    changed: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ready: Vec<Message>,
    /// By subscription. One that is absent has been ended.
    unfinished: BTreeMap<u64, Vec<Message>>,
    subscriptions: u64,
    dead: Vec<Vec<u8>>,
}

struct Message {
    body: Vec<u8>,
    due_ms: u64,
    deliveries: u32,
}

pub struct BrokerLink {
    queue: Arc<Queue>,
    circuit: Circuit,
}

struct Subscription {
    queue: Arc<Queue>,
    circuit: Circuit,
    id: u64,
}

impl Queue {
    pub fn go_down(&self, end_ms: u64) {
        self.outage.last_until(end_ms);
        self.change(|state| state.ready.extend(std::mem::take(&mut state.unfinished).into_values().flatten()));
    }

    pub fn lose_everything(&self) {
        self.change(|state| *state = State { subscriptions: state.subscriptions, ..State::default() });
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_waiters();
        result
    }

    fn add(&self, body: &[u8], due_ms: u64) {
        self.change(|state| state.ready.push(Message { body: body.to_vec(), due_ms, deliveries: 0 }));
    }
}

impl BrokerLink {
    pub fn new(queue: Arc<Queue>, process: Arc<Process>) -> Self {
        Self { queue, circuit: Circuit::new(process) }
    }
}

#[async_trait]
impl Broker for BrokerLink {
    async fn publish(&self, message: &[u8]) -> Result<(), Outage> {
        let world = &self.circuit.process.world;
        let serve = || {
            world.note(format_args!("{}: publishes", self.circuit.process.name));
            // A broker that is too slow to confirm a message is slow to deliver it.
            let is_confirmed = !world.strikes(Fault::PublishUnconfirmed);
            let timeout_ms = world.plan.limits.claim_timeout.as_millis() as u64;
            self.queue
                .add(message, if is_confirmed { due_ms(world, timeout_ms) } else { world.fault_end_ms(0..timeout_ms) });
            if world.strikes(Fault::MessageDuplicated) {
                self.queue.add(message, world.fault_end_ms(0..2000));
            }
            is_confirmed.then_some(())
        };
        self.circuit.call(&self.queue.outage, serve).await
    }

    async fn subscribe(&self) -> Result<Box<dyn Deliveries>, Outage> {
        let circuit = || Circuit::new(self.circuit.process.clone());
        let subscribe = |state: &mut State| {
            state.subscriptions += 1;
            state.unfinished.insert(state.subscriptions, Vec::new());
            Some(Subscription { queue: self.queue.clone(), circuit: circuit(), id: state.subscriptions })
        };
        Ok(Box::new(circuit().call(&self.queue.outage, || self.queue.change(subscribe)).await?))
    }

    fn backlog(&self) -> Option<Backlog> {
        let State { ready, unfinished, dead, .. } = &*self.queue.state.lock();
        let [depth, workers, dead_letters] = [ready.len(), unfinished.len(), dead.len()].map(|count| count as u64);
        self.circuit.is_up().then_some(Backlog { depth, workers, dead_letters })
    }

    async fn dead_letters(&self, count_max: usize) -> Result<Vec<Vec<u8>>, Outage> {
        let oldest = || Some(self.queue.state.lock().dead.iter().take(count_max).cloned().collect());
        self.circuit.call(&self.queue.outage, oldest).await
    }

    async fn replay_dead_letters(&self, count_max: usize) -> Result<usize, Outage> {
        let replay = || {
            let oldest: Vec<_> =
                self.queue.change(|state| state.dead.drain(..count_max.min(state.dead.len())).collect());
            oldest.iter().for_each(|body| self.queue.add(body, 0));
            Some(oldest.len())
        };
        self.circuit.call(&self.queue.outage, replay).await
    }
}

#[async_trait]
impl Deliveries for Subscription {
    async fn next_batch(&mut self) -> Result<Vec<Vec<u8>>, Outage> {
        let world = &self.circuit.process.world;
        loop {
            let changed = self.queue.changed.notified();
            let (bodies, next_due_ms) = self.take_due(world)?;
            if !bodies.is_empty() {
                self.circuit.travel().await;
                return Ok(bodies);
            }
            tokio::select! {
                biased;
                () = changed => {}
                () = world.wait_until(next_due_ms.unwrap_or_default()), if next_due_ms.is_some() => {}
            }
        }
    }

    async fn finish(&mut self, failed: &[bool]) -> Result<(), Outage> {
        let acknowledge = |state: &mut State| {
            let batch = std::mem::take(state.unfinished.get_mut(&self.id)?);
            for (message, _) in batch.into_iter().zip(failed).filter(|(_, failed)| **failed) {
                if message.deliveries < TRIES_MAX { state.ready.push(message) } else { state.dead.push(message.body) }
            }
            Some(())
        };
        let world = &self.circuit.process.world;
        let serve = || (!world.strikes(Fault::AcknowledgementLost)).then(|| self.queue.change(acknowledge))?;
        self.circuit.call(&self.queue.outage, serve).await
    }
}

impl Subscription {
    /// Gives as well the time at which the next message is due.
    fn take_due(&self, world: &World) -> Result<(Vec<Vec<u8>>, Option<u64>), Outage> {
        let State { ready, unfinished, .. } = &mut *self.queue.state.lock();
        let batch = unfinished.get_mut(&self.id).ok_or(Outage::Tried)?;
        batch.extend(ready.extract_if(.., |message| message.due_ms <= world.now_ms()));
        for message in batch.iter_mut() {
            message.deliveries += 1;
            if message.deliveries > 1 {
                world.reach("message delivered again");
            }
        }
        let bodies = batch.iter().map(|message| message.body.clone()).collect();
        Ok((bodies, ready.iter().map(|message| message.due_ms).min()))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.queue.change(|state| state.ready.extend(state.unfinished.remove(&self.id).unwrap_or_default()));
    }
}

fn due_ms(world: &World, timeout_ms: u64) -> u64 {
    let can_be_late = world.now_ms() + timeout_ms < world.plan.storm_ms.end;
    if can_be_late && world.strikes(Fault::MessageDelayedPastDeadline) {
        world.fault_end_ms(timeout_ms..timeout_ms + 1500)
    } else if world.strikes(Fault::MessageOvertaken) {
        world.fault_end_ms(5..timeout_ms)
    } else {
        0
    }
}
