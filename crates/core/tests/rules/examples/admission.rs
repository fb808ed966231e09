//! The admission ratio.

use doorbuster_core::{Refusal, SaleCommand};
use serde_json::{Value, json};

use super::shop::{Shop, invalid_field, item};
use crate::samples::{at, text};

const CROWD: usize = 20_000;

fn shop(rule: &Value) -> Shop {
    Shop::with(&json!({"items": [item("phone", 100, 100)], "rules": {"admission": rule}}))
}

fn admitted(shop: &Shop, seconds: i64) -> Vec<usize> {
    let admission = shop.sale().admission.as_ref().expect("the sale has the rule");
    (0..CROWD).filter(|number| admission.check(&text(&format!("buyer-{number}")), at(seconds)).is_ok()).collect()
}

#[test]
fn a_share_or_a_multiple_of_stock_admits_the_same_buyers_until_it_doubles() {
    for rule in [json!({"share": 0.025}), json!({"stock_multiple": 5, "crowd": CROWD})] {
        let shop = shop(&rule);
        let [first, still, doubled] = [0, 4, 5].map(|seconds| admitted(&shop, seconds));
        assert!((430..570).contains(&first.len()) && (900..1100).contains(&doubled.len()), "{}", first.len());
        assert!(first == still && first.iter().all(|buyer| doubled.contains(buyer)));
        assert_eq!(admitted(&shop, 30).len(), CROWD);
    }
}

#[test]
fn a_refusal_names_the_second_from_which_the_buyer_passes() {
    let admission = shop(&json!({"share": 0.000_001})).sale().admission.clone().expect("the sale has the rule");
    let Err(Refusal::NotAdmitted { retry_after_seconds }) = admission.check(&text("ann"), at(1)) else { panic!() };
    let wait = i64::from(retry_after_seconds);
    assert!(admission.check(&text("ann"), at(wait)).is_err() && admission.check(&text("ann"), at(wait + 1)).is_ok());
}

#[test]
fn the_share_starts_small_again_after_a_pause_or_a_sell_out_and_not_after_an_edit() {
    let mut shop = shop(&json!({"share": 0.01}));
    let since = |shop: &Shop| shop.sale().admission.as_ref().map(|admission| admission.since);
    shop.now = at(100);
    shop.edit(&json!({"name": "Renamed"})).expect("it is valid");
    assert_eq!(since(&shop), Some(at(0)));
    shop.operate(SaleCommand::Pause).expect("it is open");
    shop.now = at(200);
    shop.operate(SaleCommand::Resume).expect("it is paused");
    assert_eq!(since(&shop), Some(at(200)));
    shop.restock(-100, None).expect("it is valid");
    shop.now = at(300);
    shop.restock(5, None).expect("it is valid");
    assert_eq!(since(&shop), Some(at(300)));
    shop.edit(&json!({"rules": {"admission": null}})).expect("it is valid");
    assert_eq!(since(&shop), None);
}

#[test]
fn a_percentage_or_half_a_rule_is_refused() {
    let refused = |rule| invalid_field(Shop::empty().create(&json!({"rules": {"admission": rule}})));
    assert_eq!(refused(json!({"share": 5})), "rules.admission.share");
    assert_eq!(refused(json!({"share": 0})), "rules.admission.share");
    assert_eq!(refused(json!({"crowd": 5})), "rules.admission");
    assert_eq!(refused(json!({"share": 0.5, "stock_multiple": 5})), "rules.admission");
}
