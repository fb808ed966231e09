//! When each buyer arrives.

use std::time::Duration;

use serde::Serialize;

/// The spike's rate of decay, at which half the crowd comes in the first tenth of the time.
const DECAY: f64 = 7.0;

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Curve {
    /// Half the crowd in the first tenth of the time, then a long tail
    Spike,
    /// From nobody up to twice the average rate
    Ramp,
    /// The same rate throughout
    Steady,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Schedule {
    pub curve: Curve,
    pub seconds: f64,
}

impl Schedule {
    /// The time after the start at which buyer `number` of `buyers` is due. It never falls as the number rises.
    pub(super) fn arrival(self, number: u64, buyers: u64) -> Duration {
        let ahead = number as f64 / buyers as f64;
        let part_of_time = match self.curve {
            Curve::Spike => (ahead * (-DECAY).exp_m1()).ln_1p().abs() / DECAY,
            Curve::Ramp => ahead.sqrt(),
            Curve::Steady => ahead,
        };
        Duration::from_secs_f64(part_of_time * self.seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_curve_brings_its_share_of_the_crowd_in_the_first_tenth() {
        for (curve, early) in [(Curve::Spike, 504), (Curve::Ramp, 10), (Curve::Steady, 100)] {
            let arrivals: Vec<_> = (0..1000).map(|n| Schedule { curve, seconds: 10.0 }.arrival(n, 1000)).collect();
            assert!(arrivals.is_sorted(), "{curve:?}");
            assert_eq!(arrivals[0], Duration::ZERO, "{curve:?}");
            assert!(arrivals[999] < Duration::from_secs(10), "{curve:?}");
            assert_eq!(arrivals.partition_point(|due| *due < Duration::from_secs(1)), early, "{curve:?}");
        }
    }
}
