//! What the buyers were told. A refused buyer is only counted, so memory grows with the winners alone.

use std::{collections::BTreeMap, time::Duration};

use doorbuster_core::BuyerId;
use foldhash::HashSet;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::{
    reply::{NOTHING_TO_HAVE, Reply, UNREADABLE},
    timeline::Timeline,
};
use crate::client::OrderSummary;

/// The outcome of a buyer who got an order.
pub(super) const ORDERED: &str = "ordered";
/// The outcome of a buyer who got neither an order nor a refusal.
pub(super) const GAVE_UP: &str = "gave_up";
/// Stands for the code of a request that got no answer.
pub(super) const BROKEN: &str = "broken";
const EXAMPLES_MAX: usize = 5;
const LATENCY_MICROS_MAX: u64 = 24 * 3600 * 1_000_000;

pub(super) struct Tally {
    /// Buyers, by how their visit ended.
    pub outcomes: BTreeMap<String, u64>,
    pub answers: Vec<Answers>,
    pub winners: Vec<Winner>,
    /// Buyers with no known order, for whom a request of unknown outcome may have made one.
    pub in_doubt: HashSet<BuyerId>,
    /// By the item's position.
    pub demand: Vec<Demand>,
    pub order_micros: Histogram<u64>,
    pub refusal_micros: Histogram<u64>,
    pub timeline: Timeline,
    /// Winners' retries that were decided.
    pub replays: u64,
    pub wrong_replays: Offences,
    /// Payments and cancellations that failed for no good reason.
    pub unsettled: Offences,
    /// Buyers who asked for a place in line and got none.
    pub shut_out: Offences,
    /// Orders that scripts won.
    pub script_orders: u64,
    pub first_breakage: Option<String>,
    pub undecided_in_a_row: u64,
    /// From opening the sale until every unit was set aside for a turn.
    pub drawn_in: Option<Duration>,
    pub elapsed: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Join,
    Buy,
    Retry,
    Poll,
    Pay,
    Cancel,
}

/// The requests of one kind that were answered in one way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Answers {
    pub request: Step,
    pub status: Option<u16>,
    pub code: String,
    pub count: u64,
}

/// Times count from the start of the rush.
pub(super) struct Visit {
    pub buyer: BuyerId,
    pub item: usize,
    pub due: Duration,
    pub answered: Duration,
    pub reply: Reply,
    pub is_in_doubt: bool,
}

pub(super) struct Winner {
    /// Who asked and for what, which the order must agree with.
    pub buyer: BuyerId,
    pub item: usize,
    /// With the last status that they were told.
    pub order: OrderSummary,
    pub answered: Duration,
    /// Whether a payment or a cancellation may have changed that status.
    pub is_in_doubt: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    pub buyers: u64,
    pub told_sold_out: u64,
    pub first_sold_out: Option<Duration>,
}

/// Counts the breaches of a rule, and describes the first few.
#[derive(Clone, Debug, Default)]
pub(super) struct Offences {
    pub count: u64,
    pub examples: Vec<String>,
}

impl Tally {
    pub fn new(items: usize) -> Self {
        let histogram = || Histogram::new_with_max(LATENCY_MICROS_MAX, 3).expect("the bounds are valid");
        Self {
            outcomes: BTreeMap::new(),
            answers: Vec::new(),
            winners: Vec::new(),
            in_doubt: HashSet::default(),
            demand: vec![Demand::default(); items],
            order_micros: histogram(),
            refusal_micros: histogram(),
            timeline: Timeline::default(),
            replays: 0,
            wrong_replays: Offences::default(),
            unsettled: Offences::default(),
            shut_out: Offences::default(),
            script_orders: 0,
            first_breakage: None,
            undecided_in_a_row: 0,
            drawn_in: None,
            elapsed: Duration::ZERO,
        }
    }

    pub fn answer(&mut self, request: Step, status: Option<u16>, code: &str) {
        match self.answers.iter_mut().find(|row| (row.request, row.status, &*row.code) == (request, status, code)) {
            Some(row) => row.count += 1,
            None => self.answers.push(Answers { request, status, code: code.to_owned(), count: 1 }),
        }
    }

    pub fn breakage(&mut self, request: Step, error: &anyhow::Error) {
        self.answer(request, None, BROKEN);
        self.first_breakage.get_or_insert_with(|| format!("{error:#}"));
    }

    pub fn replay(&mut self, first: &OrderSummary, again: &Reply) {
        match again {
            Reply::Order(same) if same.id == first.id => {}
            Reply::Order(other) => self.wrong_replays.add(|| format!("order {} came back as {}", first.id, other.id)),
            Reply::Refused(code) => self.wrong_replays.add(|| format!("order {} came back as {code}", first.id)),
            Reply::Place | Reply::Ticket { .. } | Reply::TryAgain { .. } => return,
        }
        self.replays += 1;
    }

    pub fn visit(&mut self, visit: Visit) {
        let Visit { buyer, item, due, answered, reply, is_in_doubt } = visit;
        let (outcome, latencies) = match &reply {
            Reply::Order(_) => (ORDERED, Some(&mut self.order_micros)),
            Reply::Refused(code) => (&**code, Some(&mut self.refusal_micros)),
            Reply::Place | Reply::Ticket { .. } | Reply::TryAgain { .. } => (GAVE_UP, None),
        };
        match latencies {
            Some(latencies) => {
                latencies.saturating_record(answered.saturating_sub(due).as_micros() as u64);
                self.undecided_in_a_row = 0;
            }
            None => self.undecided_in_a_row += 1,
        }
        self.timeline.record(due, answered);
        match self.outcomes.get_mut(outcome) {
            Some(count) => *count += 1,
            None => _ = self.outcomes.insert(outcome.to_owned(), 1),
        }
        let demand = &mut self.demand[item];
        demand.buyers += 1;
        if NOTHING_TO_HAVE.contains(&outcome) {
            demand.told_sold_out += 1;
            demand.first_sold_out.get_or_insert(answered);
        }
        match reply {
            Reply::Order(order) => self.winners.push(Winner { buyer, item, order: *order, answered, is_in_doubt }),
            _ if is_in_doubt => _ = self.in_doubt.insert(buyer),
            _ => {}
        }
    }

    pub fn visits(&self) -> u64 {
        self.outcomes.values().sum()
    }

    pub fn requests(&self) -> u64 {
        self.answers.iter().map(|row| row.count).sum()
    }

    pub fn failed_requests(&self) -> u64 {
        self.answers.iter().filter(|row| row.is_failure()).map(|row| row.count).sum()
    }
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Join => "join",
            Self::Buy => "buy",
            Self::Retry => "retry",
            Self::Poll => "poll",
            Self::Pay => "pay",
            Self::Cancel => "cancel",
        }
    }
}

impl Answers {
    pub fn is_failure(&self) -> bool {
        self.status.is_none_or(|status| status >= 500) || self.code == UNREADABLE
    }

    /// Such as `409 sold_out`.
    pub fn label(&self) -> String {
        self.status.map_or(self.code.clone(), |status| format!("{status} {}", self.code))
    }
}

impl Offences {
    pub fn add(&mut self, describe: impl FnOnce() -> String) {
        self.add_many(1, describe);
    }

    pub fn add_many(&mut self, count: u64, describe: impl FnOnce() -> String) {
        self.count += count;
        if count > 0 && self.examples.len() < EXAMPLES_MAX {
            self.examples.push(describe());
        }
    }
}
