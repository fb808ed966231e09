//! Seeded histories, in which a roster that lags at random is held against a plain sorted list.

use std::collections::BTreeSet;

use doorbuster_core::{Entry, EntryStatus, LineCommand, OrderStatus, PlaceStatus, SaleCommand};
use serde_json::json;

use super::{Line, START_SECONDS};
use crate::{
    examples::shop::item,
    properties::dice::Dice,
    samples::{at, text},
};

const SKUS: [&str; 2] = ["phone", "case"];

#[test]
fn turns_go_in_rank_order_are_always_honoured_and_positions_are_exact() {
    let mut statuses = BTreeSet::new();
    for seed in 0..150 {
        let mut dice = Dice(seed);
        let terms = json!({"per_buyer_limit": null, "hold_seconds": 40, "items": SKUS.map(|sku| item(sku, 100, 3))});
        let mut line = Line::with(seed, dice.pick(&["waiting_room", "raffle", "waiting_list"]), &terms);
        for step in 0..200 {
            line.now = at(step * 2);
            act(&mut line, &mut dice, step);
            line.learn(dice.below(4));
            // A job whose memory is behind must do no harm.
            if let Some(next) = line.next_step().filter(|_| dice.one_in(3)) {
                line.keep(next).expect("a step is never refused");
            }
            check_counts(&line, seed);
        }
        line.run_at(400);
        check_positions(&mut line, seed);
        let (record, entries) = line.published();
        assert_eq!(record.faults(&entries), [""; 0], "seed {seed}");
        statuses.extend(entries.iter().map(|entry| <&str>::from(entry.status)));
    }
    assert_eq!(statuses, ["waiting", "turn", "used", "lapsed", "left", "struck"].into());
}

fn act(line: &mut Line, dice: &mut Dice, step: i64) {
    let buyer = format!("buyer-{}", dice.below(25));
    let wish = json!({"sku": dice.pick(&SKUS), "quantity": dice.pick(&[1, 1, 1, 2])});
    let turns: Vec<_> =
        line.store.entries.values().filter(|entry| entry.status == EntryStatus::Turn).cloned().collect();
    let orders: Vec<_> =
        line.store.orders.values().filter(|order| order.status != OrderStatus::Paid).cloned().collect();
    match dice.below(20) {
        0..8 => drop(line.join_with(&buyer, &wish)),
        8 => drop(line.keep(LineCommand::Leave(text(&buyer)))),
        9 if line.now < at(START_SECONDS) => drop(line.keep(LineCommand::Strike(vec![text(&buyer)], text("a bot")))),
        9 | 10 => drop(line.buy_with(&buyer, &wish, None)),
        11..14 if !turns.is_empty() && line.sale().check_open(line.now).is_ok() => {
            let turn = dice.pick(&turns);
            let wish = json!({"sku": SKUS[turn.item], "quantity": turn.quantity});
            line.buy_with(turn.buyer.as_str(), &wish, None).expect("a turn's units are there");
        }
        14 if !orders.is_empty() => drop(line.cancel(&dice.pick(&orders))),
        15 if !orders.is_empty() => _ = line.shop.expire_at(at(step * 2), &dice.pick(&orders)),
        16 if !orders.is_empty() => drop(line.pay(&dice.pick(&orders), &format!("pay-{step}"))),
        17 => drop(line.restock(dice.pick(&[-1, 1, 2]), None)),
        18 => drop(line.operate(dice.pick(&[SaleCommand::Pause, SaleCommand::Resume, SaleCommand::Resume]))),
        _ => {}
    }
}

fn check_counts(line: &Line, seed: u64) {
    let in_line: Vec<_> = line.store.entries.values().filter(|entry| entry.status.is_in_line()).collect();
    let buyers: BTreeSet<_> = in_line.iter().map(|entry| &entry.buyer).collect();
    assert_eq!(buyers.len(), in_line.len(), "seed {seed}: a buyer has two places");
    for (position, item) in line.sale().items.iter().enumerate() {
        let units = |status| -> i64 {
            let those = in_line.iter().filter(|entry| (entry.item, entry.status) == (position, status));
            those.map(|entry| entry.quantity.get()).sum()
        };
        let demand = line.sale().demand(position);
        assert_eq!(
            [demand.wanted, demand.reserved],
            [EntryStatus::Waiting, EntryStatus::Turn].map(units),
            "seed {seed}"
        );
        assert!(item.has(demand.reserved), "seed {seed}: more is set aside than there is");
    }
}

fn check_positions(line: &mut Line, seed: u64) {
    let (sale, draw) = (line.sale().clone(), line.sale().line.draw.expect("the start has passed"));
    let rank = |entry: &Entry| match entry.number <= draw.entries {
        true => (false, sale.seed.as_ref().expect("a line has a seed").draw_key(draw.entries, entry.number)),
        false => (true, entry.number as u64),
    };
    let waiting: Vec<_> =
        line.store.entries.values().filter(|entry| entry.status == EntryStatus::Waiting).cloned().collect();
    for entry in &waiting {
        let ahead = waiting.iter().filter(|other| other.item == entry.item && rank(other) < rank(entry)).count();
        let place = line.place(entry.buyer.as_str());
        assert_eq!(place.position, Some(ahead as i64 + 1), "seed {seed}");
        let item = &sale.items[entry.item];
        assert_eq!(place.status == PlaceStatus::NothingLeft, item.stock.is_some_and(|stock| stock.get() == item.sold));
        let is_stranded = sale.check_open(line.now).is_ok() && item.has(sale.demand(entry.item).reserved + 1);
        assert!(!is_stranded, "seed {seed}: a unit is free while someone waits for it");
    }
}
