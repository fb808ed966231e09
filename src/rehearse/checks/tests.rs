//! Each check is shown a rehearsal with the one flaw that it is there to catch.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::rehearse::{
    reply::{Reply, SOLD_OUT},
    tally::{Step, Visit},
};

/// Two units and three buyers, of whom `ann` and `bo` won.
struct Case {
    tally: Tally,
    sale: SaleCounts,
    orders: Vec<OrderSummary>,
    audit: SaleAudit,
}

fn order(id: u32, buyer: &str) -> OrderSummary {
    let order = json!({"id": id.to_string(), "sku": "mug", "buyer": buyer, "quantity": 1, "amount": 500,
        "currency": "USD", "status": "held"});
    serde_json::from_value(order).unwrap()
}

fn visit(buyer: &str, reply: Reply) -> Visit {
    let (due, answered) = (Duration::ZERO, Duration::from_millis(1));
    Visit { buyer: buyer.parse().unwrap(), item: 0, due, answered, reply, is_in_doubt: false }
}

fn failed_checks(flaw: impl FnOnce(&mut Case)) -> Vec<&'static str> {
    let sale = json!({"id": "mugs", "name": "Mugs", "currency": "USD", "status": "ended", "ends_at": null,
        "starts_at": "2030-01-01T00:00:00Z", "created_at": "2030-01-01T00:00:00Z", "per_buyer_limit": 1,
        "hold_seconds": 900, "rehearsal": true, "orders_placed": 2,
        "items": [{"sku": "mug", "price": 500, "stock": 2, "available": 0, "held": 2, "sold": 0}]});
    let mut case = Case {
        tally: Tally::new(1),
        sale: serde_json::from_value(sale).unwrap(),
        orders: vec![order(1, "ann"), order(2, "bo")],
        audit: SaleAudit { sale: "mugs".parse().unwrap(), orders: 2, items: Vec::new(), differences: Vec::new() },
    };
    for order in &case.orders {
        case.tally.visit(visit(order.buyer.as_str(), Reply::Order(Box::new(order.clone()))));
    }
    case.tally.visit(visit("cy", Reply::Refused(SOLD_OUT.into())));
    flaw(&mut case);
    let Case { tally, sale, orders, audit } = &case;
    let checks = Evidence { buyers: tally.visits().max(3), tally, sale, orders, audit }.checks();
    checks.iter().filter(|check| !check.passed).map(|check| check.name).collect()
}

fn set_stock(case: &mut Case, stock: i64) {
    case.sale.items[0].stock = Some(stock.try_into().unwrap());
}

#[test]
fn a_sound_rehearsal_passes() {
    assert!(failed_checks(|_| {}).is_empty());
}

#[test]
fn a_hold_that_ran_out_is_neither_lost_nor_stranded() {
    assert!(failed_checks(|case| case.orders[0].status = OrderStatus::Expired).is_empty());
}

#[test]
fn an_acknowledged_order_that_is_missing_or_changed_fails() {
    assert_eq!(failed_checks(|case| drop(case.orders.pop())), ["orders_exist", "no_stranded_stock"]);
    assert_eq!(failed_checks(|case| case.orders[1] = order(2, "cy")), ["orders_exist"]);
    assert_eq!(failed_checks(|case| case.tally.winners[0].order.status = OrderStatus::Paid), ["orders_exist"]);
}

#[test]
fn an_order_for_a_refused_buyer_fails_unless_an_answer_was_lost() {
    let add_order = |case: &mut Case| {
        set_stock(case, 3);
        case.orders.push(order(3, "cy"));
    };
    assert_eq!(failed_checks(add_order), ["no_extra_orders"]);
    let excused = failed_checks(|case| {
        add_order(case);
        case.tally.in_doubt.insert("cy".parse().unwrap());
    });
    assert!(excused.is_empty());
}

#[test]
fn a_buyer_with_two_orders_fails() {
    let failed = failed_checks(|case| {
        set_stock(case, 3);
        case.orders.push(order(3, "ann"));
    });
    assert_eq!(failed, ["no_extra_orders", "limit_holds"]);
}

#[test]
fn an_oversold_item_fails() {
    assert_eq!(failed_checks(|case| set_stock(case, 1)), ["no_oversell"]);
}

#[test]
fn sold_out_with_stock_left_fails() {
    assert_eq!(failed_checks(|case| set_stock(case, 3)), ["no_stranded_stock"]);
    assert_eq!(failed_checks(|case| case.sale.items[0].stock = None), ["no_stranded_stock"]);
}

#[test]
fn a_retry_that_gets_anything_but_its_order_fails() {
    for again in [Reply::Order(Box::new(order(9, "ann"))), Reply::Refused(SOLD_OUT.into())] {
        assert_eq!(failed_checks(|case| case.tally.replay(&order(1, "ann"), &again)), ["retries_agree"]);
    }
}

#[test]
fn a_5xx_or_a_broken_request_fails() {
    assert_eq!(failed_checks(|case| case.tally.answer(Step::Buy, Some(503), "busy")), ["no_failed_requests"]);
    assert_eq!(failed_checks(|case| case.tally.breakage(Step::Pay, &anyhow::anyhow!("reset"))), ["no_failed_requests"]);
}

#[test]
fn a_buyer_with_no_fair_answer_fails() {
    for reply in [Reply::lost("busy"), Reply::Refused("unauthorized".into())] {
        assert_eq!(failed_checks(|case| case.tally.visit(visit("di", reply))), ["all_answered"]);
    }
    assert_eq!(failed_checks(|case| _ = case.tally.outcomes.remove(SOLD_OUT)), ["all_answered"]);
}

#[test]
fn a_difference_in_the_audit_fails() {
    assert_eq!(failed_checks(|case| case.audit.differences.push("mug: held is off".into())), ["audit_balances"]);
}
