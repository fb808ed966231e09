//! Who is in the crowd, and what each of them will do.

use anyhow::ensure;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde::Serialize;

use super::Schedule;

/// A script sends each of its requests this often.
pub(super) const SCRIPT_REPEATS: usize = 100;
const WALK_AWAY_PERCENT_USUAL: u32 = 20;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Crowd {
    pub buyers: u64,
    pub connections: u32,
    /// Without one, each buyer comes as soon as a connection is free.
    pub schedule: Option<Schedule>,
    pub shares: Shares,
    /// How many of the buyers are scripts. They are the first to come.
    pub scripts: u64,
    /// Gives the sale a waiting room, whatever line it has.
    pub waiting_room: bool,
    pub seed: u64,
}

/// In percent. `retry` is of all buyers; the other three are of the winners, and add up to 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shares {
    pub(super) retry: u32,
    pub(super) pay: u32,
    pub(super) cancel: u32,
    pub(super) walk_away: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Habits {
    /// The position of the item that they want one unit of.
    pub item: usize,
    pub retries: bool,
    pub on_winning: OnWinning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OnWinning {
    Pay,
    Cancel,
    WalkAway,
}

impl Shares {
    /// The winners' shares that are left out take up what the given ones leave.
    pub fn new(retry: u32, pay: Option<u32>, cancel: u32, walk_away: Option<u32>) -> anyhow::Result<Self> {
        let rest = |taken: u32| 100u32.saturating_sub(cancel + taken);
        let walk_away = walk_away.unwrap_or(pay.map_or(rest(0).min(WALK_AWAY_PERCENT_USUAL), rest));
        let pay = pay.unwrap_or(rest(walk_away));
        let sum = pay + cancel + walk_away;
        ensure!(sum == 100, "--pay {pay}, --cancel {cancel} and --walk-away {walk_away} must add up to 100, not {sum}");
        Ok(Self { retry, pay, cancel, walk_away })
    }
}

impl Crowd {
    /// They follow from the seed and the number alone, so nothing is stored and timing changes nothing.
    pub(super) fn habits(&self, number: u64, items: usize) -> Habits {
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(self.seed.rotate_left(32) ^ number);
        Habits {
            item: dice.random_range(0..items),
            retries: dice.random_range(0..100) < self.shares.retry,
            on_winning: match dice.random_range(0..100) {
                roll if roll < self.shares.pay => OnWinning::Pay,
                roll if roll < self.shares.pay + self.shares.cancel => OnWinning::Cancel,
                _ => OnWinning::WalkAway,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_that_are_left_out_take_the_rest() {
        let winners = |pay, cancel, walk_away| {
            Shares::new(0, pay, cancel, walk_away).ok().map(|shares| [shares.pay, shares.cancel, shares.walk_away])
        };
        assert_eq!(winners(None, 0, None), Some([80, 0, 20]));
        assert_eq!(winners(None, 90, None), Some([0, 90, 10]));
        assert_eq!(winners(Some(50), 10, None), Some([50, 10, 40]));
        assert_eq!(winners(None, 10, Some(0)), Some([90, 10, 0]));
        assert_eq!(winners(Some(70), 40, None), None);
        assert_eq!(winners(Some(10), 10, Some(10)), None);
    }

    #[test]
    fn habits_follow_the_shares_and_the_seed() {
        let shares = Shares::new(10, Some(50), 30, None).unwrap();
        let habits = |seed| -> Vec<_> {
            let crowd = Crowd {
                buyers: 100_000,
                connections: 1,
                schedule: None,
                shares,
                scripts: 0,
                waiting_room: false,
                seed,
            };
            (0..crowd.buyers).map(|number| crowd.habits(number, 4)).collect()
        };
        let percent = |has: fn(&Habits) -> bool| (habits(7).into_iter().filter(has).count() + 500) / 1000;
        assert_eq!(percent(|habits| habits.retries), 10);
        assert_eq!(percent(|habits| habits.on_winning == OnWinning::Pay), 50);
        assert_eq!(percent(|habits| habits.on_winning == OnWinning::Cancel), 30);
        assert_eq!(percent(|habits| habits.item == 3), 25);
        assert!(habits(7) == habits(7) && habits(7) != habits(8));
    }
}
