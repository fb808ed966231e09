//! Tells a receiver that is down from one that refuses some events. While it is down, new events stay in the feed,
//! where they cost neither memory nor writes, and a few are sent after each pause to see whether it is back.

use std::time::Duration;

use doorbuster_core::Moment;
use reqwest::StatusCode;

const DOWN_AT: u32 = 1024;
/// Silence or overload says more of the receiver than a refusal, which weighs 1. A success takes as much away.
const OUTAGE_WEIGHT: u32 = 32;
const PAUSE_MIN: Duration = Duration::from_secs(1);
const PAUSE_MAX: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Strain {
    weight: u32,
    pause: Duration,
    paused_until: Option<Moment>,
    /// How many events end a pause. A receiver that answers gets more, since it may refuse only a run of them.
    probes: u32,
}

impl Strain {
    pub fn is_down(&self) -> bool {
        self.weight == DOWN_AT
    }

    /// How many first attempts may be open.
    pub fn room(&self, now: Moment) -> usize {
        match self.is_down() {
            false => usize::MAX,
            true if self.paused_until <= Some(now) => self.probes as usize,
            true => 0,
        }
    }

    pub fn succeeded(&mut self) {
        *self = Self { weight: self.weight.saturating_sub(OUTAGE_WEIGHT), ..Self::default() };
    }

    /// For first attempts only, so that the retries of one bad event never add up.
    pub fn failed(&mut self, status: Option<StatusCode>, now: Moment) {
        let is_outage = status.is_none_or(|status| matches!(status.as_u16(), 429 | 502..=504));
        let weight = if is_outage { OUTAGE_WEIGHT } else { 1 };
        (self.weight, self.probes) = (DOWN_AT.min(self.weight + weight), OUTAGE_WEIGHT / weight);
        if self.is_down() && self.paused_until <= Some(now) {
            self.pause = (self.pause * 2).clamp(PAUSE_MIN, PAUSE_MAX);
            self.paused_until = Some(now + self.pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The attempts that an hour brings, at most 32 at a time, to a receiver that fails them all at once.
    fn attempts_in_an_hour(strain: &mut Strain, status: Option<StatusCode>) -> usize {
        let mut attempts = 0;
        for now in (0..3600).map(|second| Moment::from_millis(second * 1000)) {
            while let room @ 1.. = strain.room(now).min(32) {
                (0..room).for_each(|_| strain.failed(status, now));
                attempts += room;
            }
        }
        attempts
    }

    #[test]
    fn a_dead_receiver_gets_a_few_events_a_minute_and_all_of_them_after_one_success() {
        let cases = [(None, 32, 1), (Some(StatusCode::BAD_GATEWAY), 32, 1), (Some(StatusCode::NOT_FOUND), 1024, 32)];
        for (status, until_down, probes) in cases {
            let mut strain = Strain::default();
            // Six pauses that double take 63 s, and 58 of a minute fit after them.
            assert_eq!(attempts_in_an_hour(&mut strain, status), until_down + (6 + 58) * probes);
            strain.succeeded();
            assert_eq!(strain.room(Moment::EPOCH), usize::MAX);
        }
    }

    #[test]
    fn a_receiver_that_refuses_most_events_but_takes_some_is_never_down() {
        let mut strain = Strain::default();
        for _ in 0..1000 {
            (0..30).for_each(|_| strain.failed(Some(StatusCode::INTERNAL_SERVER_ERROR), Moment::EPOCH));
            assert!(!strain.is_down());
            strain.succeeded();
        }
    }
}
