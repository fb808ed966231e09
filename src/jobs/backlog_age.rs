//! Keeps the backlog's age true when no claim is being taken.

use std::time::Duration;

use crate::engine::Engine;

const INTERVAL: Duration = Duration::from_millis(500);

/// A broker does not tell the age of its oldest message. A worker sets the gauge from each batch that it takes;
/// from there it grows while the queue stands still, which is all that other nodes can see.
pub(super) async fn run(engine: &Engine) {
    let Some(broker) = engine.broker() else { return };
    let age = &engine.metrics().backlog_age_seconds;
    let mut last_age = 0.0;
    loop {
        tokio::time::sleep(INTERVAL).await;
        match broker.backlog() {
            Some(backlog) if backlog.depth == 0 => _ = age.set(0.0),
            Some(backlog) if age.get() == last_age && (backlog.workers == 0 || last_age > 0.0) => {
                age.inc_by(INTERVAL.as_secs_f64());
            }
            _ => {}
        }
        last_age = age.get();
    }
}
