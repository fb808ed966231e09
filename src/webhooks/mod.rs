//! Delivers the feed's events by Standard Webhooks. Each webhook has a sender of its own, so none waits for another.

mod address;
mod courier;
mod sender;
mod strain;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use doorbuster_ledger::{DeliveryStatus, Topic, WEBHOOKS_MAX, Webhook, WebhookStatus};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::watch, task::JoinSet};

pub use self::{
    address::check_address,
    courier::{Reply, new_secret},
};
use self::{courier::Courier, sender::Sender};
use crate::{
    engine::{Engine, until_done},
    metrics::Readings,
};

pub const CONCURRENCY_MAX: usize = 256;

pub struct Policy {
    pub timeout: Duration,
    /// Of one webhook's requests, from 2 to [`CONCURRENCY_MAX`].
    pub concurrency: usize,
    pub retry_waits: Vec<Duration>,
}

pub struct Webhooks {
    engine: Arc<Engine>,
    policy: Policy,
    courier: Courier,
    /// Empty unless this node is the one that delivers.
    known: Mutex<BTreeMap<i64, Known>>,
}

struct Known {
    position: Arc<AtomicI64>,
    /// Leads to its sender, which an enabled webhook has. Dropping it ends the sender.
    changes: Option<watch::Sender<Arc<Webhook>>>,
}

/// Forgets the webhooks when the job ends.
struct Delivering<'a>(&'a Webhooks);

impl Drop for Delivering<'_> {
    fn drop(&mut self) {
        self.0.known.lock().clear();
    }
}

impl Webhooks {
    pub fn new(engine: Arc<Engine>, policy: Policy) -> Arc<Self> {
        Arc::new(Self { engine, courier: Courier::new(policy.timeout), policy, known: Mutex::default() })
    }

    /// The leased job. Runs until it is dropped.
    pub async fn deliver(self: &Arc<Self>) {
        let (_delivering, mut senders) = (Delivering(self), JoinSet::new());
        loop {
            let seen = self.engine.topic_version(Topic::Webhooks);
            let stored = until_done(|| self.engine.ledger().webhooks(0, WEBHOOKS_MAX)).await;
            self.match_senders(stored.rows, &mut senders);
            loop {
                tokio::select! {
                    () = self.engine.topic_changed(Topic::Webhooks, seen) => break,
                    Some(ended) = senders.join_next() => ended.expect("a sender neither panics nor is aborted"),
                }
            }
        }
    }

    /// One attempt, from this node, that is neither logged nor retried.
    pub async fn send_test(&self, to: &Webhook) -> Reply {
        let (id, now) = (format!("evt_test_{:016x}", rand::random::<u64>()), self.engine.now());
        let event = json!({"id": id, "type": "webhook.test", "timestamp": now, "data": {"webhook": to.id.to_string()}});
        self.courier.send(to, &id, &event, now).await
    }

    pub fn add_readings(&self, readings: &mut Readings) {
        let (known, end) = (self.known.lock(), self.engine.feed_end());
        let label = |id: &i64| [("webhook", id.to_string())];
        let lags = known.iter().map(|(id, known)| (label(id), (end - known.position.load(Relaxed)).max(0)));
        readings.add_each("webhook_lag_events", "Events in the feed past the webhook's position", lags);
        let enabled = known.iter().map(|(id, known)| (label(id), known.changes.is_some().into()));
        readings.add_each("webhook_enabled", "0 if it was disabled, or answered 410", enabled);
    }

    /// A sender goes on through an edit, so that a change of secret or address repeats no event.
    fn match_senders(self: &Arc<Self>, stored: Vec<Webhook>, senders: &mut JoinSet<()>) {
        let mut known = self.known.lock();
        let mut before = std::mem::take(&mut *known);
        for webhook in stored.into_iter().map(Arc::new) {
            let is_enabled = webhook.status == WebhookStatus::Enabled;
            let running = before.remove(&webhook.id).and_then(|known| Some((known.position, known.changes?)));
            let entry = match running.filter(|(_, changes)| is_enabled && changes.borrow().rewinds == webhook.rewinds) {
                Some((position, changes)) => {
                    if changes.borrow().revision != webhook.revision {
                        changes.send_replace(webhook.clone());
                    }
                    Known { position, changes: Some(changes) }
                }
                None => {
                    let position = Arc::new(AtomicI64::new(webhook.position));
                    let changes = is_enabled.then(|| watch::Sender::new(webhook.clone()));
                    if let Some(changes) = &changes {
                        let sender = Sender::new(self.clone(), webhook.clone(), position.clone());
                        senders.spawn(sender.run(changes.subscribe()));
                    }
                    Known { position, changes }
                }
            };
            known.insert(webhook.id, entry);
        }
    }

    fn count_attempt(&self, webhook: i64, left: DeliveryStatus) {
        let outcome = match left {
            DeliveryStatus::Delivered => "delivered",
            DeliveryStatus::Pending => "will_retry",
            DeliveryStatus::Failed => "given_up",
        };
        let labels = [("webhook", webhook.to_string()), ("outcome", outcome.to_owned())];
        self.engine.metrics().webhook_attempts.get_or_create(&labels).inc();
    }
}
