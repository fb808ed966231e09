//! What ledgers have stored and clients have read. A failure here calls for a migration, not a new expected value.

use doorbuster_core::{Event, OrderId, OrderStatus, PaymentStatus, RefusalCode, Switch, Tag, Verdict};
use serde_json::json;

use super::shop::Shop;
use crate::samples::{at, from_json, text};

/// SipHash-1-3 with a zero key, over each part and a NUL. The values come from a separate implementation.
#[test]
fn tags_never_change() {
    let pinned: [(_, _, u64, u64); 3] = [
        ("618", "ann", 0xf91c_847e_a5c5_1700, 0x1809_f7e0_d743_427d),
        ("drop", "ann", 0xf91c_847e_a5c5_802b, 0x7965_9cb5_774d_cf6d),
        ("618", "买家-0123456789", 0xf6d7_3195_b15c_1700, 0xf89e_951b_b853_a8dd),
    ];
    for (sale, buyer, of_buyer, of_key) in pinned {
        assert_eq!(Tag::of_buyer(&text(sale), &text(buyer)), Tag(of_buyer.cast_signed()));
        assert_eq!(Tag::of_key(&text(sale), &text(buyer), &text("retry-1")), Tag(of_key.cast_signed()));
    }
}

#[test]
fn one_range_covers_a_buyers_tags_in_every_sale() {
    let (first, last) = (0xf91c_847e_a5c5_0000_u64, 0xf91c_847e_a5c5_ffff_u64);
    assert_eq!(Tag::of_buyer_in_any_sale(&text("ann")), Tag(first.cast_signed())..=Tag(last.cast_signed()));
}

#[test]
fn events_are_stored_as_arrays() {
    let pinned = [
        (Event::Order(OrderId(i64::MAX), OrderStatus::Held, 1), r#"["9223372036854775807","held",1]"#),
        (Event::RefundDue(OrderId(7), text("pay-1")), r#"["7","pay-1"]"#),
        // Only its length tells this from an order's event.
        (Event::RefundDue(OrderId(7), text("paid")), r#"["7","paid"]"#),
    ];
    for (event, stored) in pinned {
        assert_eq!(serde_json::to_string(&event).unwrap(), stored);
        assert_eq!(serde_json::from_str::<Event>(stored).unwrap(), event);
    }
}

#[test]
fn verdicts_are_stored_under_their_names() {
    let invalid = Verdict::Invalid { field: "sku".to_owned(), reason: "is required".to_owned() };
    let pinned = [
        (Verdict::Replayed(OrderId(i64::MAX)), r#"{"replayed":"9223372036854775807"}"#),
        (Verdict::LimitReached(vec![OrderId(8), OrderId(7)]), r#"{"limit_reached":["8","7"]}"#),
        (invalid, r#"{"invalid":{"field":"sku","reason":"is required"}}"#),
        (Verdict::NotStarted(at(0)), r#"{"not_started":"2027-01-15T08:00:00.000Z"}"#),
        (Verdict::NotFound, r#""not_found""#),
        (Verdict::KeyReused, r#""key_reused""#),
        (Verdict::Ended, r#""ended""#),
        (Verdict::Paused, r#""paused""#),
        (Verdict::SoldOut, r#""sold_out""#),
        (Verdict::TimedOut, r#""timed_out""#),
    ];
    for (verdict, stored) in pinned {
        assert_eq!(serde_json::to_string(&verdict).unwrap(), stored);
        assert_eq!(serde_json::from_str::<Verdict>(stored).unwrap(), verdict);
    }
}

#[test]
fn order_statuses_keep_their_names_in_rows_and_in_json() {
    use OrderStatus::{Cancelled, Expired, Held, Paid, Refunded};
    let pinned =
        [(Held, "held"), (Paid, "paid"), (Cancelled, "cancelled"), (Expired, "expired"), (Refunded, "refunded")];
    for (status, name) in pinned {
        assert_eq!((status.into(), json!(status)), (name, json!(name)));
        assert_eq!((text(name), from_json(&json!(name))), (status, status));
    }
}

#[test]
fn payment_statuses_and_switches_keep_their_names() {
    use PaymentStatus::{Applied, RefundDue, Returned};
    for (status, name) in [(Applied, "applied"), (RefundDue, "refund_due"), (Returned, "returned")] {
        assert_eq!((status.into(), json!(status), text(name)), (name, json!(name), status));
    }
    for (switch, name) in [(Switch::On, "on"), (Switch::Paused, "paused"), (Switch::Ended, "ended")] {
        assert_eq!((switch.into(), text(name)), (name, switch));
    }
}

#[test]
fn refusal_codes_keep_their_names() {
    let pinned = "unauthorized not_found invalid key_reused already_exists not_cancellable not_refundable not_started \
                  ended paused sold_out timed_out limit_reached refund_due busy";
    for name in pinned.split(' ') {
        assert_eq!(from_json::<RefusalCode>(&json!(name)).as_str(), name);
    }
}

#[test]
fn order_shows_its_public_fields_and_never_its_key() {
    let order = Shop::with_phones(1).buy_with("ann", &json!({"metadata": {"gift": true}}), Some("k")).unwrap();
    let expected = json!({
        "id": "1", "sale": "618", "sku": "phone", "buyer": "ann", "quantity": 1, "price": 100, "amount": 100,
        "currency": "CNY", "status": "held", "version": 1, "metadata": {"gift": true},
        "created_at": "2027-01-15T08:00:00.000Z", "expires_at": "2027-01-15T08:15:00.000Z",
    });
    assert_eq!(json!(order), expected);
}
