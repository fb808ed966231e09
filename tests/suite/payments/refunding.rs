//! Money that goes back, and money that needs a person.

use serde_json::json;

use super::{
    each,
    rig::{HOLD_SECONDS, METHODS, PRICE, Rig},
    start,
};
use crate::{
    events::feed::read_feed,
    harness::{Stack, at_once},
};

crate::on_every_ledger!(a_charge_is_closed_paid_twice_refunded_and_seen_to);

mod with_a_set_clock {
    use super::*;

    crate::on_stack!(embedded:
        an_operator_refunds_through_each_provider_once_though_its_answer_is_lost,
        late_money_revives_the_order_or_goes_back_once_across_a_restart,
        money_of_the_wrong_amount_or_currency_changes_no_order_and_is_listed,
        a_refund_that_fails_later_is_listed_and_can_be_retried_or_settled
    );
}

/// It waits for no timer, since a server ledger keeps its own time.
async fn a_charge_is_closed_paid_twice_refunded_and_seen_to(stack: &Stack) {
    let rig = Rig::open(stack, 2).await;
    let operator = rig.node.operator();
    let (order, way) = rig.begin("stripe").await;
    operator.pay(&order, "cash").await.ok();
    rig.until(&order, "/charges/0/status", "closed").await;
    assert_eq!(rig.fakes.state_of(&way).await, "closed");

    // Alipay cannot close what nobody has scanned, so the first link stays payable.
    let (order, first) = rig.begin("alipay_desktop").await;
    rig.pay_and_tell(&start(&rig.node, &order, "stripe").await.ok()).await;
    rig.fakes.set_mood("refuse_refunds").await;
    rig.pay_and_tell(&first).await;
    rig.until_problems(1).await;
    let problems = rig.problems().await;
    assert_eq!((&problems[0]["checkout"], &problems[0]["refunds"][0]["status"]), (&order["id"], &json!("pending")));
    assert!(problems[0]["refunds"][0]["transfer"]["problem"].as_str().unwrap().contains("BALANCE_NOT_ENOUGH"));
    assert_eq!(operator.get("/v1/admin/refunds-due").await.ok()["data"], json!([]));

    rig.fakes.set_mood("well").await;
    rig.resolve(&order, &first["reference"], "retry").await.ok();
    rig.hurry_until(&order, "/refunds/0/status", "succeeded").await;
    rig.until_problems(0).await;
    let record = rig.record(&order).await;
    let mut payments = each(&record["payments"], "status");
    payments.sort_by_key(|status| status.as_str());
    assert_eq!((&record["status"], payments), (&json!("paid"), vec![&json!("applied"), &json!("returned")]));
    assert_eq!(rig.fakes.refunded(&first).await, [PRICE]);
}

async fn an_operator_refunds_through_each_provider_once_though_its_answer_is_lost(stack: &Stack) {
    let rig = Rig::open(stack, 3).await;
    let operator = rig.node.operator();
    rig.fakes.set_mood("lose_refund_reply").await;
    let mut paid = Vec::new();
    for (method, restock) in METHODS.into_iter().zip([true, false, false]) {
        let (order, way) = rig.paid_order(method).await;
        for answer in at_once(vec![operator.refund(&order, "returned", restock); 5]).await {
            assert_eq!(answer.ok()["status"], "refunded");
        }
        paid.push((order, way));
    }

    for (order, way) in &paid {
        rig.hurry_until(order, "/refunds/0/status", "succeeded").await;
        assert_eq!(rig.fakes.refunded(way).await, [PRICE]);
    }
    assert_eq!(operator.counts().await, [1, 0, 2]);
}

async fn late_money_revives_the_order_or_goes_back_once_across_a_restart(stack: &Stack) {
    let rig = Rig::open(stack, 2).await;
    let ((early, early_way), (late, late_way)) = (rig.begin("alipay_mobile").await, rig.begin("alipay_app").await);
    rig.skip(HOLD_SECONDS);
    rig.until(&early, "/status", "expired").await;
    rig.until(&late, "/status", "expired").await;
    rig.node.buyer("bob").buy().await.created();

    rig.fakes.set_mood("down").await;
    rig.pay_and_tell(&early_way).await;
    rig.pay_and_tell(&late_way).await;
    assert_eq!(rig.record(&early).await["status"], "paid");
    assert_eq!(each(&rig.record(&late).await["payments"], "status"), ["returning"]);
    let rig = rig.restart(stack).await;
    rig.fakes.set_mood("well").await;
    rig.pay_and_tell(&late_way).await;

    rig.hurry_until(&late, "/payments/0/status", "returned").await;
    assert_eq!(rig.record(&late).await["status"], "expired");
    let told = read_feed(&rig.node.operator(), 7).await.remove(6);
    assert_eq!(json!([told["type"], told["data"]["status"]]), json!(["payment.refund_due", "returning"]));
    assert_eq!((rig.fakes.refunded(&early_way).await, rig.fakes.refunded(&late_way).await), (vec![], vec![PRICE]));
}

async fn money_of_the_wrong_amount_or_currency_changes_no_order_and_is_listed(stack: &Stack) {
    let rig = Rig::open(stack, 3).await;
    let wrongs = [json!({"currency": "USD"}), json!({"amount": 1}), json!({"amount": PRICE + 1})];
    for (method, mut wrong) in METHODS.into_iter().zip(wrongs) {
        let (order, way) = rig.begin(method).await;
        rig.fakes.reach(&way, "open").await;
        wrong["state"] = "paid".into();
        let notice = rig.deliver(&rig.notice(&way, wrong.clone()).await);

        assert_eq!(notice.clone().await.status, 200);

        let record = rig.record(&order).await;
        assert_eq!((&record["status"], &record["payments"]), (&json!("held"), &json!([])));
        rig.until_problems(1).await;
        let taken = json!({"amount": wrong["amount"].as_i64().unwrap_or(PRICE), "currency": wrong["currency"].as_str().unwrap_or("CNY")});
        assert_eq!(each(&rig.problems().await[0]["charges"], "mismatch"), [&taken]);
        rig.resolve(&order, &way["reference"], "retry").await.invalid("action");
        rig.resolve(&order, &json!("nothing"), "settle").await.invalid("reference");
        rig.resolve(&order, &way["reference"], "settle").await.ok();
        assert_eq!(notice.await.status, 200);
        assert_eq!(rig.problems().await, json!([]));
    }
}

async fn a_refund_that_fails_later_is_listed_and_can_be_retried_or_settled(stack: &Stack) {
    let rig = Rig::open(stack, 2).await;
    for (method, action, status, refunded) in
        [("stripe", "retry", "succeeded", vec![PRICE]), ("wechat_h5", "settle", "settled", vec![])]
    {
        let (order, way) = rig.paid_order(method).await;
        rig.node.operator().refund(&order, "returned", false).await.ok();
        rig.hurry_until(&order, "/refunds/0/status", "succeeded").await;

        let refund = rig.record(&order).await["refunds"][0]["transfer"]["id"].clone();
        let notice = rig.deliver(&rig.ask_for(json!({"do": "fail_refund", "way": way, "refund": refund})).await);
        assert_eq!(notice.clone().await.status, 200);
        assert_eq!(each(&rig.problems().await[0]["refunds"], "status"), ["failed"]);

        at_once(vec![rig.resolve(&order, &json!("returned"), action); 3])
            .await
            .into_iter()
            .for_each(|answer| drop(answer.ok()));
        assert_eq!(notice.await.status, 200);
        rig.until(&order, "/refunds/0/status", status).await;
        assert_eq!((rig.fakes.refunded(&way).await, rig.problems().await), (refunded, json!([])));
    }
}
