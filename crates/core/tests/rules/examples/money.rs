//! Payments and refunds.

use doorbuster_core::{
    CheckoutCommand, Event,
    OrderStatus::{Cancelled, Expired, Held, Paid, Refunded},
    PaymentStatus::{Applied, RefundDue, Returned},
    Refusal, SaleCommand,
};
use serde_json::json;

use super::shop::{HOLD_END_SECONDS, Shop, invalid_field, item};
use crate::samples::{at, from_json, text};

#[test]
fn same_payment_again_changes_nothing() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_pay("ann");
    let before = shop.store.clone();
    assert_eq!(shop.pay(&order, "pay-1"), Ok(Paid));
    assert_eq!(shop.store, before);
}

#[test]
fn second_payment_is_due_for_a_refund() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_pay("ann");
    assert_eq!(shop.pay(&order, "pay-2"), Err(Refusal::RefundDue));
    assert_eq!(shop.payments(), [Applied, RefundDue]);
    assert_eq!(shop.events().last(), Some(&Event::RefundDue(order.id, text("pay-2"))));
}

#[test]
fn payment_must_match_the_amount_and_the_currency() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    for (amount, currency, field) in [(99, "CNY", "amount"), (101, "CNY", "amount"), (100, "USD", "currency")] {
        let report = from_json(&json!({"reference": "p", "amount": amount, "currency": currency}));
        assert_eq!(invalid_field(shop.settle(&order, CheckoutCommand::Pay(report))), field);
    }
    assert_eq!((shop.statuses(), shop.payments()), (vec![Held], vec![]));
}

#[test]
fn free_order_takes_no_payment() {
    let mut shop = Shop::with(&json!({"items": [item("coupon", 0, 1)]}));
    let order = shop.buy("ann").unwrap();
    assert_eq!(invalid_field(shop.pay(&order, "p")), "amount");
}

#[test]
fn overdue_hold_that_is_not_yet_released_is_simply_paid() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    shop.now = at(HOLD_END_SECONDS + 1);
    shop.pay(&order, "p").unwrap();
    assert_eq!(shop.events(), [Event::Order(order.id, Held, 1), Event::Order(order.id, Paid, 2)]);
}

#[test]
fn late_payment_revives_order_when_stock_remains() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_let_expire("ann");
    assert_eq!(shop.pay(&order, "p"), Ok(Paid));
    assert_eq!(shop.counts(), (0, 0, 1));
}

#[test]
fn late_payment_revives_order_after_the_sale_has_ended() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_let_expire("ann");
    shop.operate(SaleCommand::End).unwrap();
    assert_eq!(shop.pay(&order, "p"), Ok(Paid));
}

#[test]
fn late_payment_is_due_for_a_refund_when_the_stock_is_gone() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_let_expire("ann");
    shop.buy("bo").unwrap();
    assert_eq!(shop.pay(&order, "p"), Err(Refusal::RefundDue));
    assert_eq!((shop.statuses(), shop.payments()), (vec![Expired, Held], vec![RefundDue]));
}

#[test]
fn late_payment_is_due_for_a_refund_when_the_limit_is_used_up() {
    let mut shop = Shop::with_phones(5);
    let order = shop.buy_and_let_expire("ann");
    shop.buy("ann").unwrap();
    assert_eq!(shop.pay(&order, "p"), Err(Refusal::RefundDue));
}

#[test]
fn due_payment_stays_due_when_stock_returns() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_let_expire("ann");
    shop.buy("bo").unwrap();
    shop.pay(&order, "p").unwrap_err();
    shop.restock(1, None).unwrap();
    let before = shop.store.clone();
    assert_eq!(shop.pay(&order, "p"), Err(Refusal::RefundDue));
    assert_eq!(shop.store, before);
}

#[test]
fn payment_never_revives_a_cancelled_order() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    shop.cancel(&order).unwrap();
    assert_eq!(shop.pay(&order, "p"), Err(Refusal::RefundDue));
    assert_eq!(shop.statuses(), [Cancelled]);
}

#[test]
fn refund_with_restock_returns_the_unit_once() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_pay("ann");
    assert_eq!(shop.refund(&order, &json!({"reference": "r1", "restock": true})), Ok(Refunded));
    assert_eq!(shop.refund(&order, &json!({"reference": "r1", "restock": true})), Ok(Refunded));
    assert_eq!(shop.refund(&order, &json!({"reference": "r2", "restock": true})), Err(Refusal::NotRefundable));
    assert_eq!((shop.counts(), shop.store.refunds.len()), ((1, 0, 0), 1));
}

#[test]
fn refund_without_restock_stays_sold_but_frees_the_limit() {
    let mut shop = Shop::with_phones(2);
    let order = shop.buy_and_pay("ann");
    shop.refund(&order, &json!({"reference": "r"})).unwrap();
    assert_eq!(shop.counts(), (1, 0, 1));
    assert_eq!(shop.buy("ann").unwrap().status, Held);
}

#[test]
fn refund_of_a_due_payment_leaves_the_order_and_the_stock() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_pay("ann");
    shop.pay(&order, "pay-2").unwrap_err();
    assert_eq!(shop.refund(&order, &json!({"reference": "r", "payment": "pay-2", "restock": true})), Ok(Paid));
    assert_eq!((shop.payments(), shop.counts()), (vec![Applied, Returned], (0, 0, 1)));
}

#[test]
fn refund_must_name_its_payment_only_while_several_are_due() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    shop.cancel(&order).unwrap();
    shop.pay(&order, "p1").unwrap_err();
    shop.pay(&order, "p2").unwrap_err();
    assert_eq!(invalid_field(shop.refund(&order, &json!({"reference": "r1"}))), "payment");
    shop.refund(&order, &json!({"reference": "r1", "payment": "p2"})).unwrap();
    shop.refund(&order, &json!({"reference": "r2"})).unwrap();
    assert_eq!(shop.payments(), [Returned, Returned]);
}

#[test]
fn refund_reference_with_a_different_restock_is_refused() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_pay("ann");
    shop.refund(&order, &json!({"reference": "r", "restock": false})).unwrap();
    assert_eq!(shop.refund(&order, &json!({"reference": "r", "restock": true})), Err(Refusal::KeyReused("reference")));
}
