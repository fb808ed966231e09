//! The line, from joining to the order.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{fill_line, join, leave, path, place, set_rules, start, start_now, until_place};
use crate::harness::{Buyer, SALE, Stack, at_once, eventually, rush};

crate::on_every_stack!(a_waiting_room_sells_to_its_turns_and_keeps_places_across_a_restart);

async fn a_waiting_room_sells_to_its_turns_and_keeps_places_across_a_restart(stack: &Stack) {
    let node = stack.start().await;
    let (operator, crowd) = fill_line(&node, "waiting_room", 3, 20).await;
    let tabs = at_once((0..8).map(|_| join(&node.buyer("tabs")))).await;
    assert!(tabs.into_iter().all(|answer| answer.ok()["number"] == 21));
    let strike = json!({"buyers": ["tabs", "nobody"], "reason": "a test account"});
    assert_eq!(operator.steer("line/strikes").body(strike).await.ok(), json!({"struck": 1}));
    start_now(&operator, 3).await;
    // The ledger shows the turns a moment before the node's memory does.
    eventually("the node knows the turns", async || {
        places(&crowd).await.iter().filter(|place| place["status"] == "turn").count() == 3
    })
    .await;
    let before = places(&crowd).await;
    let positions: BTreeSet<_> = before.iter().filter_map(|place| place["position"].as_i64()).collect();
    assert_eq!(positions, (1..=17).collect());
    assert_eq!(join(&node.buyer("late")).await.ok()["position"], 18);

    let node = stack.restart(node).await;
    let crowd: Vec<_> = crowd.iter().map(|buyer| node.bearer_of(&buyer.token)).collect();
    until_place(&node.buyer("late"), "waiting").await;
    let gist = |places: &[Value]| -> Vec<_> {
        places.iter().map(|place| json!([place["number"], place["status"], place["position"]])).collect()
    };
    assert_eq!(gist(&places(&crowd).await), gist(&before));
    let (turns, others): (Vec<_>, Vec<_>) = crowd.iter().zip(&before).partition(|(_, place)| place["status"] == "turn");
    rush(others.iter().map(|(buyer, _)| buyer.buy())).await.assert(0, "turn_required");
    let order = turns[0].0.buy().key("k").await.created();
    assert_eq!(turns[0].0.buy().key("k").await.created(), order);

    turns[0].0.cancel(&order).await.ok();
    assert_eq!(leave(turns[1].0).await.ok()["status"], "left");
    for (next, _) in others.iter().filter(|(_, place)| place["position"].as_i64() <= Some(2)) {
        until_place(next, "turn").await;
        next.buy().await.created();
    }
    assert_eq!(place(&node.buyer("late")).await["position"], 16);
    let entries = node.operator().get(&format!("/v1/admin/sales/{SALE}/line?limit=21")).await.ok();
    let struck = &entries["data"][20];
    assert_eq!(
        json!([struck["buyer"], struck["status"], struck["reason"]]),
        json!(["tabs", "struck", "a test account"])
    );
}

async fn places(crowd: &[Buyer]) -> Vec<Value> {
    at_once(crowd.iter().map(|buyer| buyer.get(&path("line")))).await.into_iter().map(|answer| answer.ok()).collect()
}

#[tokio::test]
async fn a_waiting_list_hands_on_a_returned_unit_tells_the_shop_and_is_honest_at_the_end() {
    let (_stack, node, clock) = start().await;
    let operator = node.open_sale(1, json!({})).await;
    let [ann, bob, cy, dee] = ["ann", "bob", "cy", "dee"].map(|name| node.buyer(name));
    let order = ann.buy().await.created();
    join(&bob).await.refused("not_found");
    set_rules(&operator, json!({"line": {"kind": "waiting_list", "turn_seconds": 60}})).await;
    join(&ann).await.refused("limit_reached");
    for buyer in [&bob, &cy, &dee] {
        join(buyer).await.ok();
    }
    let waiting = json!({
        "status": "waiting", "number": 2, "sku": "phone", "quantity": 1, "position": 2, "units_left": 1,
        "estimated_wait_seconds": 960, "check_after_seconds": 15,
    });
    assert_eq!(until_place(&cy, "waiting").await, waiting);
    assert_eq!(cy.get(&path("line")).await.header("cache-control"), "no-store");

    ann.cancel(&order).await.ok();
    node.buyer("refresher").buy().await.refused("turn_required");
    assert_eq!(until_place(&bob, "turn").await["turn_ends_at"], "2030-06-18T12:01:00.000Z");
    clock.set("2030-06-18T12:01:00Z");
    until_place(&cy, "turn").await;
    assert_eq!(place(&bob).await["status"], "lapsed");
    operator.pay(&cy.buy().await.created(), "pay-1").await.ok();
    assert_eq!(place(&dee).await["status"], "nothing_left");

    let turns = async || -> Vec<Value> {
        let feed = operator.get("/v1/admin/events").await.ok();
        let events = feed["data"].as_array().unwrap().iter();
        events.filter(|event| event["type"] == "line.turn").map(|event| event["data"].clone()).collect()
    };
    eventually("both turns are in the feed", async || turns().await.len() == 2).await;
    let turn = json!({"sale": SALE, "number": 1, "buyer": "bob", "sku": "phone", "quantity": 1, "ends_at": "2030-06-18T12:01:00.000Z"});
    assert_eq!(turns().await[0], turn);
}

#[tokio::test]
async fn a_place_is_for_one_item_and_bad_requests_name_their_fault() {
    let (_stack, node, _) = start().await;
    let items = json!([{"sku": "small", "price": 5, "stock": 1}, {"sku": "large", "price": 5, "stock": 1}]);
    let rules = json!({"line": {"kind": "raffle"}});
    node.open_sale(0, json!({"items": items, "starts_at": super::FAR_OFF, "rules": rules})).await;
    let ann = node.buyer("ann");
    let join_for = |sku: &str| join(&ann).body(json!({"sku": sku}));

    ann.get(&path("line")).await.refused("not_found");
    join(&ann).await.invalid("sku");
    join_for("huge").await.invalid("sku");
    join(&ann).body(json!({"sku": "small", "quantity": 2})).await.refused("limit_reached");
    join_for("small").await.ok();
    join_for("large").await.refused("already_exists");
    leave(&ann).await.ok();
    assert_eq!(join_for("large").await.ok()["sku"], "large");
    assert_eq!(ann.get("/v1/sales/%64rop/line").await.ok(), place(&ann).await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_line_too_long_for_one_read_is_loaded_after_a_restart() {
    const ENTRIES: usize = 9000;
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    fill_line(&node, "raffle", 2, ENTRIES).await;

    let node = stack.restart(node).await;
    let last = node.buyer(&format!("buyer-{}", ENTRIES - 1));
    let number = join(&last).await.ok()["number"].clone();
    start_now(&node.operator(), 2).await;

    assert_eq!(node.operator().sale().await["line"]["entries"], ENTRIES);
    assert_eq!(place(&last).await["number"], number);
    stack.audit().await;
}

#[tokio::test]
async fn a_late_retry_does_not_bring_the_line_of_an_old_sale_back_into_memory() {
    let (stack, node, clock) = start().await;
    let (operator, _) = fill_line(&node, "raffle", 1, 1).await;
    start_now(&operator, 1).await;
    until_place(&node.buyer("buyer-0"), "turn").await;
    let order = node.buyer("buyer-0").buy().key("k").await.created();
    operator.pay(&order, "pay-1").await.ok();
    operator.steer("end").await.ok();
    node.stop().await;
    clock.set("2030-06-19T12:00:00Z");
    let node = stack.node().clock(clock).start().await;
    let buyer = node.buyer("buyer-0");

    assert_eq!(buyer.buy().key("k").await.created()["id"], order["id"]);

    buyer.get(&path("line")).await.refused("ended");
}
