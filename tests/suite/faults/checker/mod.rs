//! Holds all that clients were told against the ledger of a sale that has been sold to its end.
//!
//! Each finding starts with a word for the promise that was broken.

mod answers;
mod tests;
mod units;

use super::{books::Books, history::Exchange};

pub fn broken_promises(history: &[Exchange], books: &Books) -> Vec<String> {
    let checks = [
        units::oversold,
        units::past_the_limit,
        units::stranded,
        units::money_without_goods,
        answers::lost,
        answers::doubled,
        answers::false_no,
        answers::unsafe_retry,
        answers::broken_tickets,
        answers::wrong_answers,
    ];
    let unbalanced = books.differences.iter().map(|difference| format!("unbalanced: {difference}"));
    checks.into_iter().flat_map(|check| check(history, books)).chain(unbalanced).collect()
}
