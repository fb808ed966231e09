//! Decides the claims that come from the broker.

use std::time::Duration;

use doorbuster_core::{Claim, Refusal, Tag};

use super::{Engine, Failure};
use crate::guard::Admitted;

const RETRY_PAUSE: Duration = Duration::from_millis(200);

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
        if let Some((_, oldest)) = undecided.first() {
            let waited = (self.now() + self.limits.claim_timeout).since(oldest.claim().deadline);
            self.state.metrics.backlog_age_seconds.set(waited.as_secs_f64());
        }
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
        failed
    }

    fn settle_permit(&self, claim: &Claim) {
        if let Some(permits) = &self.permits {
            permits.settle(Tag::of_buyer(&claim.sale, &claim.buyer));
        }
    }
}
