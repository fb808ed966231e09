//! What a seed decides before its run begins. Stocks are small and buyers few, so that they collide.

use std::{ops::Range, time::Duration};

use doorbuster::{
    config::{Role, Settings},
    engine::Limits,
};
use doorbuster_core::{Moment, SaleTerms};
use serde_json::json;

use super::{dice::Dice, faults::Fault};

/// 2030-06-18T12:00:00Z.
pub const START: Moment = Moment::from_millis(1_908_014_400_000);

#[derive(Debug)]
pub struct Plan {
    /// Otherwise the ledger is embedded in the one node.
    pub is_shared: bool,
    pub has_gate: bool,
    pub has_broker: bool,
    /// Only a control runs without the job that asks the payment providers.
    pub watches_providers: bool,
    pub roles: Vec<Role>,
    pub limits: Limits,
    /// Each with the time at which the operator creates it.
    pub sales: Vec<(u64, SaleTerms)>,
    /// Faults strike, and have their effects, only within it. People stop coming at its end.
    pub storm_ms: Range<u64>,
    /// A few kinds at a time, since with all at once so little is sold that little can go wrong.
    pub faults: Vec<Fault>,
}

impl Plan {
    pub fn new(dice: &Dice) -> Self {
        let is_shared = !dice.one_in(5);
        let roles: &[Role] = match dice.within(0..4) {
            _ if !is_shared => &[Role::All],
            0 => &[Role::All, Role::All],
            1 => &[Role::All, Role::All, Role::Api],
            2 => &[Role::Api, Role::Api, Role::Worker],
            _ => &[Role::All, Role::Api, Role::Worker],
        };
        let mut limits = Settings::from_flags([""; 0]).unwrap().limits();
        limits.claim_timeout = Duration::from_secs(dice.within(1..4));
        if dice.one_in(4) {
            (limits.queue_size, limits.backlog_max) = (6, 20);
        }
        let storm_ms = dice.within(200..1500)..dice.within(5000..8000);
        let odds = dice.pick(&[None, Some(2), Some(2), Some(3), Some(3), Some(4), Some(4), Some(8)]);
        Self {
            is_shared,
            has_gate: dice.one_in(2),
            has_broker: dice.one_in(2),
            watches_providers: true,
            roles: roles.to_vec(),
            limits,
            sales: (0..dice.within(1..4)).map(|number| sale(dice, number)).collect(),
            storm_ms,
            faults: Fault::all().filter(|_| odds.is_some_and(|odds| dice.one_in(odds))).collect(),
        }
    }

    pub fn cases(&self) -> Vec<&'static str> {
        let servers = match (self.has_gate, self.has_broker) {
            (false, false) => "neither gate nor broker",
            (true, false) => "gate alone",
            (false, true) => "broker alone",
            (true, true) => "gate and broker",
        };
        let mut cases = vec![servers, if self.is_shared { "shared ledger" } else { "embedded ledger" }];
        cases.extend(self.roles.contains(&Role::Api).then_some("api node"));
        cases.extend(self.roles.contains(&Role::Worker).then_some("worker node"));
        cases.extend(self.faults.is_empty().then_some("no faults"));
        cases
    }
}

/// The first sale is there from the start, is scarce and never ends, so every run has something to sell out.
fn sale(dice: &Dice, number: u64) -> (u64, SaleTerms) {
    let is_odd = |odds| number > 0 && dice.one_in(odds);
    let at = |range| START + Duration::from_millis(dice.within(range));
    let item = |sku| {
        let stock = (!is_odd(6)).then(|| dice.within(1..9));
        json!({"sku": sku, "price": if is_odd(6) { 0 } else { 100 }, "stock": stock})
    };
    let items: Vec<_> = ["red", "blue"][..dice.pick(&[1, 2])].iter().map(item).collect();
    let terms = json!({
        "id": format!("sale-{number}"), "name": "Sale", "currency": "USD", "items": items,
        "starts_at": dice.one_in(3).then(|| at(0..1000)),
        "ends_at": is_odd(2).then(|| at(2500..5000)),
        "per_buyer_limit": dice.pick(&[None, Some(1), Some(1), Some(2), Some(3)]),
        "hold_seconds": dice.pick(&[1, 1, 2, 3, 600]),
    });
    (if is_odd(2) { dice.within(0..2000) } else { 0 }, serde_json::from_value(terms).unwrap())
}
