//! The rush over time, in a fixed number of slots that widen as it goes on.

use std::time::Duration;

use serde::Serialize;

const SLOTS_MAX: usize = 128;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Timeline {
    pub slot_ms: u64,
    pub slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Slot {
    /// Buyers who were due.
    pub arrived: u64,
    /// Buyers who learned their outcome, and how long those had waited.
    pub answered: u64,
    pub latency_sum_micros: u64,
    pub latency_max_micros: u64,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { slot_ms: 1, slots: Vec::new() }
    }
}

impl Timeline {
    pub fn record(&mut self, due: Duration, answered: Duration) {
        let micros = answered.saturating_sub(due).as_micros() as u64;
        self.add(due, Slot { arrived: 1, ..Slot::default() });
        self.add(answered, Slot { arrived: 0, answered: 1, latency_sum_micros: micros, latency_max_micros: micros });
    }

    fn add(&mut self, at: Duration, more: Slot) {
        let ms = at.as_millis() as u64;
        while ms >= self.slot_ms * SLOTS_MAX as u64 {
            self.slots = self.slots.chunks(2).map(|pair| pair.iter().copied().fold(Slot::default(), plus)).collect();
            self.slot_ms *= 2;
        }
        let index = (ms / self.slot_ms) as usize;
        self.slots.resize(self.slots.len().max(index + 1), Slot::default());
        self.slots[index] = plus(self.slots[index], more);
    }
}

fn plus(one: Slot, other: Slot) -> Slot {
    Slot {
        arrived: one.arrived + other.arrived,
        answered: one.answered + other.answered,
        latency_sum_micros: one.latency_sum_micros + other.latency_sum_micros,
        latency_max_micros: one.latency_max_micros.max(other.latency_max_micros),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_rush_widens_the_slots_and_loses_nobody() {
        let mut timeline = Timeline::default();
        for second in 0..1000 {
            timeline.record(Duration::from_secs(second), Duration::from_secs(second + 1));
        }
        let total = timeline.slots.iter().copied().fold(Slot::default(), plus);
        assert_eq!((timeline.slot_ms, timeline.slots.len()), (8192, 123));
        assert_eq!((total.arrived, total.answered, total.latency_max_micros), (1000, 1000, 1_000_000));
    }
}
