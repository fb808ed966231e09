//! The queue of claims on RabbitMQ.

mod dead_letters;
mod deliveries;
mod exchange;
mod link;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::sleep;
use url::Url;

use self::{
    deliveries::Subscription,
    link::{Link, Queues},
};
use super::{
    Backlog, Broker, Deliveries, Outage,
    circuit::{Circuit, within},
};

const COUNT_INTERVAL: Duration = Duration::from_millis(250);
const COUNT_TIME_MAX: Duration = Duration::from_secs(5);
const DEAD_LETTER_TIME_MAX: Duration = Duration::from_secs(60);

pub struct RabbitMq {
    queues: Arc<Queues>,
    /// For publishing alone: an alarm blocks the whole connection, and workers must go on draining.
    circuit: Circuit<Link>,
    /// Past this, a claim goes straight to the writer.
    confirm_time_max: Duration,
    /// The last count, and how many publishes had ended when it began. It may have missed any other.
    counted: Mutex<(Backlog, u64)>,
    publishes_begun: AtomicU64,
    publishes_ended: AtomicU64,
}

/// Counts a publish as ended, also where its caller went away.
struct Publishing<'a>(&'a AtomicU64);

impl Drop for Publishing<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl RabbitMq {
    /// Declares the queues, whose names start with `namespace`.
    pub async fn connect(urls: &[Url], namespace: &str, confirm_time_max: Duration) -> anyhow::Result<Self> {
        let queues = Arc::new(Queues::new(urls, namespace)?);
        let link = queues.connect().await?;
        let counted = Mutex::new((within(COUNT_TIME_MAX, link.count()).await?, 0));
        let (circuit, [publishes_begun, publishes_ended]) = (Circuit::new("RabbitMQ", link), Default::default());
        Ok(Self { queues, circuit, confirm_time_max, counted, publishes_begun, publishes_ended })
    }

    /// Counts the backlog, and reconnects after each failure, until it is dropped.
    pub async fn keep_connected(&self) {
        let reconnect = self.circuit.keep(|| async {
            let link = self.queues.connect().await?;
            link.await_publishing().await?;
            Ok(link)
        });
        let count = async {
            loop {
                sleep(COUNT_INTERVAL).await;
                // Finds a silent broker without waiting for a claim, which a silent Redis may be holding up.
                let _ = self.circuit.call(self.confirm_time_max, |link| async move { Ok(link.ping().await?) }).await;
                let covered = self.publishes_ended.load(SeqCst);
                let time_max = COUNT_TIME_MAX.max(self.confirm_time_max);
                if let Ok(backlog) = self.circuit.call(time_max, |link| async move { link.count().await }).await {
                    *self.counted.lock() = (backlog, covered);
                }
            }
        };
        tokio::join!(reconnect, count);
    }

    /// On a connection of its own, whose end puts back whatever a failure left taken.
    async fn visit_dead_letters(&self, count_max: usize, replay: bool) -> Result<Vec<Vec<u8>>, Outage> {
        let visit = async { dead_letters::visit(self.queues.connect().await?, count_max, replay).await };
        within(DEAD_LETTER_TIME_MAX, visit).await.map_err(|error| {
            tracing::warn!(error = format!("{error:#}"), "cannot read the dead letters");
            Outage::Tried
        })
    }
}

#[async_trait]
impl Broker for RabbitMq {
    async fn publish(&self, message: &[u8]) -> Result<(), Outage> {
        self.circuit
            .call(self.confirm_time_max, |link| async move {
                self.publishes_begun.fetch_add(1, SeqCst);
                let _publishing = Publishing(&self.publishes_ended);
                link.publish(message).await
            })
            .await
    }

    async fn subscribe(&self) -> Result<Box<dyn Deliveries>, Outage> {
        let subscribed = async { Subscription::start(self.queues.connect().await?).await };
        Ok(Box::new(subscribed.await.map_err(|error| {
            tracing::debug!(error = format!("{error:#}"), "cannot consume claims");
            Outage::Tried
        })?))
    }

    /// This node's latest claims count too, so that a burst cannot run far past the cap between two counts.
    fn backlog(&self) -> Option<Backlog> {
        let (counted, covered) = *self.counted.lock();
        self.circuit.connection()?;
        Some(Backlog { depth: counted.depth + self.publishes_begun.load(SeqCst) - covered, ..counted })
    }

    async fn dead_letters(&self, count_max: usize) -> Result<Vec<Vec<u8>>, Outage> {
        self.visit_dead_letters(count_max, false).await
    }

    async fn replay_dead_letters(&self, count_max: usize) -> Result<usize, Outage> {
        Ok(self.visit_dead_letters(count_max, true).await?.len())
    }
}
