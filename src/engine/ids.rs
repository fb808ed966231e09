//! Snowflake ids: 41 bits of milliseconds, 10 of node and 12 of sequence.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use doorbuster_core::{Moment, OrderId};

/// 2026-01-01T00:00:00Z; the milliseconds last until 2095.
const EPOCH_MS: i64 = 1_767_225_600_000;
const NODE_BITS: u32 = 10;
const SEQUENCE_BITS: u32 = 12;
const SEQUENCE_MASK: i64 = (1 << SEQUENCE_BITS) - 1;

/// Below 1,024, and different on each node that shares a ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeId(pub u16);

pub(super) struct Ids {
    node: AtomicI64,
    /// The last id's milliseconds and sequence, as one number. It only rises, so a clock that steps back, or more
    /// than 4,096 claims in a millisecond, merely puts the ids ahead of the time for a while.
    tick: AtomicI64,
}

impl Ids {
    /// Every id will be above `floor`.
    pub fn new(node: NodeId, floor: Option<OrderId>) -> Self {
        let tick = floor.map_or(0, |id| id.0 >> NODE_BITS | SEQUENCE_MASK);
        let ids = Self { node: AtomicI64::new(0), tick: AtomicI64::new(tick) };
        ids.set_node(node);
        ids
    }

    pub fn set_node(&self, node: NodeId) {
        assert!(node.0 < 1 << NODE_BITS, "a node id has {NODE_BITS} bits");
        self.node.store(node.0.into(), Relaxed);
    }

    pub fn next(&self, now: Moment) -> OrderId {
        let after = |tick: i64| (tick + 1).max((now.millis() - EPOCH_MS) << SEQUENCE_BITS);
        let tick = after(self.tick.update(Relaxed, Relaxed, after));
        OrderId((tick & !SEQUENCE_MASK) << NODE_BITS | self.node.load(Relaxed) << SEQUENCE_BITS | tick & SEQUENCE_MASK)
    }
}

/// No id that is minted at this time or later is below it.
pub(super) fn least_at(time: Moment) -> i64 {
    (time.millis() - EPOCH_MS).max(0) << (NODE_BITS + SEQUENCE_BITS)
}

pub(super) fn minted_at(id: OrderId) -> Moment {
    Moment::from_millis(EPOCH_MS + (id.0 >> (NODE_BITS + SEQUENCE_BITS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Moment = Moment::from_millis(EPOCH_MS + 5000);

    #[test]
    fn ids_rise_through_a_burst_and_a_clock_that_steps_back() {
        let ids = Ids::new(NodeId(7), None);
        let times = std::iter::repeat_n(NOW, 10_000).chain([Moment::from_millis(EPOCH_MS), Moment::EPOCH]);
        let minted: Vec<_> = times.map(|now| ids.next(now)).collect();
        assert!(minted.is_sorted_by(|a, b| a < b));
        assert!(minted.iter().all(|id| id.0 >> SEQUENCE_BITS & 1023 == 7));
        assert_eq!(minted[0].0 >> 22, 5000);
    }

    #[test]
    fn a_restart_with_an_earlier_clock_stays_above_the_last_order() {
        let last = Ids::new(NodeId(9), None).next(NOW);
        assert!(Ids::new(NodeId(0), Some(last)).next(Moment::from_millis(EPOCH_MS)) > last);
    }
}
