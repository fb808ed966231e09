//! Takes one webhook through the feed. An event that fails steps aside to await its retry, and so holds up no other.
//!
//! The stored position never passes an event whose outcome is not stored, so a crash repeats events and loses none.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use doorbuster_core::Moment;
use doorbuster_ledger::{Delivery, DeliveryStatus, FeedEvent, Webhook, WebhookChange};
use reqwest::StatusCode;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{MissedTickBehavior, interval},
};

use super::{CONCURRENCY_MAX, Webhooks, courier::Reply, strain::Strain};
use crate::engine::until_done;

/// Outcomes are stored this often, if there are any. It bounds both the commits and what a crash repeats.
const TICK: Duration = Duration::from_millis(250);
const EVENTS_PER_READ: usize = 1000;
/// Twice the retries that can be open, so that a full read always finds some that are not.
const RETRIES_PER_READ: usize = CONCURRENCY_MAX;
/// A retry waits up to this much longer, so that those which failed together do not return together.
const JITTER: f64 = 0.2;

pub(super) struct Sender {
    shared: Arc<Webhooks>,
    webhook: Arc<Webhook>,
    /// As stored.
    position: Arc<AtomicI64>,
    read_to: i64,
    unsent: VecDeque<FeedEvent>,
    /// With the attempts that each has had.
    due: VecDeque<(usize, FeedEvent)>,
    /// No stored retry that is neither in `due` nor open is due before this.
    next_due: Option<Moment>,
    open: JoinSet<Attempt>,
    open_firsts: BTreeSet<i64>,
    open_retries: BTreeSet<i64>,
    unstored: BTreeMap<i64, Delivery>,
    strain: Strain,
    /// It answered 410 since the webhook last changed.
    is_gone: bool,
}

struct Attempt {
    event: FeedEvent,
    /// `None` for a first attempt, or else the number before this one.
    earlier: Option<usize>,
    to: Arc<Webhook>,
    began_at: Moment,
    reply: Reply,
}

impl Sender {
    pub fn new(shared: Arc<Webhooks>, webhook: Arc<Webhook>, position: Arc<AtomicI64>) -> Self {
        Self {
            shared,
            read_to: webhook.position,
            webhook,
            position,
            unsent: VecDeque::new(),
            due: VecDeque::new(),
            next_due: Some(Moment::EPOCH),
            open: JoinSet::new(),
            open_firsts: BTreeSet::new(),
            open_retries: BTreeSet::new(),
            unstored: BTreeMap::new(),
            strain: Strain::default(),
            is_gone: false,
        }
    }

    /// Runs until the other end of `changes` is dropped.
    pub async fn run(mut self, mut changes: watch::Receiver<Arc<Webhook>>) {
        let engine = self.shared.engine.clone();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            if !self.is_gone {
                self.open_attempts();
            }
            tokio::select! {
                biased;
                changed = changes.changed() => match changed {
                    Ok(()) => self.adopt(changes.borrow_and_update().clone()),
                    Err(_) => return self.store().await,
                },
                _ = ticks.tick() => {
                    self.store().await;
                    self.read_retries().await;
                }
                Some(attempt) = self.open.join_next() => {
                    self.conclude(attempt.expect("an attempt neither panics nor is aborted")).await;
                }
                () = engine.feed_passed(self.read_to), if self.unsent.is_empty() => {
                    self.unsent = engine.next_events(self.read_to, EVENTS_PER_READ).await.into();
                    self.read_to = self.unsent.back().map_or(self.read_to, |event| event.id.position);
                }
            }
        }
    }

    /// An operator who changes a webhook may well have mended it, or replayed something.
    fn adopt(&mut self, webhook: Arc<Webhook>) {
        (self.webhook, self.strain, self.is_gone) = (webhook, Strain::default(), false);
        self.due.clear();
        self.next_due = Some(Moment::EPOCH);
    }

    /// Retries get at most half the room, so that those which hang cannot take it all.
    fn open_attempts(&mut self) {
        let (concurrency, now) = (self.shared.policy.concurrency, self.shared.engine.now());
        while self.open.len() < concurrency
            && self.open_retries.len() < concurrency / 2
            && let Some((earlier, event)) = self.due.pop_front()
        {
            self.open_retries.insert(event.id.position);
            self.attempt(event, Some(earlier), now);
        }
        while self.open.len() < concurrency
            && self.open_firsts.len() < self.strain.room(now)
            && let Some(event) = self.unsent.pop_front()
        {
            if self.webhook.wants(event.kind) {
                self.open_firsts.insert(event.id.position);
                self.attempt(event, None, now);
            }
        }
    }

    fn attempt(&mut self, event: FeedEvent, earlier: Option<usize>, began_at: Moment) {
        let (shared, to) = (self.shared.clone(), self.webhook.clone());
        self.open.spawn(async move {
            let reply = shared.courier.send(&to, &event.id.to_string(), &event, began_at).await;
            Attempt { event, earlier, to, began_at, reply }
        });
    }

    async fn conclude(&mut self, attempt: Attempt) {
        let (position, status, is_first) =
            (attempt.event.id.position, attempt.reply.status(), attempt.earlier.is_none());
        let (now, was_down) = (self.shared.engine.now(), self.strain.is_down());
        if is_first { &mut self.open_firsts } else { &mut self.open_retries }.remove(&position);
        if attempt.reply.is_success() {
            self.strain.succeeded();
        } else if is_first {
            self.strain.failed(status, now);
        }
        match (was_down, self.strain.is_down()) {
            (false, true) => {
                tracing::warn!(webhook = self.webhook.id, "a webhook is down; its events wait in the feed");
            }
            (true, false) => tracing::info!(webhook = self.webhook.id, "a webhook is back"),
            _ => {}
        }
        let is_gone = status == Some(StatusCode::GONE) && attempt.to.revision == self.webhook.revision;

        let delivery = attempt.into_delivery(&self.shared.policy.retry_waits, now);
        self.shared.count_attempt(self.webhook.id, delivery.status);
        self.next_due = self.next_due.into_iter().chain(delivery.next_attempt_at).min();
        self.unstored.insert(position, delivery);
        if is_gone && !self.is_gone {
            self.disable().await;
        }
    }

    async fn disable(&mut self) {
        let Webhook { id, url, .. } = &*self.webhook.clone();
        tracing::warn!(webhook = id, "a webhook answered 410, and is disabled");
        self.is_gone = true;
        self.store().await;
        until_done(|| self.shared.engine.ledger().change_webhook(*id, WebhookChange::Gone { url: url.clone() })).await;
    }

    async fn store(&mut self) {
        let unfinished = self.open_firsts.first().copied().or(self.unsent.front().map(|event| event.id.position));
        let position = unfinished.map_or(self.read_to, |first| first - 1);
        if self.unstored.is_empty() && position == self.position.load(Relaxed) {
            return;
        }
        let outcomes: Vec<_> = std::mem::take(&mut self.unstored).into_values().collect();
        let ledger = self.shared.engine.ledger();
        if until_done(|| ledger.record_deliveries(&self.webhook, position, outcomes.clone())).await > 0 {
            self.next_due = Some(Moment::EPOCH);
        }
        self.position.store(position, Relaxed);
        if let given_up @ 1.. = outcomes.iter().filter(|outcome| outcome.status == DeliveryStatus::Failed).count() {
            tracing::warn!(webhook = self.webhook.id, given_up, "events have had their last retry; replay them");
        }
    }

    /// Only right after [`store`](Self::store), when the ledger shows every outcome.
    async fn read_retries(&mut self) {
        let (ledger, now) = (self.shared.engine.ledger(), self.shared.engine.now());
        if !self.due.is_empty() || self.next_due.is_none_or(|due| due > now) {
            return;
        }
        let pending = until_done(|| ledger.pending_deliveries(self.webhook.id, RETRIES_PER_READ)).await;
        let (due, later) = pending.split_at(pending.partition_point(|delivery| delivery.next_attempt_at <= Some(now)));
        self.next_due = later.first().or(pending.get(RETRIES_PER_READ - 1)).and_then(|next| next.next_attempt_at);
        let mut attempts: BTreeMap<_, _> = due.iter().map(|each| (each.event.position, each.attempts)).collect();
        attempts.retain(|position, _| !self.open_retries.contains(position));
        let events = until_done(|| ledger.feed_at(attempts.keys().copied().collect())).await;
        self.due = events.into_iter().map(|event| (attempts[&event.id.position], event)).collect();
    }
}

impl Attempt {
    fn into_delivery(self, retry_waits: &[Duration], now: Moment) -> Delivery {
        let earlier = self.earlier.unwrap_or(0);
        let (status, next_attempt_at) = match (retry_waits.get(earlier), &self.reply) {
            _ if self.reply.is_success() => (DeliveryStatus::Delivered, None),
            (None, _) => (DeliveryStatus::Failed, None),
            (Some(wait), reply) => {
                let wait = if let Reply::Answered { retry_after, .. } = reply { wait.max(retry_after) } else { wait };
                (DeliveryStatus::Pending, Some(now + wait.mul_f64(1.0 + rand::random_range(0.0..JITTER))))
            }
        };
        Delivery {
            event: self.event.id,
            kind: self.event.kind,
            status,
            attempts: earlier + 1,
            attempted_at: Some(self.began_at),
            next_attempt_at,
            response_status: self.reply.status().map(|status| status.as_u16().into()),
            failure: self.reply.into_failure(),
        }
    }
}
