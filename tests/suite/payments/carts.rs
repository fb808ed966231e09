//! What a provider is asked for where shipping fees, coupons and several orders make up the sum.

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    each,
    rig::{METHODS, Rig},
    start,
};
use crate::{
    harness::{Call, Stack, id_of, terms},
    shopping::{check_out, grab, line},
};

crate::on_stack!(embedded:
    a_cart_is_charged_once_it_has_an_address_and_refunded_order_by_order,
    a_providers_limits_are_held_against_what_is_really_to_pay,
    a_refund_is_never_rounded_down_to_stripes_units
);

fn create(rig: &Rig, id: &str, currency: &str, price: i64, rules: Value) -> Call {
    let items = json!([{"sku": "phone", "price": price, "stock": 9}]);
    let mut own = json!({"id": id, "currency": currency, "per_buyer_limit": null, "items": items});
    own["rules"] = rules;
    rig.node.operator().create(&terms(0, own))
}

fn shipping(fee: i64) -> Value {
    json!({"shipping": {"fee": fee}})
}

async fn give_address(rig: &Rig, order: &Value) {
    let address = json!({"recipient": "Alice", "phone": "13800138000", "country": "CN", "street": "1 Main St"});
    rig.node.buyer("alice").post(&format!("/v1/orders/{}/address", id_of(order))).body(address).await.ok();
}

async fn a_cart_is_charged_once_it_has_an_address_and_refunded_order_by_order(stack: &Stack) {
    let rig = Rig::open(stack, 1).await;
    let (operator, alice) = (rig.node.operator(), rig.node.buyer("alice"));
    let gift = json!({"gift": {"value": 400, "valid_days": 30}});
    for (id, price, rules) in
        [("grab", 0, gift), ("a", 300, json!({})), ("b", 1000, shipping(80)), ("c", 500, json!({}))]
    {
        create(&rig, id, "CNY", price, rules).await.created();
    }

    for method in METHODS {
        let code = alice.buy_in("grab").await.created()["gift"]["coupon"]["code"].clone();
        let lines = [line("a", 1, 300), line("b", 1, 1000), line("c", 1, 500)];
        let placed = check_out(&alice, &lines, Some(&code)).await.created()["orders"].clone();
        assert_eq!(each(&placed, "amount"), [0, 980, 500]);
        let [free, shipped, last] = [0, 1, 2].map(|index| &placed[index]);

        start(&rig.node, free, method).await.refused("address_required");
        assert_eq!(rig.record(free).await["charges"], json!([]));
        give_address(&rig, free).await;
        let way = start(&rig.node, last, method).await.ok();
        rig.pay_and_tell(&way).await;
        assert_eq!(rig.fakes.accounts().await["trades"][way["reference"].as_str().unwrap()]["amount"], 1480);

        // Refunds that are made at one moment are listed by their references.
        for (index, (order, so_far)) in [(free, &[][..]), (shipped, &[980]), (last, &[980, 500])].iter().enumerate() {
            assert_eq!(rig.record(order).await["status"], "paid");
            operator.refund(order, &format!("refund-{index}"), true).await.ok();
            rig.hurry_until(order, &format!("/refunds/{index}/status"), "succeeded").await;
            assert_eq!(rig.fakes.refunded(&way).await, *so_far, "{method}");
        }
    }
}

async fn a_providers_limits_are_held_against_what_is_really_to_pay(stack: &Stack) {
    let rig = Rig::open(stack, 1).await;
    let (operator, alice) = (rig.node.operator(), rig.node.buyer("alice"));
    let edit = |id: &str, edit: Value| operator.call(Method::PATCH, &format!("/v1/admin/sales/{id}")).body(edit);

    create(&rig, "sample", "USD", 0, shipping(49)).await.invalid("items[0].price");
    create(&rig, "sample", "USD", 0, shipping(500)).await.created();
    assert_eq!(rig.node.get("/v1/sales/sample").await.ok()["payment_methods"], json!(["stripe"]));
    edit("sample", json!({"rules": shipping(49)})).await.invalid("items[0].price");
    create(&rig, "penny", "USD", 1, shipping(49)).await.created();

    create(&rig, "plain", "USD", 500, json!({})).await.created();
    let code = grab(&operator, &alice, "grab", 490).await;
    let checkout = check_out(&alice, &[line("plain", 1, 500)], Some(&code)).await.created();
    start(&rig.node, &checkout["orders"][0], "stripe").await.invalid("method");

    // A sale that has become free rules out no method, and Alipay would take these dollars for yuan.
    let order = alice.buy_in("plain").await.created();
    edit("plain", json!({"items": [{"sku": "phone", "price": 0}]})).await.ok();
    start(&rig.node, &order, "alipay_desktop").await.invalid("method");
}

async fn a_refund_is_never_rounded_down_to_stripes_units(stack: &Stack) {
    let rig = Rig::open(stack, 1).await;
    create(&rig, "a", "MGA", 1050, shipping(50)).await.created();
    create(&rig, "b", "MGA", 950, shipping(50)).await.created();
    let checkout = check_out(&rig.node.buyer("alice"), &[line("a", 2, 1050), line("b", 1, 950)], None).await.created();
    let order = &checkout["orders"][1];
    give_address(&rig, order).await;
    let way = start(&rig.node, order, "stripe").await.ok();
    rig.pay_and_tell(&way).await;

    rig.node.operator().refund(order, "returned", false).await.ok();

    rig.until_problems(1).await;
    assert_eq!(rig.fakes.refunded(&way).await, [0; 0]);
}
