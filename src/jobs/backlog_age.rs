//! Keeps the gauge of the backlog's age.

use std::time::Duration;

use crate::engine::Engine;

const INTERVAL: Duration = Duration::from_millis(500);

/// A broker does not tell the age of its oldest message. A worker knows that of the claims that it takes, and any
/// node can see for how long claims have been queued with no worker at all.
pub(super) async fn run(engine: &Engine) {
    let Some(broker) = engine.broker() else { return };
    let mut unattended_since = None;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let now = engine.now();
        let is_unattended = broker.backlog().is_some_and(|backlog| backlog.depth > 0 && backlog.workers == 0);
        unattended_since = is_unattended.then(|| unattended_since.unwrap_or(now));
        let age = engine.take_longest_wait().max(now.since(unattended_since.unwrap_or(now)));
        engine.metrics().backlog_age_seconds.set(age.as_secs_f64());
    }
}
