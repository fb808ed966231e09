//! Fits a writer lane's batches and queue to what the ledger manages, so that overload is refused at the door.

use std::time::Duration;

/// Of claims, and of other commands. A larger batch saves little more, and holds the lock longer.
const BATCH_SIZE_MAX: usize = 2048;
/// Round trips, which a smaller batch does not save, make up most of the time of one this small.
const BATCH_SIZE_MIN: usize = 64;
/// A claim should wait about this long for its batch to begin, and a batch should take no longer. It is well inside
/// the deadlines of the ledger's statements and locks, which a batch that kept growing would miss every time.
const TIME_AIM: Duration = Duration::from_secs(1);

pub(super) struct Pace {
    batch_size: usize,
    last_batch_time: Duration,
    /// The shorter of the last two, so that one stall, such as a checkpoint, sheds nobody.
    batch_time: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { batch_size: BATCH_SIZE_MAX, last_batch_time: Duration::ZERO, batch_time: Duration::ZERO }
    }
}

impl Pace {
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// As many as the lane would decide in the time aimed at, and always a whole batch.
    pub fn claims_waiting_max(&self) -> usize {
        self.batch_size.max(within_aim(self.batch_size, self.batch_time))
    }

    pub fn observe(&mut self, commands: usize, took: Duration) {
        self.batch_time = took.min(std::mem::replace(&mut self.last_batch_time, took));
        if self.batch_time > TIME_AIM * 3 / 2 {
            self.batch_size = within_aim(commands, took).clamp(BATCH_SIZE_MIN, self.batch_size);
        } else if took < TIME_AIM / 2 {
            self.batch_size = BATCH_SIZE_MAX.min(self.batch_size * 2);
        }
    }
}

fn within_aim(commands: usize, took: Duration) -> usize {
    (commands as f64 * TIME_AIM.div_duration_f64(took)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stall_changes_nothing_but_a_slow_ledger_shrinks_batch_and_queue_until_it_recovers() {
        let mut pace = Pace::default();
        pace.observe(100, Duration::from_millis(2));
        pace.observe(2048, Duration::from_secs(4));
        assert_eq!((pace.batch_size(), pace.claims_waiting_max()), (2048, 1_024_000));

        pace.observe(2048, Duration::from_secs(4));
        assert_eq!((pace.batch_size(), pace.claims_waiting_max()), (512, 512));

        (0..2).for_each(|_| pace.observe(10, Duration::from_millis(250)));
        assert_eq!((pace.batch_size(), pace.claims_waiting_max()), (2048, 8192));
    }
}
