//! Orders that are placed together.

use doorbuster_core::{
    Money,
    OrderStatus::{Cancelled, Expired, Held, Paid, Refunded},
    Refusal,
};
use serde_json::{Value, json};

use super::shop::{SALE, Shop, invalid_field, item};
use crate::samples::at;

const BOTH: &[&str] = &[SALE, "other"];

fn two_sales(mut other: Value) -> Shop {
    let mut shop = Shop::with_phones(1);
    other["id"] = "other".into();
    shop.create(&other).expect("the terms are valid");
    shop
}

#[test]
fn checkout_is_placed_whole_or_not_at_all() {
    let mut shop = two_sales(json!({"items": [item("case", 10, 0)]}));
    assert_eq!(shop.buy_together("ann", BOTH, None), Err(Refusal::SoldOut));
    assert_eq!(shop.counts(), (1, 0, 0));
}

#[test]
fn claims_of_a_checkout_count_together_against_limit_and_stock() {
    let mut shop = Shop::with_phones(5);
    assert_eq!(shop.buy_together("ann", &[SALE, SALE], None), Err(Refusal::LimitReached { orders: vec![] }));
    let mut shop = Shop::with(&json!({"per_buyer_limit": null}));
    assert_eq!(shop.buy_together("ann", &[SALE, SALE], None), Err(Refusal::SoldOut));
}

#[test]
fn checkout_expires_on_its_shortest_hold() {
    let mut shop = two_sales(json!({"hold_seconds": 60}));
    let orders = shop.buy_together("ann", BOTH, None).unwrap();
    shop.expire_at(at(60), &orders[0]);
    assert_eq!(shop.statuses(), [Expired, Expired]);
}

#[test]
fn cancelling_one_order_cancels_its_checkout() {
    let mut shop = two_sales(json!({}));
    let orders = shop.buy_together("ann", BOTH, None).unwrap();
    shop.cancel(&orders[1]).unwrap();
    assert_eq!(shop.statuses(), [Cancelled, Cancelled]);
}

#[test]
fn checkout_is_paid_together_and_refunded_by_the_order() {
    let mut shop = two_sales(json!({"items": [item("case", 10, 1)]}));
    let orders = shop.buy_together("ann", BOTH, None).unwrap();
    shop.pay(&orders[0], "p").unwrap();
    shop.refund(&orders[1], &json!({"reference": "r"})).unwrap();
    assert_eq!(shop.statuses(), [Paid, Refunded]);
    assert_eq!(shop.store.refunds.values().map(|refund| refund.amount.get()).collect::<Vec<_>>(), [10]);
}

#[test]
fn late_payment_revives_all_of_a_checkout_or_none() {
    let mut shop = two_sales(json!({"hold_seconds": 60}));
    let orders = shop.buy_together("ann", BOTH, None).unwrap();
    shop.expire_at(at(60), &orders[0]);
    shop.buy_together("bo", &["other"], None).unwrap();
    assert_eq!(shop.pay(&orders[0], "p"), Err(Refusal::RefundDue));
    assert_eq!(shop.statuses(), [Expired, Expired, Held]);
}

#[test]
fn free_item_is_held_with_the_rest_of_its_checkout() {
    let mut shop = two_sales(json!({"items": [item("gift", 0, 1)]}));
    shop.buy_together("ann", &["other", SALE], None).unwrap();
    assert_eq!(shop.statuses(), [Held, Held]);
}

#[test]
fn retry_gets_the_whole_checkout() {
    let mut shop = two_sales(json!({"per_buyer_limit": null}));
    let orders = shop.buy_together("ann", BOTH, Some("k")).unwrap();
    assert_eq!(shop.buy_together("ann", BOTH, Some("k")), Ok(orders));
}

#[test]
fn checkout_cannot_be_empty_or_mix_currencies_or_rehearsals() {
    assert_eq!(invalid_field(Shop::empty().buy_together("ann", &[], None)), "items");
    for other in [json!({"currency": "USD"}), json!({"rehearsal": true})] {
        assert_eq!(invalid_field(two_sales(other).buy_together("ann", BOTH, None)), "items");
    }
}

#[test]
fn total_that_overflows_is_invalid() {
    let mut shop = two_sales(json!({"items": [item("gem", Money::MAX.get() - 99, 1)]}));
    assert_eq!(invalid_field(shop.buy_together("ann", BOTH, None)), "quantity");
}

#[test]
fn checkouts_key_with_a_different_basket_is_refused() {
    let mut shop = Shop::with_phones(1);
    shop.create(&json!({"id": "other"})).unwrap();
    shop.buy_together("ann", &[SALE, "other"], Some("k")).unwrap();
    assert_eq!(shop.buy_together("ann", &[SALE], Some("k")), Err(Refusal::KeyReused("Idempotency-Key")));
}
