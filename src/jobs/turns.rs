//! Moves the lines on. It looks only at memory until there is something to do.

use std::time::Duration;

use crate::engine::Engine;

const INTERVAL: Duration = Duration::from_millis(100);

pub(super) async fn run(engine: &Engine) {
    loop {
        if !engine.advance_lines().await {
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
