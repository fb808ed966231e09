//! Asks providers about charges and refunds when they are due. The ledger is the only timer, so a restart forgets none.

use std::time::Duration;

use doorbuster_core::ProviderName;
use doorbuster_ledger::{ProviderWork, Topic};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use crate::payments::Payments;

/// With the gap, this keeps a provider's calls under the 100 a second that Stripe allows.
const CHECKOUTS_PER_ROUND: usize = 24;
const ROUND_GAP_MIN: Duration = Duration::from_millis(500);
/// The ledger's clock can step, so a long wait is not left to one timer.
const CLOCK_INTERVAL: Duration = Duration::from_millis(200);

/// Each provider has a loop of its own, so one that is silent delays no other.
pub async fn watch_providers(payments: &Payments) {
    join_all(ProviderName::ALL.iter().map(|provider| watch(payments, *provider))).await;
}

async fn watch(payments: &Payments, provider: ProviderName) {
    let engine = payments.engine();
    // The topic first moves with the first charge, so a shop that has had none pays nothing for this job.
    engine.topic_changed(Topic::Providers, 0).await;
    loop {
        let (began, seen) = (Instant::now(), engine.topic_version(Topic::Providers));
        // The writer and the follower log a ledger that fails; here it is enough to come back.
        match engine.ledger().provider_work(provider, engine.now(), CHECKOUTS_PER_ROUND).await {
            Ok(ProviderWork { due, next_at }) if due.is_empty() => {
                let becomes_due = async {
                    while next_at.is_none_or(|next_at| engine.now() < next_at) {
                        sleep(CLOCK_INTERVAL).await;
                    }
                };
                tokio::select! {
                    biased;
                    () = engine.topic_changed(Topic::Providers, seen) => {}
                    () = becomes_due => {}
                }
            }
            Ok(work) => drop(join_all(work.due.into_iter().map(|checkout| payments.attend(provider, checkout))).await),
            Err(_) => {}
        }
        sleep_until(began + ROUND_GAP_MIN).await;
    }
}
