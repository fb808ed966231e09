//! Gifts, carts and shipping, over HTTP.

mod cart;
mod gifts;
mod shipping;

use serde_json::{Value, json};

use crate::harness::{Buyer, Call, Operator, eventually, id_of, terms};

/// An everyday listing of one `phone`, with no limit.
pub async fn list(operator: &Operator, id: &str, price: i64, stock: i64, rules: Value) {
    let items = json!([{"sku": "phone", "price": price, "stock": stock}]);
    operator
        .create(&terms(0, json!({"id": id, "per_buyer_limit": null, "items": items, "rules": rules})))
        .await
        .created();
}

pub fn line(sale: &str, quantity: i64, price: i64) -> Value {
    json!({"sale": sale, "sku": "phone", "quantity": quantity, "price": price})
}

pub fn check_out(buyer: &Buyer, lines: &[Value], coupon: Option<&Value>) -> Call {
    buyer.post("/v1/checkouts").body(json!({"lines": lines, "coupon": coupon}))
}

/// The code of a coupon from a free sale, which this creates.
pub async fn grab(operator: &Operator, buyer: &Buyer, sale: &str, value: i64) -> Value {
    list(operator, sale, 0, 1, json!({"gift": {"value": value, "valid_days": 30}})).await;
    buyer.buy_in(sale).await.created()["gift"]["coupon"]["code"].clone()
}

async fn coupon(operator: &Operator, code: &Value) -> Value {
    operator.get(&format!("/v1/admin/coupons/{}", code.as_str().unwrap())).await.ok()
}

fn redeem(operator: &Operator, code: &Value, reference: &str) -> Call {
    let path = format!("/v1/admin/coupons/{}/redemptions", code.as_str().unwrap());
    operator.post(&path).body(json!({"reference": reference}))
}

/// The feed's events for the order, once there are so many.
async fn events_of(operator: &Operator, order: &Value, count: usize) -> Vec<Value> {
    let (id, mut events) = (id_of(order).to_string(), Vec::new());
    eventually("the events are in the feed", async || {
        events = operator.get("/v1/admin/events").await.ok()["data"].as_array().unwrap().clone();
        events.retain(|event| event["data"]["id"] == id);
        events.len() >= count
    })
    .await;
    events
}
