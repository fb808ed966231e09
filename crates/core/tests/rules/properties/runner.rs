//! Plays a property over many seeds, and cuts a failing history down to the commands that matter.
//!
//! `RULES_SEEDS=17` replays one seed, and `RULES_SEEDS=0..100000` searches further.

use std::{env, fmt::Write, ops::Range, panic};

use super::history::{Batch, history};

pub const DEFAULT_SEEDS: Range<u64> = 0..200;

pub type Check = Result<(), String>;
type Property = fn(&[Batch]) -> Check;

/// A failure is a value, so that the many failures met while shrinking print nothing.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}
pub(super) use ensure;

pub fn assert_for_every_seed(property: Property) {
    for seed in seeds() {
        let history = history(seed);
        if let Err(failure) = attempt(property, &history) {
            let (history, failure) = shrink(property, history, failure);
            panic!("seed {seed} fails; replay it with RULES_SEEDS={seed}\n{failure}\n\n{}", listing(&history));
        }
    }
}

fn seeds() -> Range<u64> {
    let Ok(chosen) = env::var("RULES_SEEDS") else { return DEFAULT_SEEDS };
    let seed = |text: &str| -> u64 { text.parse().expect("RULES_SEEDS is a seed, or a range such as 0..1000") };
    let seeds = match chosen.split_once("..") {
        Some((start, end)) => seed(start)..seed(end),
        None => seed(&chosen)..seed(&chosen) + 1,
    };
    assert!(!seeds.is_empty(), "RULES_SEEDS names no seed");
    seeds
}

fn attempt(property: Property, history: &[Batch]) -> Check {
    panic::catch_unwind(panic::AssertUnwindSafe(|| property(history))).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err(format!("panicked: {}", message.unwrap_or("with no message")))
    })
}

/// Any part of a history is a history: a command whose sale or order is gone is merely refused.
fn shrink(property: Property, mut history: Vec<Batch>, mut failure: String) -> (Vec<Batch>, String) {
    for batch in (0..history.len()).rev() {
        for command in (0..history[batch].commands.len()).rev() {
            let removed = history[batch].commands.remove(command);
            match attempt(property, &history) {
                Err(smaller) => failure = smaller,
                Ok(()) => history[batch].commands.insert(command, removed),
            }
        }
    }
    (history, failure)
}

fn listing(history: &[Batch]) -> String {
    let mut listing = String::new();
    for batch in history.iter().filter(|batch| !batch.commands.is_empty()) {
        writeln!(listing, "batch at {}", batch.now).expect("a string takes any text");
        for command in &batch.commands {
            writeln!(listing, "  {command:?}").expect("a string takes any text");
        }
    }
    listing
}
