//! Measures what a fault cost the buyers.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use super::history::{Asked, Exchange, Told};

/// The span that is measured, from just before the fault until every node has recovered.
#[derive(Default)]
pub struct Marks {
    pub began_ms: i64,
    pub ledger_back_ms: Option<i64>,
    pub ended_ms: i64,
}

/// Writes past the test runner's capture, so that a case that passes shows its line too.
pub fn print(case: &str, history: &[Exchange], marks: &Marks) {
    let wins = wins(history);
    let attempts: Vec<_> = history.iter().filter(|exchange| exchange.is_attempt()).collect();
    let mut line = format!("fault {case}: gap {} ms", longest_gap_ms(&wins, marks));
    if let Some(back_ms) = marks.ledger_back_ms {
        line += &format!(", all nodes selling {} ms after the ledger's return", slowest_resumption_ms(&wins, back_ms));
    }
    line += &format!(", {} orders, {} attempts", wins.len(), attempts.len());

    let mut answers = BTreeMap::<_, usize>::new();
    for attempt in attempts {
        *answers.entry(word_for(&attempt.told)).or_default() += 1;
    }
    let answers: Vec<_> = answers.iter().map(|(word, count)| format!("{count} {word}")).collect();
    line += &format!(" ({})", answers.join(", "));
    if let Some(wait_ms) = slowest_ticket_ms(history) {
        line += &format!(", slowest ticket {wait_ms} ms");
    }
    io::stderr().write_all((line + "\n").as_bytes()).unwrap();
}

/// The first that was heard of each order, in the order of hearing.
fn wins(history: &[Exchange]) -> Vec<&Exchange> {
    let (mut wins, mut heard): (Vec<_>, _) = (history.iter().collect(), BTreeSet::new());
    wins.sort_by_key(|exchange| exchange.answered_ms);
    wins.retain(|exchange| exchange.won().is_some_and(|order| heard.insert(order)));
    wins
}

fn longest_gap_ms(wins: &[&Exchange], marks: &Marks) -> i64 {
    let pairs = wins.windows(2).map(|pair| (pair[0].answered_ms, pair[1].answered_ms));
    let in_span = pairs.filter(|(from, to)| *to >= marks.began_ms && *from <= marks.ended_ms);
    in_span.map(|(from, to)| to - from).max().unwrap_or_default()
}

fn slowest_resumption_ms(wins: &[&Exchange], back_ms: i64) -> i64 {
    let mut first_by_node = BTreeMap::new();
    for win in wins.iter().filter(|win| win.answered_ms >= back_ms) {
        first_by_node.entry(win.node).or_insert(win.answered_ms - back_ms);
    }
    first_by_node.into_values().max().unwrap_or_default()
}

fn slowest_ticket_ms(history: &[Exchange]) -> Option<i64> {
    let given: BTreeMap<_, _> = history.iter().filter_map(|one| Some((one.ticket()?, one.answered_ms))).collect();
    let waits = history.iter().filter_map(|exchange| match &exchange.asked {
        Asked::Poll(_, ticket) if exchange.told.is_final() => Some(exchange.answered_ms - given[ticket.as_str()]),
        _ => None,
    });
    waits.max()
}

fn word_for(told: &Told) -> &str {
    match told {
        Told::Order(..) => "won",
        Told::Queued(_) => "queued",
        Told::Refused(code) => code,
        Told::OutcomeUnknown => "outcome_unknown",
        Told::Nothing => "unanswered",
        Told::Unreached => "unreached",
    }
}
