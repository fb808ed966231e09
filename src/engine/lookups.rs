//! Asks the ledger about many tickets at once, at a capped rate, so that its load does not grow with the crowd.

use std::time::Duration;

use doorbuster_core::{Order, OrderId, Refusal};
use doorbuster_ledger::Ledger;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

use crate::inbox::Inbox;

const GAP_MIN: Duration = Duration::from_millis(20);
const BATCH_SIZE_MAX: usize = 2048;
const WAITING_MAX: usize = 16 * BATCH_SIZE_MAX;

/// `None` while the claim is undecided.
type Found = Option<Result<Order, Refusal>>;

pub(super) struct Lookups(Inbox<(OrderId, oneshot::Sender<Found>)>);

impl Lookups {
    pub fn new() -> Self {
        Self(Inbox::new(WAITING_MAX))
    }

    pub async fn outcome(&self, claim: OrderId) -> Result<Found, Refusal> {
        let (reply, answer) = oneshot::channel();
        self.0.offer((claim, reply))?;
        answer.await.map_err(|_| Refusal::Busy)
    }

    pub async fn run(&self, ledger: &Ledger) {
        loop {
            let batch = self.0.next_batch(BATCH_SIZE_MAX).await;
            let began = Instant::now();
            if let Ok(outcomes) = ledger.outcomes(batch.iter().map(|(claim, _)| *claim).collect()).await {
                for (claim, reply) in batch {
                    let _ = reply.send(outcomes.get(&claim).cloned());
                }
            }
            sleep_until(began + GAP_MIN).await;
        }
    }
}
