//! Takes claims to the gate in batches, and tells it when they are decided.

use std::sync::Arc;

use doorbuster_core::{Refusal, Tag};
use tokio::sync::oneshot;

use super::State;
use crate::{
    backends::{Gate, PermitRequest},
    inbox::Inbox,
};

/// Redis runs a script to its end before anything else, and this many claims take it a few milliseconds.
const BATCH_SIZE_MAX: usize = 2048;
/// Past this, a request is `busy`, and a note is left to lapse.
const WAITING_MAX: usize = 65_536;

pub(super) struct Permits {
    state: Arc<State>,
    pub gate: Arc<dyn Gate>,
    requests: Inbox<(PermitRequest, oneshot::Sender<bool>)>,
    settlements: Inbox<Tag>,
}

/// A claim that the gate counts as waiting, until this is dropped.
pub(super) struct Permit<'a> {
    permits: &'a Permits,
    buyer: Tag,
}

impl Permits {
    pub fn new(state: Arc<State>, gate: Arc<dyn Gate>) -> Self {
        Self { state, gate, requests: Inbox::new(WAITING_MAX), settlements: Inbox::new(WAITING_MAX) }
    }

    /// `None` if there is none to be had. With the gate down, everyone gets one.
    pub async fn take(&self, request: PermitRequest) -> Result<Option<Permit<'_>>, Refusal> {
        let (buyer, (reply, answer)) = (request.buyer, oneshot::channel());
        self.requests.offer((request, reply))?;
        Ok(answer.await.unwrap_or(true).then(|| Permit { permits: self, buyer }))
    }

    pub fn settle(&self, buyer: Tag) {
        let _ = self.settlements.offer(buyer);
    }

    pub async fn run(&self) {
        let take = async {
            loop {
                self.answer(self.requests.next_batch(BATCH_SIZE_MAX).await).await;
            }
        };
        let settle = async {
            loop {
                let buyers = self.settlements.next_batch(BATCH_SIZE_MAX).await;
                let _ = self.gate.settle(&buyers, self.state.clock.now()).await;
            }
        };
        tokio::join!(take, settle);
    }

    async fn answer(&self, requests: Vec<(PermitRequest, oneshot::Sender<bool>)>) {
        let (requests, replies): (Vec<_>, Vec<_>) =
            requests.into_iter().filter(|(_, reply)| !reply.is_closed()).unzip();
        if requests.is_empty() {
            return;
        }
        let metrics = &self.state.metrics;
        let Ok(answers) = self.gate.take(&requests, self.state.clock.now()).await else {
            metrics.permits_waived.inc_by(requests.len() as u64);
            return;
        };
        for ((reply, is_granted), request) in replies.into_iter().zip(answers).zip(requests) {
            if is_granted { &metrics.permits_granted } else { &metrics.permits_denied }.inc();
            if reply.send(is_granted) == Err(true) {
                self.settle(request.buyer);
            }
        }
    }
}

impl Permit<'_> {
    /// The claim is in the broker's queue, and the worker that decides it will settle it.
    pub fn hand_over(self) {
        std::mem::forget(self);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.permits.settle(self.buyer);
    }
}
