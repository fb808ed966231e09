//! What all parts of one run share: its plan, its dice, true time, and the record of what happened.

use std::{collections::BTreeMap, fmt::Arguments, ops::Range, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    dice::Dice,
    faults::{Fault, PER_CALL},
    plan::Plan,
};

/// How often each case came up.
pub type Reached = BTreeMap<String, usize>;

pub struct World {
    pub plan: Plan,
    pub dice: Dice,
    pub reached: Mutex<Reached>,
    /// `None` unless it was asked for, since writing it takes longer than the run.
    pub trace: Option<Mutex<Vec<String>>>,
    /// The panics and other ends of parts that should run for ever.
    pub breakdowns: Mutex<Vec<String>>,
    began: Instant,
}

impl World {
    pub fn new(seed: u64, is_traced: bool, narrow: fn(&mut Plan)) -> Self {
        let dice = Dice::new(seed);
        let mut plan = Plan::new(&dice);
        narrow(&mut plan);
        let world = Self {
            plan,
            dice,
            reached: Mutex::default(),
            trace: is_traced.then(Mutex::default),
            breakdowns: Mutex::default(),
            began: Instant::now(),
        };
        world.note(format_args!("{:?}", world.plan));
        world.plan.cases().into_iter().for_each(|case| world.reach(case));
        world
    }

    /// True time, which no node can read.
    pub fn now_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    pub async fn wait_until(&self, time_ms: u64) {
        if time_ms > self.now_ms() {
            sleep_until(self.began + Duration::from_millis(time_ms)).await;
        }
    }

    pub async fn wait(&self, span_ms: Range<u64>) {
        match self.dice.within(span_ms) {
            0 => {}
            span_ms => sleep(Duration::from_millis(span_ms)).await,
        }
    }

    /// When a fault that begins now ends.
    pub fn fault_end_ms(&self, span_ms: Range<u64>) -> u64 {
        (self.now_ms() + self.dice.within(span_ms)).min(self.plan.storm_ms.end)
    }

    pub fn is_storm_over(&self) -> bool {
        self.now_ms() >= self.plan.storm_ms.end
    }

    /// Whether the fault strikes the call at hand.
    pub fn strikes(&self, fault: Fault) -> bool {
        let strikes = self.plan.faults.contains(&fault)
            && PER_CALL.iter().any(|(known, odds)| *known == fault && self.dice.one_in(*odds))
            && self.plan.storm_ms.contains(&self.now_ms());
        if strikes {
            self.suffer(fault);
        }
        strikes
    }

    pub fn suffer(&self, fault: Fault) {
        self.reach(&format!("{fault:?}"));
    }

    pub fn reach(&self, case: &str) {
        self.note(format_args!("* {case}"));
        *self.reached.lock().entry(case.to_owned()).or_default() += 1;
    }

    pub fn note(&self, what: Arguments<'_>) {
        if let Some(trace) = &self.trace {
            trace.lock().push(format!("{:>6} {what}", self.now_ms()));
        }
    }
}
