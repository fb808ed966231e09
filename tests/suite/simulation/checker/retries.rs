//! A key does its work once, and whoever repeats it is given the result.

use std::collections::{BTreeMap, BTreeSet};

use doorbuster_core::RefusalCode;

use super::{Evidence, is_asked_for};
use crate::simulation::people::{Answer, Ask};

pub fn a_key_makes_one_order(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    let mut used = BTreeSet::new();
    // The metadata of an attempt with no key is its own, and it too must not win twice.
    let orders = evidence.last_rows().orders.iter();
    let seconds = orders.filter(|order| !used.insert((&order.sale, &order.buyer, &order.key, &order.metadata)));
    broken.extend(seconds.map(|order| format!("one key or attempt made a second order, {order:?}")));
}

pub fn a_retry_gets_its_order(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    for (call, attempt) in evidence.attempts().filter(|(_, attempt)| attempt.key.is_some()) {
        let rows = evidence.rows_at(call.began);
        let Some(order) = rows.orders.iter().find(|order| is_asked_for(order, attempt)) else { continue };
        // An embedded ledger's commit ends when it returns to the writer, within the same instant.
        if !evidence.world.plan.is_shared && evidence.commits[evidence.placing(order)].at_ms == call.began.at_ms {
            continue;
        }
        let outcome = evidence.outcome(call);
        match &outcome.answer {
            Answer::Order(given) if given.id.0 == order.id => {
                if !evidence.is_same_node(call, order) {
                    evidence.world.reach("replay on another node");
                }
                if rows.item(&order.sale, &order.sku).is_some_and(|item| !item.is_on || item.available() == 0) {
                    evidence.world.reach("replay in a sale that is sold out or closed");
                }
            }
            Answer::Refused(RefusalCode::Busy) => {}
            Answer::Order(_) | Answer::Refused(_) => {
                broken.push(format!("{order:?} was committed before {:?}, yet {outcome:?}", call.began));
            }
            _ => {}
        }
    }
}

/// The stock is what it began as, plus each keyed restock that has a row, plus the others that may have been made.
pub fn each_restock_counts_once(evidence: &Evidence<'_>, broken: &mut Vec<String>) {
    let rows = evidence.last_rows();
    let items = evidence.world.plan.sales.iter().flat_map(|(_, sale)| sale.items.iter().map(move |item| (sale, item)));
    for (sale, item) in items {
        let stock = rows.item(sale.id.as_str(), item.sku.as_str()).and_then(|row| row.stock);
        let (Some(first), Some(stock)) = (item.stock, stock) else { continue };
        let (mut possible, mut keyed) = (BTreeSet::from([first.get()]), BTreeMap::new());
        for call in evidence.calls {
            let Ask::Restock(id, restock, key) = &call.ask else { continue };
            let add = restock.add.get();
            match (key, &call.answer) {
                _ if (id, &restock.sku) != (&sale.id, &item.sku) => {}
                (Some(key), _) => _ = keyed.insert(key.as_str(), add),
                (None, Answer::Sale(_)) => possible = possible.iter().map(|stock| stock + add).collect(),
                (None, Answer::Unknown | Answer::Silence) => {
                    possible = possible.iter().flat_map(|stock| [*stock, stock + add]).collect();
                }
                (None, _) => {}
            }
        }
        let made: Vec<_> = rows.restocks.iter().filter_map(|row| keyed.get(row.key.as_str()).copied()).collect();
        if made.iter().any(|add| *add < 0) {
            evidence.world.reach("stock taken away");
        }
        if !possible.contains(&(stock - made.iter().sum::<i64>())) {
            let item = format!("{} in {}", item.sku, sale.id);
            broken.push(format!("the stock of {item} is {stock}, not {made:?} more than one of {possible:?}"));
        }
    }
}
