//! The optional servers in front of the ledger. Either may be lost at any time without a wrong answer.

mod circuit;
mod rabbitmq;
mod redis;
mod search_server;
mod smtp;

use std::time::Duration;

use async_trait::async_trait;
use doorbuster_core::{Moment, SaleId, Tag};

pub use self::{
    rabbitmq::RabbitMq,
    redis::RedisGate,
    search_server::{Documents, SearchServer},
    smtp::Smtp,
};

/// The call did not succeed. The backend logs why, once, and reconnects by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Outage {
    #[error("the server is known to be down")]
    NotTried,
    /// It may have had its effect all the same.
    #[error("the server failed, or did not answer in time")]
    Tried,
}

/// An item, by its sale and its position there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ItemKey(pub SaleId, pub usize);

#[derive(Clone, Debug)]
pub struct PermitRequest {
    pub item: ItemKey,
    pub buyer: Tag,
    pub units: i64,
}

/// What one node has let a rate-limited key use, as the time that it takes to earn.
#[derive(Clone, Copy, Debug)]
pub struct Spending {
    pub key: u64,
    pub cost: Duration,
    pub debt_max: Duration,
}

/// Permits, shared by all nodes, that keep surplus claims from the queue and the ledger.
#[async_trait]
pub trait Gate: Send + Sync {
    /// Says for each request whether it may go on. A buyer who is noted as waiting may, with no second permit, and
    /// so may anyone for an item that the gate does not know.
    async fn take(&self, requests: &[PermitRequest], now: Moment) -> Result<Vec<bool>, Outage>;

    /// These buyers no longer wait. A note that nobody settles lapses within a few seconds.
    async fn settle(&self, buyers: &[Tag], now: Moment) -> Result<(), Outage>;

    /// Makes the gate know these items and no others, each with what is available less what is waiting.
    async fn reset(&self, available: &[(ItemKey, i64)], now: Moment) -> Result<(), Outage>;

    fn is_up(&self) -> bool;
}

/// A durable queue of claims, shared by all nodes.
#[async_trait]
pub trait Broker: Send + Sync {
    /// `Ok` means that the broker has it on disk.
    async fn publish(&self, message: &[u8]) -> Result<(), Outage>;

    async fn subscribe(&self) -> Result<Box<dyn Deliveries>, Outage>;

    /// As last seen; `None` while the broker is down.
    fn backlog(&self) -> Option<Backlog>;

    /// The oldest, which stay where they are.
    async fn dead_letters(&self, count_max: usize) -> Result<Vec<Vec<u8>>, Outage>;

    /// Moves the oldest back to the queue, and says how many.
    async fn replay_dead_letters(&self, count_max: usize) -> Result<usize, Outage>;
}

/// Dropping it gives what was not finished back to the broker.
#[async_trait]
pub trait Deliveries: Send {
    /// Waits for one message, and takes with it all that have arrived.
    async fn next_batch(&mut self) -> Result<Vec<Vec<u8>>, Outage>;

    /// Acknowledges the last batch. A message that failed comes again, and after its third try is a dead letter.
    async fn finish(&mut self, failed: &[bool]) -> Result<(), Outage>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    /// Claims that no worker has taken yet.
    pub depth: u64,
    pub workers: u64,
    pub dead_letters: u64,
}
