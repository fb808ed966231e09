//! Creating, editing, switching and restocking a sale.

use doorbuster_core::{Command, OrderStatus, Phase, Refusal, SaleCommand, Stock};
use serde_json::json;

use super::shop::{SALE, Shop, invalid_field, item};
use crate::samples::{at, text};

#[test]
fn new_sale_starts_now_with_a_limit_of_one() {
    let shop = Shop::with_phones(1);
    let sale = shop.sale();
    assert_eq!((sale.starts_at, sale.ends_at, sale.version), (at(0), None, 1));
    assert_eq!(sale.per_buyer_limit.unwrap().get(), 1);
}

#[test]
fn sale_id_is_taken_once() {
    assert_eq!(Shop::with_phones(1).create(&json!({})), Err(Refusal::AlreadyExists("a sale with this id")));
}

#[test]
fn bad_terms_name_their_field() {
    let cases = [
        (json!({"starts_at": at(10), "ends_at": at(10)}), "ends_at"),
        (json!({"ends_at": at(-1)}), "ends_at"),
        (json!({"items": []}), "items"),
        (json!({"items": [item("a", 1, 1), item("b", 1, 1), item("a", 1, 1)]}), "items[2].sku"),
    ];
    for (terms, field) in cases {
        assert_eq!(invalid_field(Shop::empty().create(&terms)), field);
    }
}

#[test]
fn sale_has_at_most_a_thousand_items() {
    let items: Vec<_> = (0..1001).map(|index| item(&index.to_string(), 1, 1)).collect();
    assert_eq!(invalid_field(Shop::empty().create(&json!({"items": items}))), "items");
    let mut shop = Shop::with(&json!({"items": items[..1000]}));
    assert_eq!(invalid_field(shop.edit(&json!({"items": items[1000..]}))), "items");
}

#[test]
fn order_keeps_the_price_and_hold_that_it_was_placed_at() {
    let mut shop = Shop::with_phones(2);
    let order = shop.buy("ann").unwrap();
    shop.edit(&json!({"hold_seconds": 5, "items": [{"sku": "phone", "price": 150}]})).unwrap();
    let later = shop.buy("bo").unwrap();
    assert_eq!((later.amount.get(), later.expires_at), (150, Some(at(5))));
    assert_eq!(shop.store.orders[&order.id], order);
    assert_eq!(shop.pay(&order, "p"), Ok(OrderStatus::Paid));
}

#[test]
fn first_limit_counts_the_orders_placed_before_it() {
    let mut shop = Shop::with(&json!({"per_buyer_limit": null, "items": [item("phone", 100, 5)]}));
    let order = shop.buy_with("ann", &json!({"quantity": 2}), None).unwrap();
    shop.edit(&json!({"per_buyer_limit": 1})).unwrap();
    assert_eq!(shop.buy("ann"), Err(Refusal::LimitReached { orders: vec![order] }));
}

#[test]
fn edit_tells_null_from_left_out() {
    let mut shop = Shop::with(&json!({"ends_at": at(10)}));
    shop.edit(&json!({"per_buyer_limit": null})).unwrap();
    assert_eq!((shop.sale().per_buyer_limit, shop.sale().ends_at), (None, Some(at(10))));
}

#[test]
fn edit_may_repeat_the_stock_but_not_change_it() {
    let mut shop = Shop::with_phones(2);
    shop.buy("ann").unwrap();
    shop.edit(&json!({"items": [item("phone", 150, 2)]})).unwrap();
    assert_eq!(invalid_field(shop.edit(&json!({"items": [item("phone", 150, 3)]}))), "items[0].stock");
    assert_eq!(shop.counts(), (1, 1, 0));
}

#[test]
fn new_item_needs_a_price_and_a_stock() {
    let mut shop = Shop::with_phones(1);
    assert_eq!(invalid_field(shop.edit(&json!({"items": [{"sku": "case", "stock": 1}]}))), "items[0].price");
    assert_eq!(invalid_field(shop.edit(&json!({"items": [{"sku": "case", "price": 1}]}))), "items[0].stock");
}

#[test]
fn ended_sale_cannot_be_resumed_but_its_holds_can_be_paid() {
    let mut shop = Shop::with_phones(1);
    let order = shop.buy("ann").unwrap();
    shop.operate(SaleCommand::End).unwrap();
    assert_eq!(shop.operate(SaleCommand::Resume), Err(Refusal::Ended));
    assert_eq!(shop.pay(&order, "p"), Ok(OrderStatus::Paid));
}

#[test]
fn restock_takes_away_only_available_units() {
    let mut shop = Shop::with_phones(3);
    shop.buy("ann").unwrap();
    assert_eq!(invalid_field(shop.restock(-3, None)), "add");
    shop.restock(-2, None).unwrap();
    assert_eq!(shop.counts(), (0, 1, 0));
}

#[test]
fn restock_of_nothing_or_past_the_maximum_is_invalid() {
    for add in [0, Stock::MAX.get()] {
        assert_eq!(invalid_field(Shop::with_phones(1).restock(add, None)), "add");
    }
}

#[test]
fn keyed_restock_is_applied_once() {
    let mut shop = Shop::with_phones(0);
    shop.restock(5, Some("k")).unwrap();
    shop.restock(5, Some("k")).unwrap();
    assert_eq!(shop.restock(6, Some("k")), Err(Refusal::KeyReused("Idempotency-Key")));
    assert_eq!(shop.counts(), (5, 0, 0));
}

#[test]
fn version_rises_once_for_a_batch_and_not_for_an_idle_one() {
    let mut shop = Shop::with_phones(5);
    let claims = ["ann", "bo"].map(|buyer| Command::Claim(shop.claim(SALE, buyer, &json!({}))));
    shop.store.commit(at(0), &claims);
    assert_eq!((shop.sale().version, shop.sale().orders_placed), (2, 2));
    shop.store.commit(at(1), &[Command::Sale(text(SALE), SaleCommand::Resume)]);
    assert_eq!((shop.sale().version, shop.sale().changed_at), (2, at(0)));
}

#[test]
fn phase_follows_the_window_the_stock_and_the_switch() {
    let mut shop = Shop::with(&json!({"starts_at": at(10), "ends_at": at(20)}));
    let outlook = |seconds| (shop.sale().phase(at(seconds)), shop.sale().next_turn(at(seconds)));
    assert_eq!(outlook(9), (Phase::Upcoming, Some(at(10))));
    assert_eq!(outlook(10), (Phase::Open, Some(at(20))));
    assert_eq!(outlook(20), (Phase::Ended, None));

    shop.now = at(10);
    let order = shop.buy("ann").unwrap();
    assert_eq!(shop.sale().phase(shop.now), Phase::SoldOut);
    shop.cancel(&order).unwrap();
    assert_eq!(shop.sale().phase(shop.now), Phase::Open);
    shop.operate(SaleCommand::Pause).unwrap();
    assert_eq!(shop.sale().phase(shop.now), Phase::Paused);
}
