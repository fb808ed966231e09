//! The HTTP layer, which is the same on every stack, on the embedded ledger and a clock that the case sets.

mod bad_input;
mod caching;
pub mod clock;
mod connections;
mod cors;
mod metrics;
mod openapi;
mod overload;
mod rate_limits;
mod shop_keys;
mod tokens;

use std::sync::Arc;

use self::clock::ManualClock;
use crate::harness::{Node, Stack};

/// Where every case's clock starts.
const NOON: &str = "2030-06-18T12:00:00.000Z";

/// Dropping the stack deletes the node's folder, so a case keeps it to its end.
async fn start(flags: &[&str]) -> (Stack, Node, Arc<ManualClock>) {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at(NOON)));
    let node = flags.iter().fold(stack.node().clock(clock.clone()), |node, flag| node.flag(flag)).start().await;
    (stack, node, clock)
}
