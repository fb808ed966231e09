//! What must be true of every history of commands.

pub mod dice;
mod history;
mod promises;
mod reach;
mod runner;

use std::{collections::BTreeMap, fmt::Debug};

use doorbuster_core::{Books, Claim, Command, Done, OrderId, Outcome, Refusal, Wish};

use self::{
    dice::Dice,
    history::{Batch, split},
    runner::{Check, assert_for_every_seed, ensure},
};
use crate::{
    model::{Model, Reason},
    samples::{number, plain_claim, text},
    store::Store,
};

#[test]
fn core_agrees_with_the_model() {
    assert_for_every_seed(|history| {
        let (mut store, mut model) = (Store::default(), Model::new());
        for Batch { now, commands } in history {
            model.begin_batch(*now);
            for (command, outcome) in commands.iter().zip(store.commit(*now, commands)) {
                let verdict = model.decide(command);
                let agrees = match (&outcome, &verdict) {
                    (Ok(done), Ok(expected)) => done == expected,
                    (Err(refusal), Err(reasons)) => reasons.contains(&Reason::from(refusal)),
                    _ => false,
                };
                ensure!(agrees, "{command:?}\n   gave {outcome:?}\n    not {verdict:?}");
            }
            let expected = model.claims_with_verdicts();
            ensure!(store.verdicts.keys().eq(&expected), "stored {:?}\n   not of {expected:?}", store.verdicts);
            same_rows(&store, &Store { verdicts: store.verdicts.clone(), ..model.rows() })?;
        }
        Ok(())
    });
}

#[test]
fn promises_hold_after_every_batch() {
    assert_for_every_seed(|history| {
        let mut store = Store::default();
        for Batch { now, commands } in history {
            let before = store.clone();
            store.commit(*now, commands);
            promises::hold_across(&before, &store)?;
        }
        Ok(())
    });
}

#[test]
fn no_command_takes_a_buyer_past_the_limit_in_force() {
    assert_for_every_seed(|history| each_command(history, |before, _, _, after| promises::limits_hold(before, after)));
}

#[test]
fn refusal_changes_nothing_but_to_record_a_due_payment_or_a_verdict() {
    assert_for_every_seed(|history| {
        each_command(history, |before, command, outcome, after| match outcome {
            Ok(_) => Ok(()),
            Err(Refusal::RefundDue) if after.payments.len() == before.payments.len() + 1 => {
                same_table(&after.orders, &before.orders)?;
                same_table(&after.refunds, &before.refunds)
            }
            Err(_) if queued_id(command).is_some_and(|claim| !before.verdicts.contains_key(&claim)) => {
                ensure!(after.verdicts.len() == before.verdicts.len() + 1, "{command:?} left no verdict");
                same_rows(
                    &Store { sales: before.sales.clone(), verdicts: before.verdicts.clone(), ..after.clone() },
                    before,
                )
            }
            Err(_) => same_rows(after, before),
        })
    });
}

#[test]
fn queued_claim_keeps_its_first_outcome_and_changes_nothing_again() {
    assert_for_every_seed(|history| {
        let mut first_outcomes = BTreeMap::new();
        each_command(history, |before, command, outcome, after| {
            let Some(claim) = queued_id(command) else { return Ok(()) };
            let gist = match outcome {
                Ok(Done::Orders(orders)) => Ok(orders[0].id),
                Ok(other) => return Err(format!("{command:?} gave {other:?}")),
                Err(refusal) => Err(refusal.code()),
            };
            let Some(first) = first_outcomes.insert(claim, gist) else { return Ok(()) };
            ensure!(gist == first, "{command:?} gave {gist:?} after {first:?}");
            same_rows(after, before)
        })
    });
}

#[test]
fn split_into_batches_does_not_change_outcomes() {
    assert_for_every_seed(|history| {
        let (expected, expected_rows) = play_without_sale_versions(&split(history, || 1));
        let mut dice = Dice(0);
        for batches in [split(history, || usize::MAX), split(history, || 1 + dice.below(6))] {
            let (outcomes, rows) = play_without_sale_versions(&batches);
            for (outcome, alone) in outcomes.iter().zip(&expected) {
                ensure!(outcome == alone, "in a batch: {outcome:?}\n     alone: {alone:?}");
            }
            same_rows(&rows, &expected_rows)?;
        }
        Ok(())
    });
}

/// Nodes refuse from memory with this check, so any difference would be a false no.
#[test]
fn check_newcomer_agrees_with_the_books() {
    assert_for_every_seed(|history| {
        let (mut store, mut dice) = (Store::default(), Dice(0));
        for Batch { now, commands } in history {
            // Before the commit, when the clock may be on either side of the sale's time.
            for sale in store.sales.values().flat_map(|sale| [sale; 3]) {
                let sku = dice.pick(&[None, Some("red"), Some("red"), Some("green"), Some("blue")]).map(text);
                let wish = Wish { sku, quantity: number(dice.pick(&[1, 1, 2, 3, 6])), metadata: None };
                let foreseen = sale.check_newcomer(&wish, *now, |_| 0).map(|position| sale.items[position].sku.clone());

                let mut books = Books::new(*now, [0; 32]);
                books.load_sale(sale.clone());
                let claim = Claim { wish, ..plain_claim(i64::MAX, sale.id.as_str(), "newcomer") };
                let decided = books.apply(&Command::Claim(claim.clone()));
                let decided = decided.map(|_| books.order(claim.id).expect("the claim won").sku.clone());
                ensure!(
                    foreseen == decided,
                    "{claim:?} at {now} in {sale:?}\nforeseen {foreseen:?}\n decided {decided:?}"
                );
            }
            store.commit(*now, commands);
        }
        Ok(())
    });
}

/// Commits each command alone, and shows `check` the rows on either side of it.
fn each_command(history: &[Batch], mut check: impl FnMut(&Store, &Command, &Outcome, &Store) -> Check) -> Check {
    let mut store = Store::default();
    for Batch { now, commands } in split(history, || 1) {
        let before = store.clone();
        let outcomes = store.commit(now, &commands);
        check(&before, &commands[0], &outcomes[0], &store)?;
    }
    Ok(())
}

fn queued_id(command: &Command) -> Option<OrderId> {
    match command {
        Command::Queued(Claim { id, .. }) | Command::TimeOut(_, id, _) => Some(*id),
        _ => None,
    }
}

/// A sale's version counts transactions, so it alone may depend on the split.
fn play_without_sale_versions(history: &[Batch]) -> (Vec<Outcome>, Store) {
    let mut store = Store::default();
    let mut outcomes: Vec<_> = history.iter().flat_map(|batch| store.commit(batch.now, &batch.commands)).collect();
    for outcome in &mut outcomes {
        if let Ok(Done::Sale(sale)) = outcome {
            sale.version = 0;
        }
    }
    store.sales.values_mut().for_each(|sale| sale.version = 0);
    (outcomes, store)
}

fn same_rows(found: &Store, expected: &Store) -> Check {
    let Store { sales, orders, payments, refunds, restocks, events, verdicts, entries, entropy: _ } = found;
    same_table(entries, &expected.entries)?;
    same_table(orders, &expected.orders)?;
    same_table(sales, &expected.sales)?;
    same_table(payments, &expected.payments)?;
    same_table(refunds, &expected.refunds)?;
    same_table(restocks, &expected.restocks)?;
    same_table(verdicts, &expected.verdicts)?;
    same_table(events, &expected.events)
}

fn same_table<K: Ord, V: Debug + PartialEq>(found: &BTreeMap<K, V>, expected: &BTreeMap<K, V>) -> Check {
    if found != expected {
        for key in found.keys().chain(expected.keys()) {
            ensure!(found.get(key) == expected.get(key), "stored {:?}\n   not {:?}", found.get(key), expected.get(key));
        }
    }
    Ok(())
}
