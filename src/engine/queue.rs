//! The commands that wait for one writer lane, and the order in which they leave.

use std::collections::VecDeque;

use doorbuster_core::SaleId;
use foldhash::fast::FixedState;
use indexmap::IndexMap;

/// The whole lane may hold this many times one sale's bound.
const FULL_SALES_MAX: usize = 4;
/// Payments, cancellations, expiries and operators' commands.
const COMMANDS_WAITING_MAX: usize = 16_384;

/// Claims wait per sale, and other commands apart from them, so that a crowd at one sale starves neither another
/// sale nor a buyer who wants to pay.
pub(super) struct Queue<T> {
    commands: VecDeque<T>,
    claims: IndexMap<SaleId, VecDeque<T>, FixedState>,
    claims_waiting: usize,
    /// The configured bound, and the one in force.
    queue_size: usize,
    claims_per_sale_max: usize,
}

impl<T> Queue<T> {
    pub fn new(queue_size: usize) -> Self {
        Self {
            commands: VecDeque::new(),
            claims: IndexMap::default(),
            claims_waiting: 0,
            queue_size,
            claims_per_sale_max: queue_size,
        }
    }

    /// Gives back the latest claims, where more wait than the new bound allows.
    #[must_use]
    pub fn narrow_to(&mut self, claims_per_sale_max: usize) -> Vec<T> {
        self.claims_per_sale_max = claims_per_sale_max.clamp(1, self.queue_size);
        let mut shed = Vec::new();
        for waiting in self.claims.values_mut() {
            shed.extend(waiting.drain(self.claims_per_sale_max.min(waiting.len())..));
        }
        self.claims_waiting -= shed.len();
        shed
    }

    /// False if there is no room.
    #[must_use]
    pub fn push_command(&mut self, command: T) -> bool {
        let has_room = self.commands.len() < COMMANDS_WAITING_MAX;
        self.commands.extend(has_room.then_some(command));
        has_room
    }

    /// False if there is no room.
    #[must_use]
    pub fn push_claim(&mut self, sale: SaleId, claim: T) -> bool {
        if self.claims_waiting >= self.queue_size * FULL_SALES_MAX {
            return false;
        }
        let waiting = self.claims.entry(sale).or_default();
        let has_room = waiting.len() < self.claims_per_sale_max;
        waiting.extend(has_room.then_some(claim));
        self.claims_waiting += usize::from(has_room);
        has_room
    }

    /// Up to `count_max` commands, then up to `count_max` claims, shared evenly among the sales. Each sale's claims
    /// leave in the order in which they came.
    pub fn take(&mut self, count_max: usize) -> Vec<T> {
        let commands = self.commands.len().min(count_max);
        let mut room = self.claims_waiting.min(count_max);
        let mut taken = Vec::with_capacity(commands + room);
        taken.extend(self.commands.drain(..commands));
        self.claims_waiting -= room;
        while room > 0 {
            let share = room.div_ceil(self.claims.len());
            for waiting in self.claims.values_mut() {
                let count = share.min(room).min(waiting.len());
                taken.extend(waiting.drain(..count));
                room -= count;
            }
            self.claims.retain(|_, waiting| !waiting.is_empty());
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sale(id: &str) -> SaleId {
        id.parse().unwrap()
    }

    #[test]
    fn a_crowd_at_one_sale_holds_up_neither_commands_nor_another_sale() {
        let mut queue = Queue::new(100);
        assert!((0..100).all(|claim| queue.push_claim(sale("hot"), claim)));
        assert!(!queue.push_claim(sale("hot"), 100));
        assert!(queue.push_claim(sale("quiet"), 500));
        assert!(queue.push_command(900));

        assert_eq!(queue.take(4), [900, 0, 1, 500, 2]);
        assert_eq!(queue.take(1000), (3..100).collect::<Vec<_>>());
        assert_eq!(queue.take(1000), [0; 0]);
    }

    #[test]
    fn many_full_sales_reach_the_bound_of_the_lane() {
        let mut queue = Queue::new(2);
        let accepted = (0..100).filter(|claim| queue.push_claim(sale(&format!("sale-{}", claim / 2)), *claim)).count();
        assert_eq!(accepted, 2 * FULL_SALES_MAX);
    }
}
