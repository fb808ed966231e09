//! Holds what people were told against every state that the ledger committed. It calls none of the product's rules.

mod answers;
mod books;
mod money;
mod offers;
mod retries;

use doorbuster::engine::Attempt;
use doorbuster_core::Moment;

pub use self::offers::{RECOVERY_MS, SPREAD_MS};
use super::{
    faults::Fault,
    machines::{Commit, OrderRow, Rows},
    people::{Answer, Ask, Call, Stamp},
    world::World,
};

type Check = fn(&Evidence<'_>, &mut Vec<String>);

/// The eight promises by name, and then what must be true besides.
const PROMISES: [(&str, &[Check]); 10] = [
    ("No oversell", &[books::counts_match_orders_and_fit_the_stock]),
    ("Limits hold", &[books::buyers_stay_within_the_limit_in_force]),
    ("Yes is durable", &[answers::every_yes_was_committed_first, books::orders_are_never_lost]),
    (
        "Retry is safe",
        &[retries::a_key_makes_one_order, retries::a_retry_gets_its_order, retries::each_restock_counts_once],
    ),
    (
        "No is true",
        &[answers::no_order_comes_of_a_refusal, answers::no_change_comes_of_a_refusal, answers::each_ticket_ends_once],
    ),
    (
        "No stranded stock",
        &[offers::newcomers_get_what_is_left, offers::no_refusal_is_stale, offers::overdue_holds_are_released],
    ),
    ("No money without goods", &[money::each_payment_is_recorded_as_told, money::each_account_balances]),
    ("Every change is told", &[books::each_change_has_one_event, books::the_feed_gets_each_event_once]),
    ("The audit balances", &[|evidence, broken| broken.extend_from_slice(evidence.audit)]),
    ("Nothing breaks down", &[nothing_breaks_down]),
];

pub struct Evidence<'a> {
    pub world: &'a World,
    pub calls: &'a [Call],
    /// The first is the empty ledger.
    pub commits: &'a [Commit],
    /// At the end of the run.
    pub ledger_time: Moment,
    pub audit: &'a [String],
}

pub struct Finding {
    pub promise: &'static str,
    pub detail: String,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (promise, checks) in PROMISES {
        let mut broken = Vec::new();
        checks.iter().for_each(|check| check(evidence, &mut broken));
        findings.extend(broken.into_iter().map(|detail| Finding { promise, detail }));
    }
    findings
}

impl Evidence<'_> {
    fn rows_at(&self, stamp: Stamp) -> &Rows {
        &self.commits[stamp.commit].rows
    }

    fn last_rows(&self) -> &Rows {
        &self.commits[self.commits.len() - 1].rows
    }

    /// Each commit's position, with the rows before and after it.
    fn steps(&self) -> impl Iterator<Item = (usize, &Rows, &Rows)> {
        self.commits.windows(2).enumerate().map(|(index, pair)| (index + 1, &pair[0].rows, &pair[1].rows))
    }

    fn attempts(&self) -> impl Iterator<Item = (&Call, &Attempt)> {
        self.calls
            .iter()
            .filter_map(|call| if let Ask::Buy(attempt) = &call.ask { Some((call, attempt)) } else { None })
    }

    /// The final answers to the polls of the ticket that this call was given, if it was given one.
    fn ticket_answers<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = &'a Call> {
        self.calls.iter().filter(move |poll| match (&poll.ask, &call.answer) {
            (Ask::Poll { ticket, .. }, Answer::Ticket(given)) => ticket == given && poll.answer.is_final(),
            _ => false,
        })
    }

    /// The call whose answer settled this one: a poll, or else itself.
    fn outcome<'a>(&'a self, call: &'a Call) -> &'a Call {
        self.ticket_answers(call).next().unwrap_or(call)
    }

    /// Whether the order's id was minted by the node that took this call. An embedded ledger has only one.
    fn is_same_node(&self, call: &Call, order: &OrderRow) -> bool {
        !self.world.plan.is_shared || i64::from(call.node.0) == order.id >> 12 & 1023
    }

    /// The position of the commit that placed the order.
    fn placing(&self, order: &OrderRow) -> usize {
        self.commits.partition_point(|commit| commit.rows.order(order.id).is_none()).min(self.commits.len() - 1)
    }
}

/// Whether the order is what the attempt asked for. An attempt with no key has metadata of its own.
fn is_asked_for(order: &OrderRow, attempt: &Attempt) -> bool {
    let Attempt { sale, buyer, wish, key, .. } = attempt;
    (order.sale.as_str(), order.buyer.as_str(), order.quantity) == (sale.as_str(), buyer.as_str(), wish.quantity.get())
        && wish.sku.as_ref().is_none_or(|sku| order.sku == sku.as_str())
        && order.key.as_deref() == key.as_ref().map(|key| key.as_str())
        && order.metadata.as_deref() == wish.metadata.as_ref().map(|metadata| metadata.as_str())
}

/// The ledger turns a panic inside a transaction into an internal error, so that is a breakdown too.
fn nothing_breaks_down(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    broken.extend_from_slice(&evidence.world.breakdowns.lock());
    if !evidence.world.plan.faults.contains(&Fault::StatementRejected) {
        let failed = evidence.calls.iter().filter(|call| matches!(call.answer, Answer::Internal));
        broken.extend(failed.map(|call| format!("no statement was made to fail, yet {call:?}")));
    }
}
