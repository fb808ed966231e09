//! From a held order to a paid one, or to a closed charge.

use serde_json::json;

use super::{
    each,
    rig::{HOLD_SECONDS, METHODS, PRICE, Rig},
    start,
};
use crate::harness::{Answer, Stack, TOKEN_SECRET, at_once, id_of, sign, terms};

crate::on_stack!(embedded:
    every_method_pays_once_however_often_it_is_tapped_and_told,
    a_notification_that_is_forged_stale_or_foreign_changes_nothing,
    a_lost_notification_is_found_by_polling_and_at_the_end_of_the_hold,
    a_charge_is_closed_before_its_hold_ends_and_a_silent_provider_is_not_waited_for,
    cancelling_or_changing_method_closes_the_charge_first,
    a_charge_that_stripe_fails_for_good_gives_way_to_another,
    a_sale_that_a_provider_would_refuse_is_refused
);

async fn every_method_pays_once_however_often_it_is_tapped_and_told(stack: &Stack) {
    let rig = Rig::open(stack, 8).await;
    let claims = json!({"sub": "alice", "exp": u32::MAX, "openid": "the-openid"});
    let alice = rig.node.bearer_of(&sign(&json!({"alg": "HS256"}), &claims, TOKEN_SECRET));
    let methods = rig.node.view().await.ok()["payment_methods"].as_array().unwrap().clone();
    assert_eq!(methods.len(), 8);

    for method in methods {
        let order = alice.buy().await.created();
        let tap = alice.post(&format!("/v1/orders/{}/payments", id_of(&order))).body(json!({"method": method}));
        let ways: Vec<_> = at_once(vec![tap.clone(); 3]).await.into_iter().map(Answer::ok).collect();
        assert!(ways.iter().all(|way| way["reference"] == ways[0]["reference"] && way["amount"] == PRICE), "{ways:?}");

        rig.fakes.pay(&ways[0]).await;
        let copies = at_once(vec![rig.deliver(&rig.notice(&ways[0], json!({})).await); 20]).await;
        assert!(copies.iter().all(|answer| (answer.status, &*answer.text) == (200, "success")), "{copies:?}");
        assert_eq!(rig.deliver(&rig.notice(&ways[0], json!({"state": "closed"})).await).await.status, 200);

        let record = rig.record(&order).await;
        assert_eq!((&record["status"], &record["version"]), (&json!("paid"), &json!(2)), "{method}");
        assert_eq!(each(&record["charges"], "status"), ["paid"]);
        assert_eq!(each(&record["payments"], "reference"), [&ways[0]["reference"]]);
        tap.await.refused("not_payable");
    }
    let accounts = rig.fakes.accounts().await;
    let trades = accounts["trades"].as_object().unwrap();
    assert_eq!(trades.values().map(|trade| &trade["amount"]).collect::<Vec<_>>(), [&json!(PRICE); 8]);
}

async fn a_notification_that_is_forged_stale_or_foreign_changes_nothing(stack: &Stack) {
    let rig = Rig::open(stack, 4).await;
    for method in METHODS {
        let (order, way) = rig.begin(method).await;
        rig.fakes.reach(&way, "open").await;
        let paid = json!({"state": "paid"});
        let genuine = rig.notice(&way, paid.clone()).await;

        let mut altered = genuine.clone();
        altered["body"] = genuine["body"].as_str().unwrap().replacen('1', "2", 1).into();
        rig.deliver(&altered).await.refused("unauthorized");
        rig.deliver(&json!({"url": genuine["url"], "body": ""})).await.refused("unauthorized");
        let foreign = rig.ask_for(json!({"do": "notice", "way": way, "changes": paid, "is_foreign": true})).await;
        assert_eq!(rig.deliver(&foreign).await.status, if method == "stripe" { 200 } else { 403 });
        // Alipay signs no time that it keeps to.
        if method != "alipay_desktop" {
            rig.skip(301);
            rig.deliver(&genuine).await.refused("unauthorized");
        }

        let record = rig.record(&order).await;
        assert_eq!((&record["status"], &record["payments"]), (&json!("held"), &json!([])), "{method}");
    }
    let (order, way) = rig.begin("wechat_native").await;
    let mut probe = rig.notice(&way, json!({"state": "paid"})).await;
    probe["headers"]["wechatpay-signature"] = "WECHATPAY/SIGNTEST/c0k+ZP6cSbveFpn0U5Bhq1Evz0A0rmmhGyuFXGqA".into();
    rig.deliver(&probe).await.refused("unauthorized");
    start(&rig.node, &order, "wechat_jsapi").await.invalid("method");
    start(&rig.node, &order, "sandbox").await.invalid("method");
    rig.node.buyer("bob").post(&format!("/v1/orders/{}/payments", id_of(&order))).await.refused("not_found");
    rig.node.operator().pay(&order, way["reference"].as_str().unwrap()).await.invalid("reference");
}

async fn a_lost_notification_is_found_by_polling_and_at_the_end_of_the_hold(stack: &Stack) {
    let rig = Rig::open(stack, 6).await;
    for seconds in [10, HOLD_SECONDS] {
        let mut orders = Vec::new();
        for method in METHODS {
            let (order, way) = rig.begin(method).await;
            rig.fakes.pay(&way).await;
            orders.push(order);
        }

        rig.skip(seconds);

        for order in &orders {
            rig.until(order, "/status", "paid").await;
            assert_eq!(rig.record(order).await["version"], 2, "it expired on the way");
        }
    }
}

async fn a_charge_is_closed_before_its_hold_ends_and_a_silent_provider_is_not_waited_for(stack: &Stack) {
    let rig = Rig::open(stack, 4).await;
    let mut begun = Vec::new();
    for method in METHODS {
        begun.push(rig.begin(method).await);
        rig.fakes.reach(&begun.last().unwrap().1, "open").await;
    }
    rig.skip(HOLD_SECONDS);
    for (order, way) in &begun {
        rig.until(order, "/status", "expired").await;
        assert_eq!(rig.fakes.state_of(way).await, "closed");
    }

    let (order, way) = rig.begin("stripe").await;
    let plain = rig.node.buyer("bob").buy().await.created();
    rig.fakes.set_mood("down").await;
    start(&rig.node, &plain, "wechat_native").await.refused("provider_failed");
    let plain = rig.node.buyer("carol").buy().await.created();
    rig.skip(HOLD_SECONDS + 14);
    rig.until(&plain, "/status", "expired").await;
    assert_eq!(rig.record(&order).await["status"], "held");
    rig.skip(1);
    rig.until(&order, "/status", "expired").await;

    rig.fakes.set_mood("well").await;
    rig.hurry_until(&order, "/charges/0/status", "closed").await;
    assert_eq!(rig.fakes.state_of(&way).await, "closed");
}

async fn cancelling_or_changing_method_closes_the_charge_first(stack: &Stack) {
    let rig = Rig::open(stack, 4).await;
    let alice = rig.node.buyer("alice");

    let (order, first) = rig.begin("stripe").await;
    let second = start(&rig.node, &order, "wechat_native").await.ok();
    assert_eq!(alice.cancel(&order).await.ok()["status"], "cancelled");
    for (index, way) in [first, second].iter().enumerate() {
        rig.hurry_until(&order, &format!("/charges/{index}/status"), "closed").await;
        assert_eq!(rig.fakes.state_of(way).await, "closed");
    }

    let (order, way) = rig.begin("wechat_native").await;
    rig.fakes.pay(&way).await;
    let answer = alice.cancel(&order).await;
    // On a machine that stalls past the wait, the order is cancelled and the money goes back instead.
    let (pointer, end) =
        if answer.code() == "not_cancellable" { ("/status", "paid") } else { ("/payments/0/status", "returned") };
    rig.hurry_until(&order, pointer, end).await;

    // A bank debit cannot be called back, and keeps no unit while it is under way.
    let (order, way) = rig.begin("stripe").await;
    rig.fakes.reach(&way, "under_way").await;
    assert_eq!(rig.deliver(&rig.notice(&way, json!({})).await).await.status, 200);
    rig.skip(HOLD_SECONDS);
    rig.until(&order, "/status", "expired").await;
    assert_eq!(each(&rig.record(&order).await["charges"], "status"), ["lingering"]);
    assert_eq!(rig.deliver(&rig.notice(&way, json!({"state": "paid"})).await).await.status, 200);
    assert_eq!(rig.record(&order).await["status"], "paid");
}

async fn a_charge_that_stripe_fails_for_good_gives_way_to_another(stack: &Stack) {
    let rig = Rig::open(stack, 1).await;
    let order = rig.node.buyer("alice").buy().await.created();
    rig.fakes.set_mood("spoil_sessions").await;
    start(&rig.node, &order, "stripe").await.refused("provider_failed");

    rig.fakes.set_mood("well").await;
    rig.pay_and_tell(&start(&rig.node, &order, "stripe").await.ok()).await;

    assert_eq!(each(&rig.record(&order).await["charges"], "status"), ["lingering", "paid"]);
}

async fn a_sale_that_a_provider_would_refuse_is_refused(stack: &Stack) {
    let rig = Rig::open(stack, 1).await;
    let operator = rig.node.operator();
    let create = |currency: &str, price: i64, rules| {
        let items = json!([{"sku": "free", "price": 0, "stock": 1}, {"sku": "dear", "price": price, "stock": 1}]);
        operator.create(&terms(1, json!({"id": "other", "currency": currency, "items": items, "rules": rules})))
    };

    create("USD", 49, json!({})).await.invalid("items[1].price");
    create("IQD", 5000, json!({})).await.invalid("currency");
    create("USD", 500, json!({"payment_methods": ["stripe", "alipay_app"]})).await.invalid("currency");
    create("USD", 500, json!({"payment_methods": ["sandbox"]})).await.invalid("rules.payment_methods");
    create("USD", 500, json!({"payment_methods": ["stripe", "stripe"]})).await.invalid("rules.payment_methods");
    let file = "id,name,currency,sku,price,stock\nother,Other,USD,dear,0.49,1\n";
    let imported = operator.post("/v1/admin/imports/sales").body(file).await;
    assert!(imported.status == 422 && imported.text.contains("no less than 0.50 USD"), "{}", imported.text);
    create("USD", 50, json!({})).await.created();

    assert_eq!(rig.node.get("/v1/sales/other").await.ok()["payment_methods"], json!(["stripe"]));
    let edit = operator.call(reqwest::Method::PATCH, "/v1/admin/sales/other");
    edit.clone().body(json!({"items": [{"sku": "dear", "price": 1}]})).await.invalid("items[1].price");
    edit.body(json!({"items": [{"sku": "dear", "price": 1}], "rules": {"payment_methods": []}})).await.ok();
}
