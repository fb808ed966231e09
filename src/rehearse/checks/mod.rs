//! Holds what the buyers were told against the ledger's own list of orders.

#[cfg(test)]
mod tests;

use doorbuster_core::OrderStatus;
use doorbuster_ledger::SaleAudit;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{
    reply::NOTHING_TO_HAVE,
    tally::{ORDERED, Offences, Tally, Winner},
};
use crate::{client::OrderSummary, http::SaleCounts};

pub(super) struct Evidence<'a> {
    pub buyers: u64,
    pub tally: &'a Tally,
    pub sale: &'a SaleCounts,
    pub orders: &'a [OrderSummary],
    pub audit: &'a SaleAudit,
}

#[derive(Debug, Serialize)]
pub(super) struct Check {
    /// Stable, for programs to act on.
    pub name: &'static str,
    pub claim: &'static str,
    pub passed: bool,
    pub offences: u64,
    pub examples: Vec<String>,
}

/// An item's units, according to the orders.
#[derive(Clone, Copy, Default)]
struct Units {
    taken: i64,
    released: i64,
}

impl Evidence<'_> {
    pub fn checks(&self) -> Vec<Check> {
        let checks = [
            ("all_answered", "Every buyer got an order or a fair refusal", self.unanswered()),
            ("no_failed_requests", "No request broke or got a 5xx", self.failed_requests()),
            ("orders_exist", "Every acknowledged order is in the ledger, as the buyer was told", self.lost_orders()),
            ("no_extra_orders", "The ledger has no order that its buyer was not told of", self.extra_orders()),
            ("limit_holds", "Nobody is past the per-buyer limit", self.buyers_past_limit()),
            ("no_oversell", "No item is oversold", self.oversold_items()),
            ("no_stranded_stock", "Nobody was told sold_out while stock was left", self.stranded_items()),
            ("retries_agree", "Every winner's retry got the same order", self.tally.wrong_replays.clone()),
            ("settled", "Every payment and cancellation was decided", self.tally.unsettled.clone()),
            ("audit_balances", "The audit balances", self.differences()),
        ];
        let check = |(name, claim, Offences { count, examples })| Check {
            name,
            claim,
            passed: count == 0,
            offences: count,
            examples,
        };
        checks.map(check).into()
    }

    fn unanswered(&self) -> Offences {
        let mut offences = self.tally.shut_out.clone();
        let is_fair = |code: &str| [ORDERED, "not_admitted"].contains(&code) || NOTHING_TO_HAVE.contains(&code);
        for (code, &count) in self.tally.outcomes.iter().filter(|(code, _)| !is_fair(code)) {
            offences.add_many(count, || format!("{count} ended with {code}"));
        }
        let absent = self.buyers - self.tally.visits();
        offences.add_many(absent, || format!("{absent} were never sent, because the server had stopped deciding"));
        offences
    }

    fn failed_requests(&self) -> Offences {
        let mut offences = Offences::default();
        for row in self.tally.answers.iter().filter(|row| row.is_failure()) {
            let cause = self.tally.first_breakage.as_ref().filter(|_| row.status.is_none());
            let cause = cause.map(|cause| format!(" (the first to break: {cause})")).unwrap_or_default();
            offences.add_many(row.count, || format!("{}: {} × {}{cause}", row.request.name(), row.count, row.label()));
        }
        offences
    }

    fn lost_orders(&self) -> Offences {
        let ledger: HashMap<_, _> = self.orders.iter().map(|order| (order.id, order)).collect();
        let mut offences = Offences::default();
        for winner in &self.tally.winners {
            let id = winner.order.id;
            match ledger.get(&id) {
                None => offences.add(|| format!("order {id} is missing")),
                Some(stored) if !self.is_as_asked(winner, stored) => {
                    offences.add(|| format!("order {id} has another buyer, item, quantity or amount"));
                }
                Some(stored) if !can_have_become(winner, stored.status) => {
                    let [told, is] = [winner.order.status, stored.status].map(<&str>::from);
                    offences.add(|| format!("order {id} was reported {told}, and is {is}"));
                }
                Some(_) => {}
            }
        }
        offences
    }

    fn is_as_asked(&self, winner: &Winner, stored: &OrderSummary) -> bool {
        let item = &self.sale.items[winner.item];
        (&stored.buyer, &stored.sku, stored.quantity.get(), stored.amount) == (&winner.buyer, &item.sku, 1, item.price)
            && *stored == OrderSummary { status: stored.status, ..winner.order.clone() }
    }

    fn extra_orders(&self) -> Offences {
        let told: HashSet<_> = self.tally.winners.iter().map(|winner| winner.order.id).collect();
        // A buyer whose answer was lost may have an order, but their one key cannot have made two.
        let mut excused: HashSet<_> = self.tally.in_doubt.iter().collect();
        let mut offences = Offences::default();
        for order in self.orders.iter().filter(|order| !told.contains(&order.id) && !excused.remove(&order.buyer)) {
            offences.add(|| format!("order {} of {:?}", order.id, order.buyer.as_str()));
        }
        offences
    }

    fn buyers_past_limit(&self) -> Offences {
        let mut offences = Offences::default();
        let Some(limit) = self.sale.per_buyer_limit else { return offences };
        let mut units = HashMap::<_, i64>::default();
        for order in self.orders.iter().filter(|order| is_live(order)) {
            *units.entry(order.buyer.as_str()).or_default() += order.quantity.get();
        }
        for (buyer, units) in units.into_iter().filter(|(_, units)| *units > limit.get()) {
            offences.add(|| format!("{buyer:?} has {units} units, and the limit is {limit}"));
        }
        offences
    }

    fn oversold_items(&self) -> Offences {
        let mut offences = Offences::default();
        for (item, Units { taken, .. }) in self.sale.items.iter().zip(self.units()) {
            if let Some(stock) = item.stock.filter(|stock| taken > stock.get()) {
                offences.add(|| format!("{}: {taken} units are held or sold, of a stock of {stock}", item.sku));
            }
        }
        offences
    }

    /// A unit that came back may have done so after the refusal. One that never left cannot have.
    fn stranded_items(&self) -> Offences {
        let mut offences = Offences::default();
        for ((item, units), demand) in self.sale.items.iter().zip(self.units()).zip(&self.tally.demand) {
            let refused = demand.told_sold_out;
            if refused > 0 && item.stock.is_none_or(|stock| units.taken + units.released < stock.get()) {
                offences.add(|| format!("{}: {refused} were told sold_out, and some units never left", item.sku));
            }
        }
        offences
    }

    fn differences(&self) -> Offences {
        let mut offences = Offences::default();
        self.audit.differences.iter().for_each(|difference| offences.add(|| difference.clone()));
        offences
    }

    /// By the item's position. The sale's own counts are not used, since they are part of what is being checked.
    fn units(&self) -> Vec<Units> {
        let mut by_sku = HashMap::<_, Units>::default();
        for order in self.orders {
            let units = by_sku.entry(&order.sku).or_default();
            *(if is_live(order) { &mut units.taken } else { &mut units.released }) += order.quantity.get();
        }
        self.sale.items.iter().map(|item| by_sku.get(&item.sku).copied().unwrap_or_default()).collect()
    }
}

fn is_live(order: &OrderSummary) -> bool {
    matches!(order.status, OrderStatus::Held | OrderStatus::Paid)
}

fn can_have_become(winner: &Winner, stored: OrderStatus) -> bool {
    let told = winner.order.status;
    told == stored || (told == OrderStatus::Held && (stored == OrderStatus::Expired || winner.is_in_doubt))
}
