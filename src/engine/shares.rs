//! Tells the sales that fill the broker's queue from those that would only be stuck behind them.

use doorbuster_core::SaleId;
use foldhash::HashMap;
use parking_lot::Mutex;

/// A sale with less than one claim in this many is not the cause of the backlog.
const MINOR_ONE_IN: u64 = 20;

/// This node's claims per sale, since it last saw the broker's queue empty.
#[derive(Default)]
pub(super) struct Shares(Mutex<(HashMap<SaleId, u64>, u64)>);

impl Shares {
    /// Counts a claim, and says whether its sale is a minor one.
    pub fn count(&self, sale: &SaleId, backlog_depth: u64) -> bool {
        let (by_sale, total) = &mut *self.0.lock();
        if backlog_depth == 0 {
            (*by_sale, *total) = Default::default();
        }
        let own = by_sale.entry(sale.clone()).or_default();
        *own += 1;
        *total += 1;
        *own * MINOR_ONE_IN < *total
    }
}
