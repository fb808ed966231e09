//! The cap on orders per address, and how addresses on lists are written.

use doorbuster_core::{AddressRange, Claim, Order, OrderStatus, Refusal, Tag};
use serde_json::json;

use super::shop::{HOLD_END_SECONDS, SALE, Shop, item};
use crate::samples::at;

fn buy_from(shop: &mut Shop, buyer: &str, address: i64) -> Result<Order, Refusal> {
    let claim = Claim { address: Some(Tag(address)), ..shop.claim(SALE, buyer, &json!({})) };
    shop.place(claim)
}

#[test]
fn an_address_has_only_so_many_live_orders_even_by_late_money() {
    let mut shop = Shop::with(&json!({"items": [item("phone", 100, 9)], "rules": {"orders_per_address": 1}}));
    let first = buy_from(&mut shop, "ann", 1).expect("it is the first");
    assert_eq!(buy_from(&mut shop, "bob", 1), Err(Refusal::AddressLimitReached));
    assert!(buy_from(&mut shop, "cy", 2).is_ok());

    shop.expire_at(at(HOLD_END_SECONDS), &first);
    let second = buy_from(&mut shop, "bob", 1).expect("the first has expired");
    assert_eq!(shop.pay(&first, "late"), Err(Refusal::RefundDue));
    shop.cancel(&second).expect("it is held");
    assert_eq!(shop.pay(&first, "later"), Ok(OrderStatus::Paid));
}

#[test]
fn a_range_has_one_spelling() {
    let spelling = |text: &str| text.parse::<AddressRange>().ok().map(|range| range.to_string());
    for (written, meant) in [
        ("192.0.2.7", "192.0.2.7/32"),
        ("192.0.2.7/24", "192.0.2.0/24"),
        ("::ffff:192.0.2.7", "192.0.2.7/32"),
        ("2001:DB8:1:2:aaaa::1", "2001:db8:1:2::/64"),
        ("2001:db8::/32", "2001:db8::/32"),
    ] {
        assert_eq!(spelling(written).as_deref(), Some(meant));
    }
    assert_eq!(["192.0.2", "192.0.2.0/33", "::ffff:192.0.2.7/64", ""].map(spelling), [const { None }; 4]);
}
