//! Waits on conditions.

use std::time::Duration;

use tokio::time::{sleep, timeout};

/// Only a failing test waits this long, so it can be generous to a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(10);

/// Asks until the condition holds. `what` completes "gave up waiting until".
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let ask = async {
        while !holds().await {
            sleep(PAUSE).await;
        }
    };
    assert!(timeout(PATIENCE, ask).await.is_ok(), "gave up waiting until {what}");
}
