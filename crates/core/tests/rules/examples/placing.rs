//! Claims: stock, limits, the window and retries.

use doorbuster_core::{Claim, Event, Money, OrderStatus, Refusal, SaleCommand};
use serde_json::json;

use super::shop::{SALE, Shop, invalid_field, item};
use crate::samples::{at, just_before};

#[test]
fn winner_holds_the_units_for_fifteen_minutes() {
    let mut shop = Shop::with(&json!({"per_buyer_limit": 3, "items": [item("phone", 100, 5)]}));
    let order = shop.buy_with("ann", &json!({"quantity": 3}), None).unwrap();
    assert_eq!((order.status, order.amount.get(), order.expires_at), (OrderStatus::Held, 300, Some(at(900))));
    assert_eq!(shop.counts(), (2, 3, 0));
}

#[test]
fn last_unit_goes_to_one_buyer() {
    let mut shop = Shop::with_phones(1);
    shop.buy("ann").unwrap();
    assert_eq!(shop.buy("bo"), Err(Refusal::SoldOut));
}

#[test]
fn quantity_is_never_filled_in_part() {
    let mut shop = Shop::with(&json!({"per_buyer_limit": null, "items": [item("phone", 100, 2)]}));
    assert_eq!(shop.buy_with("ann", &json!({"quantity": 3}), None), Err(Refusal::SoldOut));
    assert_eq!(shop.counts(), (2, 0, 0));
}

#[test]
fn unlimited_stock_is_counted_but_never_sells_out() {
    let mut shop = Shop::with(&json!({"per_buyer_limit": null, "items": [{"sku": "a", "price": 1, "stock": null}]}));
    shop.buy_with("ann", &json!({"quantity": 10_000}), None).unwrap();
    assert_eq!((shop.sale().items[0].available(), shop.sale().items[0].held), (None, 10_000));
}

#[test]
fn limit_spans_the_items_of_a_sale() {
    let mut shop = Shop::with(&json!({"items": [item("red", 100, 5), item("blue", 100, 5)]}));
    let order = shop.buy_with("ann", &json!({"sku": "red"}), None).unwrap();
    assert_eq!(shop.buy_with("ann", &json!({"sku": "blue"}), None), Err(Refusal::LimitReached { orders: vec![order] }));
}

#[test]
fn limit_reached_comes_before_sold_out() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    assert_eq!(shop.buy("ann"), Err(Refusal::LimitReached { orders: vec![order] }));
}

#[test]
fn limit_reached_shows_the_latest_twenty_orders() {
    let mut shop = Shop::with(&json!({"per_buyer_limit": 21, "items": [item("phone", 100, 50)]}));
    let placed: Vec<_> = (0..21).map(|_| shop.buy("ann").unwrap()).collect();
    assert_eq!(shop.buy("ann"), Err(Refusal::LimitReached { orders: placed.into_iter().skip(1).rev().collect() }));
}

#[test]
fn free_order_is_paid_at_once_with_one_event() {
    let mut shop = Shop::with(&json!({"items": [item("coupon", 0, 1)]}));
    let order = shop.buy("ann").unwrap();
    assert_eq!((order.status, order.expires_at, shop.counts()), (OrderStatus::Paid, None, (0, 0, 1)));
    assert_eq!(shop.events(), [Event::Order(order.id, OrderStatus::Paid, 1)]);
}

#[test]
fn sku_is_required_among_several_items_and_must_exist() {
    let mut shop = Shop::with(&json!({"items": [item("red", 100, 5), item("blue", 100, 5)]}));
    assert_eq!(invalid_field(shop.buy("ann")), "sku");
    assert_eq!(invalid_field(shop.buy_with("ann", &json!({"sku": "Red"}), None)), "sku");
}

#[test]
fn amount_that_overflows_is_invalid() {
    let mut shop = Shop::with(&json!({"per_buyer_limit": null, "items": [item("gem", Money::MAX.get(), 20_000)]}));
    for quantity in [2, 10_000] {
        assert_eq!(invalid_field(shop.buy_with("ann", &json!({"quantity": quantity}), None)), "quantity");
    }
    assert_eq!(shop.buy("ann").unwrap().amount, Money::MAX);
}

#[test]
fn window_includes_its_start_and_excludes_its_end() {
    let mut shop = Shop::with(&json!({"starts_at": at(10), "ends_at": at(20), "items": [item("phone", 100, 5)]}));
    let mut buy_at = |now, buyer| {
        shop.now = now;
        shop.buy(buyer).err()
    };
    assert_eq!(buy_at(just_before(at(10)), "ann"), Some(Refusal::NotStarted { starts_at: at(10) }));
    assert_eq!(buy_at(at(10), "ann"), None);
    assert_eq!(buy_at(just_before(at(20)), "bo"), None);
    assert_eq!(buy_at(at(20), "cy"), Some(Refusal::Ended));
}

#[test]
fn ended_comes_before_paused_which_comes_before_not_started() {
    let mut shop = Shop::with(&json!({"starts_at": at(10), "ends_at": at(20)}));
    shop.operate(SaleCommand::Pause).unwrap();
    assert_eq!(shop.buy("ann"), Err(Refusal::Paused));
    shop.now = at(20);
    assert_eq!(shop.buy("ann"), Err(Refusal::Ended));
}

#[test]
fn clock_that_steps_back_does_not_close_a_sale_that_has_sold() {
    let mut shop = Shop::with(&json!({"starts_at": at(10), "items": [item("phone", 100, 5)]}));
    shop.now = at(10);
    shop.buy("ann").unwrap();
    shop.now = at(5);
    assert_eq!(shop.buy("bo").unwrap().created_at, at(10));
}

#[test]
fn claim_is_decided_up_to_its_deadline_and_no_later() {
    let mut shop = Shop::with_phones(1);
    let claim = shop.claim(SALE, "ann", &json!({}));
    assert_eq!(shop.place(Claim { deadline: just_before(at(0)), ..claim.clone() }), Err(Refusal::TimedOut));
    assert_eq!(shop.place(Claim { deadline: at(0), ..claim }).unwrap().status, OrderStatus::Held);
}

#[test]
fn retry_gets_its_order_after_sell_out_pause_and_end() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_with("ann", &json!({}), Some("k")).unwrap();
    for command in [SaleCommand::Resume, SaleCommand::Pause, SaleCommand::End] {
        shop.operate(command).unwrap();
        assert_eq!(shop.buy_with("ann", &json!({}), Some("k")).as_ref(), Ok(&order));
    }
}

#[test]
fn retry_gets_the_order_as_it_is_now() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy_with("ann", &json!({}), Some("k")).unwrap();
    shop.cancel(&order).unwrap();
    let again = shop.buy_with("ann", &json!({}), Some("k")).unwrap();
    assert_eq!((again.id, again.status, shop.counts()), (order.id, OrderStatus::Cancelled, (1, 0, 0)));
}

#[test]
fn key_with_a_different_request_is_refused() {
    let mut shop = Shop::with(&json!({"items": [item("red", 100, 5), item("blue", 100, 5)]}));
    shop.buy_with("ann", &json!({"sku": "red"}), Some("k")).unwrap();
    for wish in [json!({"sku": "blue"}), json!({"sku": "red", "quantity": 2}), json!({"sku": "red", "metadata": {}})] {
        assert_eq!(shop.buy_with("ann", &wish, Some("k")), Err(Refusal::KeyReused("Idempotency-Key")), "{wish}");
    }
}

#[test]
fn key_belongs_to_one_buyer() {
    let mut shop = Shop::with_phones(2);
    shop.buy_with("ann", &json!({}), Some("k")).unwrap();
    assert_eq!(shop.buy_with("Ann", &json!({}), Some("k")).unwrap().buyer.as_str(), "Ann");
}

#[test]
fn refusal_does_not_use_up_its_key() {
    let mut shop = Shop::with_phones(0);
    assert_eq!(shop.buy_with("ann", &json!({}), Some("k")), Err(Refusal::SoldOut));
    shop.restock(1, None).unwrap();
    assert_eq!(shop.buy_with("ann", &json!({}), Some("k")).unwrap().status, OrderStatus::Held);
}

#[test]
fn rehearsal_sells_but_yields_no_events() {
    let mut shop = Shop::with(&json!({"rehearsal": true}));
    shop.buy_and_pay("ann");
    assert_eq!((shop.counts(), shop.events()), ((0, 0, 1), &[][..]));
}
