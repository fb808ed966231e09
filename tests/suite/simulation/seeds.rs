//! Chooses the seeds, spreads them over the cores, and says how to replay one that fails.
//!
//! `SIMULATION_SEEDS=17` replays one seed and prints its trace; `SIMULATION_SEEDS=0..10000` runs a range.

use std::{
    collections::BTreeMap,
    env,
    ops::Range,
    panic::catch_unwind,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Instant,
};

use parking_lot::Mutex;

use super::{checker::Finding, run::Report, world::Reached};

const QUICK_SET: Range<u64> = 0..100;

pub struct Seeds(Range<u64>);

#[derive(Default)]
struct Tally {
    reached: Reached,
    /// The first finding of each seed, by promise. Later ones usually have the same cause.
    broken: BTreeMap<&'static str, BTreeMap<u64, String>>,
}

impl Seeds {
    pub fn from_environment() -> Self {
        let Ok(chosen) = env::var("SIMULATION_SEEDS") else { return Self(QUICK_SET) };
        let seed = |text: &str| -> u64 { text.parse().expect("SIMULATION_SEEDS is a seed, or a range such as 0..100") };
        let seeds = match chosen.split_once("..") {
            Some((start, end)) => seed(start)..seed(end),
            None => seed(&chosen)..seed(&chosen) + 1,
        };
        assert!(!seeds.is_empty(), "SIMULATION_SEEDS names no seed");
        Self(seeds)
    }

    pub fn are_enough_to_reach_everything(&self) -> bool {
        self.count() >= QUICK_SET.end
    }

    /// Fails with the lowest seed that breaks each promise, whatever the number of cores.
    pub fn run_all(&self, test: &str, run: fn(u64, bool) -> Report) -> Result<Reached, String> {
        let (next, tally, began) = (AtomicU64::new(self.0.start), Mutex::new(Tally::default()), Instant::now());
        let work = || {
            while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| self.0.contains(seed)) {
                let report = catch_unwind(|| run(seed, self.count() == 1));
                let report = report.unwrap_or_else(|_| panic!("seed {seed} panicked; {}", how_to_replay(test, seed)));
                report.trace.iter().for_each(|step| println!("{step}"));
                tally.lock().add(seed, report);
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
        println!("ran seeds {:?} in {:.1?}", self.0, began.elapsed());

        let Tally { reached, broken } = tally.into_inner();
        let describe = |(promise, seeds): (&&str, &BTreeMap<u64, String>)| {
            let (seed, detail) = seeds.first_key_value().unwrap();
            let share = format!("{} of {} seeds, first by seed {seed}", seeds.len(), self.count());
            format!("broken: {promise}, by {share}\n  {detail}\n  {}\n", how_to_replay(test, *seed))
        };
        if broken.is_empty() { Ok(reached) } else { Err(broken.iter().map(describe).collect()) }
    }

    fn count(&self) -> u64 {
        self.0.end - self.0.start
    }
}

impl Tally {
    fn add(&mut self, seed: u64, report: Report) {
        for (case, times) in report.reached {
            *self.reached.entry(case).or_default() += times;
        }
        for Finding { promise, detail } in report.findings {
            self.broken.entry(promise).or_default().entry(seed).or_insert(detail);
        }
    }
}

fn how_to_replay(test: &str, seed: u64) -> String {
    format!("replay it with: SIMULATION_SEEDS={seed} cargo test --test suite {test}")
}
