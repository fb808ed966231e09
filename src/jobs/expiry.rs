//! Releases holds whose time is up. The ledger is the only timer, so a restart forgets none.

use std::time::Duration;

use crate::engine::{Engine, Failure};

const INTERVAL: Duration = Duration::from_millis(200);
const HOLDS_PER_ROUND: usize = 2048;

pub(super) async fn run(engine: &Engine) {
    loop {
        // The writer and the follower log a ledger that fails; here it is enough to come back.
        if expire_some(engine).await.unwrap_or(0) == 0 {
            tokio::time::sleep(INTERVAL).await;
        }
    }
}

async fn expire_some(engine: &Engine) -> Result<usize, Failure> {
    let overdue = engine.ledger().overdue_holds(HOLDS_PER_ROUND).await?;
    let count = overdue.len();
    engine.expire(overdue).await?;
    Ok(count)
}
