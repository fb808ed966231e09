//! Decides the claims that come from the broker.

use std::time::Duration;

use doorbuster_core::{Claim, Moment, Refusal, Tag};

use super::{Engine, Failure, ids::minted_at};
use crate::guard::Admitted;

const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// How long the claims that a worker takes have waited.
#[derive(Default)]
pub(super) struct Waits {
    in_hand_since: Option<Moment>,
    longest: Duration,
}

impl Waits {
    fn in_hand(&self, now: Moment) -> Duration {
        now.since(self.in_hand_since.unwrap_or(now))
    }

    fn finish_batch(&mut self, now: Moment) {
        *self = Self { in_hand_since: None, longest: self.longest.max(self.in_hand(now)) };
    }
}

impl Engine {
    /// `None` for a message that no node of this deployment published.
    pub fn read_message(&self, message: &[u8]) -> Option<Claim> {
        Admitted::unseal(&self.seals, message).map(Admitted::into_claim)
    }

    /// Returns once every message has a committed outcome or has failed, and says which failed. While the ledger
    /// is away it waits, since giving the messages back would use up their tries.
    pub async fn decide_messages(&self, messages: &[Vec<u8>]) -> Vec<bool> {
        let claims: Vec<_> = messages.iter().map(|message| Admitted::unseal(&self.seals, message)).collect();
        let mut failed: Vec<_> = claims.iter().map(Option::is_none).collect();
        let mut undecided: Vec<_> =
            claims.into_iter().enumerate().filter_map(|(index, claim)| Some((index, claim?))).collect();
        let oldest = undecided.iter().map(|(_, admitted)| minted_at(admitted.claim().id)).min();
        self.waits.lock().in_hand_since = oldest;
        while !undecided.is_empty() {
            let answers: Vec<_> = undecided.iter().map(|(_, claim)| self.writer.queued(claim.clone())).collect();
            let tried = std::mem::take(&mut undecided);
            for ((index, admitted), answer) in tried.into_iter().zip(answers) {
                match async { answer?.await }.await {
                    // The outcome is recorded under the claim's id, so it is safe to submit it again.
                    Err(Failure::Refused(Refusal::Busy) | Failure::OutcomeUnknown) => undecided.push((index, admitted)),
                    Err(Failure::Internal) => failed[index] = true,
                    Ok(_) | Err(Failure::Refused(_)) => self.settle_permit(admitted.claim()),
                }
            }
            if !undecided.is_empty() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
        self.waits.lock().finish_batch(self.now());
        failed
    }

    /// The longest wait among the claims that this worker has in hand, or has decided since it was last asked.
    pub fn take_longest_wait(&self) -> Duration {
        let mut waits = self.waits.lock();
        std::mem::take(&mut waits.longest).max(waits.in_hand(self.now()))
    }

    fn settle_permit(&self, claim: &Claim) {
        if let Some(permits) = &self.permits {
            permits.settle(Tag::of_buyer(&claim.sale, &claim.buyer));
        }
    }
}
