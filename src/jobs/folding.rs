//! Folds the embedded ledger's index of buyers between rushes, so that each rush starts with small runs.

use std::time::Duration;

use doorbuster_ledger::{FOLD_SLICES, TAGS_PER_RUN};

use crate::engine::Engine;

const INTERVAL: Duration = Duration::from_millis(100);
/// More orders than this within an interval are a rush, which a fold gives way to...
const RUSH_ORDERS: u64 = 200;
/// ...unless the runs have grown so much that the rush would gain from it.
const UNFOLDED_MAX: u64 = 1_000_000;

pub(super) async fn run(engine: &Engine) {
    if !engine.ledger().folds_tags() {
        return;
    }
    let placed = || engine.metrics().orders_placed.get();
    let mut folded = 0;
    // The first pass takes what an earlier process left.
    loop {
        let (mut covered, mut slice) = (folded, 0);
        while slice < FOLD_SLICES {
            let mark = placed();
            tokio::time::sleep(INTERVAL).await;
            let may_fold = || placed() - mark <= RUSH_ORDERS || placed() - folded > UNFOLDED_MAX;
            while slice < FOLD_SLICES && may_fold() && engine.ledger().fold_tags(slice).await.is_ok() {
                if slice == 0 {
                    covered = placed();
                }
                slice += 1;
            }
        }
        folded = covered;
        while placed() - folded < TAGS_PER_RUN.unsigned_abs() {
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
