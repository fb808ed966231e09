//! Cancellation and expiry.

use doorbuster_core::{
    Event,
    OrderStatus::{Cancelled, Expired, Held, Paid},
    Refusal,
};
use serde_json::json;

use super::shop::{HOLD_END_SECONDS, Shop};
use crate::samples::{at, just_before};

#[test]
fn cancellation_frees_the_unit_and_the_limit() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    assert_eq!(shop.cancel(&order), Ok(Cancelled));
    assert_eq!(shop.buy("ann").unwrap().status, Held);
}

#[test]
fn unit_returns_once_whatever_follows_a_cancellation() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    shop.cancel(&order).unwrap();
    assert_eq!(shop.cancel(&order), Ok(Cancelled));
    assert_eq!(shop.expire_at(at(HOLD_END_SECONDS), &order), Cancelled);
    assert_eq!(shop.refund(&order, &json!({"reference": "r", "restock": true})), Err(Refusal::NotRefundable));
    assert_eq!(shop.counts(), (1, 0, 0));
    assert_eq!(shop.events(), [Event::Order(order.id, Held, 1), Event::Order(order.id, Cancelled, 2)]);
}

#[test]
fn paid_and_expired_orders_are_not_cancellable() {
    let mut shop = Shop::with_phones(2);
    for order in [shop.buy_and_pay("ann"), shop.buy_and_let_expire("bo")] {
        assert_eq!(shop.cancel(&order), Err(Refusal::NotCancellable));
    }
}

#[test]
fn hold_expires_at_its_end_and_not_before() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    assert_eq!(shop.expire_at(just_before(at(HOLD_END_SECONDS)), &order), Held);
    assert_eq!(shop.expire_at(at(HOLD_END_SECONDS), &order), Expired);
    assert_eq!(shop.counts(), (1, 0, 0));
}

#[test]
fn expiry_that_loses_the_race_to_a_payment_does_nothing() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_and_pay("ann");
    assert_eq!(shop.expire_at(at(HOLD_END_SECONDS), &order), Paid);
    assert_eq!(shop.counts(), (0, 0, 1));
}
