//! Gift sales and their coupons.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{coupon, events_of, grab, redeem};
use crate::{
    api::clock::ManualClock,
    harness::{Stack, at_once, terms},
};

crate::on_every_ledger!(payment_issues_one_coupon_which_is_redeemed_once_and_a_refund_withdraws_another);

async fn payment_issues_one_coupon_which_is_redeemed_once_and_a_refund_withdraws_another(stack: &Stack) {
    let node = stack.start().await;
    let gift = json!({"value": 2000, "expires_at": "2999-01-01T00:00:00.000Z"});
    let operator = node.open_sale(5, json!({"rules": {"gift": gift}})).await;
    let (ann, bob) = (node.buyer("ann"), node.buyer("bob"));
    let (kept, returned) = (ann.buy().await.created(), bob.buy().await.created());
    assert_eq!(kept["gift"], json!({"terms": gift}));
    operator.edit(json!({"rules": {"gift": null}})).await.ok();

    let paid = at_once((0..5).map(|_| operator.pay(&kept, "pay-1"))).await;
    let codes: BTreeSet<_> =
        paid.iter().map(|answer| answer.json["gift"]["coupon"]["code"].as_str().unwrap()).collect();
    assert_eq!(codes.len(), 1);
    let code = json!(codes.first());
    let expected = json!({
        "code": code, "status": "active", "value": 2000, "currency": "USD", "expires_at": gift["expires_at"],
        "buyer": "ann", "sale": "drop", "order": kept["id"], "redemption": null,
    });
    assert_eq!(ann.get("/v1/coupons").await.ok()["data"], json!([expected]));
    assert_eq!(coupon(&operator, &json!(code.as_str().unwrap().replace('-', "").to_lowercase())).await, expected);

    let mut tills = at_once((0..8).map(|till| redeem(&operator, &code, &format!("till-{till}")))).await;
    tills.retain(|answer| answer.code() != "coupon_unusable");
    assert_eq!(tills.len(), 1);
    let redeemed = tills.remove(0).ok();
    assert_eq!(redeem(&operator, &code, redeemed["redemption"]["reference"].as_str().unwrap()).await.ok(), redeemed);
    operator.refund(&kept, "refund-1", false).await.ok();
    assert_eq!(coupon(&operator, &code).await["status"], "redeemed", "what was spent cannot be withdrawn");

    let code = operator.pay(&returned, "pay-1").await.ok()["gift"]["coupon"]["code"].clone();
    operator.refund(&returned, "refund-1", true).await.ok();
    assert_eq!(coupon(&operator, &code).await["status"], "withdrawn");
    redeem(&operator, &code, "till-1").await.refused("coupon_unusable");
    let told = events_of(&operator, &returned, 3).await;
    let told: Vec<_> = told.iter().map(|event| &event["data"]["gift"]["coupon"]["code"]).collect();
    assert_eq!(told, [&Value::Null, &code, &code]);
}

#[tokio::test]
async fn a_coupon_expires_and_a_wrong_or_rehearsed_code_is_no_coupon() {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at("2030-06-18T12:00:00Z")));
    let node = stack.node().clock(clock.clone()).start().await;
    let (operator, ann) = (node.operator(), node.buyer("ann"));
    let code = grab(&operator, &ann, "grab", 500).await;
    assert_eq!(coupon(&operator, &code).await["expires_at"], "2030-07-18T12:00:00.000Z");

    let (head, last) = code.as_str().unwrap().split_at(28);
    for wrong in [format!("{head}{}", if last == "A" { "B" } else { "A" }), head.to_owned()] {
        redeem(&operator, &json!(wrong), "till-1").await.refused("not_found");
    }
    let items = json!([{"sku": "phone", "price": 0, "stock": 1}]);
    let with_gift =
        |gift| operator.create(&terms(0, json!({"rehearsal": true, "items": items, "rules": {"gift": gift}})));
    with_gift(json!({"value": 500})).await.invalid("rules.gift");
    with_gift(json!({"value": 0, "valid_days": 1})).await.invalid("rules.gift.value");
    with_gift(json!({"value": 500, "expires_at": "2030-06-18T12:00:00Z"})).await.invalid("rules.gift.expires_at");
    with_gift(json!({"value": 500, "expires_at": "2030-06-19T12:00:00Z"})).await.created();
    redeem(&operator, &ann.buy().await.created()["gift"]["coupon"]["code"], "till-1").await.refused("not_found");

    clock.set("2030-07-18T12:00:00Z");
    operator.edit(json!({"name": "Its gift has run out"})).await.ok();
    assert_eq!(coupon(&operator, &code).await["status"], "expired");
    redeem(&operator, &code, "till-1").await.refused("coupon_unusable");
}
