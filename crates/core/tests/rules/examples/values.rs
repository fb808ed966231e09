//! The edges of what each value type lets in.

use std::str::FromStr;

use doorbuster_core::{
    BuyerId, BuyerLimit, Currency, HoldSeconds, IdempotencyKey, ItemTerms, Metadata, Moment, Money, OrderId,
    PaymentReport, Quantity, Reference, RefundReport, Restock, SaleEdit, SaleId, SaleName, SaleTerms, Sku, Stock,
    StockDelta, Wish,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::samples::{at, text};

fn takes<T: DeserializeOwned>(json: &str) -> bool {
    serde_json::from_str::<T>(json).is_ok()
}

/// Text arrives both in JSON and in headers or paths, and the two ways in must agree.
#[track_caller]
fn takes_text<T: FromStr + DeserializeOwned>(text: &str) -> bool {
    let parses = text.parse::<T>().is_ok();
    assert_eq!(takes::<T>(&json!(text).to_string()), parses, "{text:?}");
    parses
}

#[track_caller]
fn assert_range<T: DeserializeOwned>(min: i64, max: i64) {
    assert_eq!([min - 1, min, max, max + 1].map(|number| takes::<T>(&number.to_string())), [false, true, true, false]);
}

#[track_caller]
fn assert_bytes_max<T: FromStr + DeserializeOwned>(max: usize) {
    assert_eq!([0, 1, max, max + 1].map(|length| takes_text::<T>(&"a".repeat(length))), [false, true, true, false]);
}

#[track_caller]
fn assert_no_unknown_field<T: DeserializeOwned>(mut request: Value) {
    assert!(takes::<T>(&request.to_string()));
    request["typo"] = json!(1);
    assert!(!takes::<T>(&request.to_string()));
}

#[test]
fn numbers_keep_to_their_ranges() {
    assert_range::<Money>(0, (1 << 53) - 1);
    assert_range::<Quantity>(1, 10_000);
    assert_range::<Stock>(0, 1_000_000_000_000);
    assert_range::<StockDelta>(-1_000_000_000_000, 1_000_000_000_000);
    assert_range::<BuyerLimit>(1, 1_000_000);
    assert_range::<HoldSeconds>(1, 30 * 24 * 3600);
}

#[test]
fn anything_but_a_whole_number_is_told_the_range() {
    for json in ["1.5", "1.0", "1e2", "\"1\"", "null", "true", "[1]", "18446744073709551617", "-9223372036854775808"] {
        let error = serde_json::from_str::<Quantity>(json).unwrap_err().to_string();
        assert!(error.starts_with("must be a whole number from 1 to 10000"), "{json}: {error}");
    }
}

#[test]
fn order_id_is_a_positive_number_in_a_string() {
    assert_eq!(json!(OrderId(i64::MAX)), json!("9223372036854775807"));
    assert!(takes_text::<OrderId>("9223372036854775807"));
    assert!(!takes::<OrderId>("1"));
    for id in ["", "0", "-1", "1.0", "9223372036854775808"] {
        assert!(!takes_text::<OrderId>(id), "{id}");
    }
}

#[test]
fn time_with_no_offset_is_refused() {
    for time in ["2027-06-18T20:00:00", "2027-06-18", "20:00:00Z", "1800000000", ""] {
        assert!(!takes_text::<Moment>(time), "{time}");
    }
}

#[test]
fn time_is_read_with_its_offset_and_written_in_utc_milliseconds() {
    assert_eq!(text::<Moment>("2027-01-15T16:00:00.0009+08:00"), at(0));
    assert_eq!(json!(at(0)), json!("2027-01-15T08:00:00.000Z"));
}

#[test]
fn time_keeps_to_the_years_1970_to_9998() {
    let edges =
        ["1969-12-31T23:59:59.999Z", "1970-01-01T00:00:00Z", "9998-12-31T23:59:59.999Z", "9999-01-01T00:00:00Z"];
    assert_eq!(edges.map(takes_text::<Moment>), [false, true, true, false]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(618),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn time_survives_being_written_and_read(millis in 0..253_370_764_800_000_i64) {
        let moment = Moment::from_millis(millis);
        prop_assert_eq!(moment.to_string().parse(), Ok(moment));
    }
}

#[test]
fn names_are_bounded_in_bytes() {
    assert_bytes_max::<SaleId>(64);
    assert_bytes_max::<SaleName>(600);
    assert_bytes_max::<Sku>(128);
    assert_bytes_max::<BuyerId>(255);
    assert_bytes_max::<IdempotencyKey>(255);
    assert_bytes_max::<Reference>(255);
    assert_eq!([85, 86].map(|count| takes_text::<BuyerId>(&"买".repeat(count))), [true, false]);
}

#[test]
fn sale_id_needs_no_escaping_in_a_url() {
    assert!(takes_text::<SaleId>("6.18_Phones-2027"));
    for id in [".", "..", "-a", "a/b", "a b", "a?b", "a%2F", "a秒"] {
        assert!(!takes_text::<SaleId>(id), "{id}");
    }
}

#[test]
fn printable_names_take_any_script_but_no_control_characters() {
    for takes in [takes_text::<SaleName>, takes_text::<Sku>, takes_text::<IdempotencyKey>, takes_text::<Reference>] {
        assert_eq!(["秒杀 6.18", "a\n", "a\0", "a\u{7f}", "a\u{85}"].map(takes), [true, false, false, false, false]);
    }
}

#[test]
fn buyer_id_is_kept_exactly_and_refuses_only_nul() {
    for id in [" Ann ", "e\u{301}", "a\nb"] {
        assert_eq!(text::<BuyerId>(id).as_str(), id);
    }
    assert!(!takes_text::<BuyerId>("a\0b"));
}

#[test]
fn currency_is_an_iso_code_in_either_case() {
    assert_eq!(json!(text::<Currency>("cny")), json!("CNY"));
    for code in ["RMB", "CN", "CNYY", "¥", ""] {
        assert!(!takes_text::<Currency>(code), "{code}");
    }
}

#[test]
fn metadata_must_be_an_object() {
    assert!("{}".parse::<Metadata>().is_ok());
    for json in ["[]", "1", "\"a\"", "null", "{", "{} {}"] {
        assert!(json.parse::<Metadata>().is_err(), "{json}");
    }
}

#[test]
fn metadata_is_at_most_4096_bytes() {
    let sized = |bytes: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8));
    assert_eq!([4096, 4097].map(|bytes| takes::<Metadata>(&sized(bytes))), [true, false]);
}

#[test]
fn metadata_is_at_most_16_levels_deep() {
    let nested = |levels: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1));
    assert_eq!([16, 17, 2000].map(|levels| takes::<Metadata>(&nested(levels))), [true, false, false]);
}

#[test]
fn metadata_is_given_back_as_sent_but_compared_by_meaning() {
    let sent = r#"{"b": 1.50, "a": 2}"#;
    let metadata: Metadata = text(sent);
    assert_eq!(serde_json::to_string(&metadata).unwrap(), sent);
    assert_eq!(metadata, text(r#"{"a":2,"b":1.5}"#));
    assert_ne!(metadata, text(r#"{"a":3,"b":1.5}"#));
}

#[test]
fn requests_refuse_unknown_fields() {
    assert_no_unknown_field::<Wish>(json!({}));
    assert_no_unknown_field::<SaleEdit>(json!({}));
    assert_no_unknown_field::<SaleTerms>(json!({"id": "a", "name": "a", "currency": "CNY", "items": []}));
    assert_no_unknown_field::<ItemTerms>(json!({"sku": "a", "price": 1, "stock": 1}));
    assert_no_unknown_field::<Restock>(json!({"sku": "a", "add": 1}));
    assert_no_unknown_field::<PaymentReport>(json!({"reference": "a", "amount": 1, "currency": "CNY"}));
    assert_no_unknown_field::<RefundReport>(json!({"reference": "a"}));
}

#[test]
fn unlimited_stock_must_be_asked_for() {
    assert!(takes::<ItemTerms>(r#"{"sku": "a", "price": 1, "stock": null}"#));
    assert!(!takes::<ItemTerms>(r#"{"sku": "a", "price": 1}"#));
}
