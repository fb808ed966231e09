//! Tells those who keep records in memory when the follower has seen them change.

use std::{
    sync::atomic::{AtomicI64, Ordering::SeqCst},
    time::Duration,
};

use doorbuster_core::Refusal;
use doorbuster_ledger::{Fault, Topic};
use tokio::sync::Notify;

use super::Engine;

const RETRY_PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Topics([(AtomicI64, Notify); Topic::COUNT]);

impl Topics {
    pub fn publish(&self, topic: Topic, version: i64) {
        let (seen, changed) = &self.0[topic as usize];
        if seen.swap(version, SeqCst) != version {
            changed.notify_waiters();
        }
    }
}

impl Engine {
    /// As of the last poll, which is at most 200 ms old while the ledger answers.
    pub fn topic_version(&self, topic: Topic) -> i64 {
        self.state.topics.0[topic as usize].0.load(SeqCst)
    }

    /// Covers all that other nodes committed before this call. Callers share one poll.
    pub async fn fresh_topic_version(&self, topic: Topic) -> Result<i64, Refusal> {
        if self.may_be_behind() {
            self.follower.next_poll().await?;
        }
        Ok(self.topic_version(topic))
    }

    /// Returns once the topic's version is another than `seen`. Waiting costs the ledger nothing.
    pub async fn topic_changed(&self, topic: Topic, seen: i64) {
        loop {
            let changed = self.state.topics.0[topic as usize].1.notified();
            if self.topic_version(topic) != seen {
                return;
            }
            changed.await;
        }
    }

    /// Calls `refresh` now and after each change to the topic, until it is dropped. One that fails is called again.
    pub async fn follow<Refresh: Future<Output = Result<(), Fault>>>(
        &self,
        topic: Topic,
        refresh: impl Fn() -> Refresh,
    ) {
        loop {
            let seen = self.topic_version(topic);
            match refresh().await {
                Ok(()) => self.topic_changed(topic, seen).await,
                // The follower logs a ledger that fails.
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }
}
