//! Several nodes keep one line, one set of lists and one record of spent challenges.

use serde_json::json;

use super::{
    challenges::{EASY, fetch_pass, solve},
    fill_line, join, leave, path, place, start_now, until_place,
};
use crate::harness::{Stack, at_once, eventually, rush};

crate::on_stack!(postgres_redis_rabbitmq: a_line_is_the_same_on_every_node, challenges_and_lists_hold_on_every_node);
crate::on_stack!(mysql: a_line_is_the_same_on_every_node, challenges_and_lists_hold_on_every_node);

async fn a_line_is_the_same_on_every_node(stack: &Stack) {
    let nodes = [stack.start().await, stack.start().await];
    let (operator, _) = fill_line(&nodes[0], "waiting_room", 5, 0).await;
    let on_both = |number| nodes.each_ref().map(|node| node.buyer(&format!("buyer-{number}")));
    let crowd: Vec<_> = (0..60).map(on_both).collect();
    let answers = at_once(crowd.iter().flatten().map(join)).await;
    assert!(answers.chunks(2).all(|pair| pair[0].status == 200 && pair[0].json["number"] == pair[1].json["number"]));
    let [here, there] = &crowd[0];
    for number in 61..66 {
        leave(here).await.ok();
        assert_eq!(join(there).await.ok()["number"], number, "a node showed a place that had been given up");
        assert_eq!(place(here).await["number"], number, "a node missed the new place");
    }
    start_now(&operator, 5).await;

    let gist = async |buyer| {
        let place = place(buyer).await;
        json!([place["status"], place["position"]])
    };
    for node in &nodes {
        let late = node.buyer("late");
        join(&late).await.ok();
        eventually("the node knows the turns", async || place(&late).await["position"] == 56).await;
    }
    for [here, there] in &crowd {
        assert_eq!(gist(here).await, gist(there).await);
    }
    let tally = rush(crowd.iter().flatten().map(|buyer| buyer.buy())).await;
    assert_eq!(tally.won.len(), 5, "{tally:?}");

    // The jobs move to the other node, which knows where the line stands.
    let [first, second] = nodes;
    first.stop().await;
    second.operator().restock(56).await.ok();
    until_place(&second.buyer("late"), "turn").await;
}

async fn challenges_and_lists_hold_on_every_node(stack: &Stack) {
    let nodes = [stack.start().await, stack.start().await];
    let operator = nodes[0].open_sale(5, EASY.parse().unwrap()).await;
    let ann = nodes.each_ref().map(|node| node.buyer("ann"));
    for _ in 0..5 {
        let answer = solve(&ann[0]).await;
        let answers = at_once(ann.iter().map(|ann| fetch_pass(ann, &answer))).await;
        let mut statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 403]);
    }

    operator.post("/v1/admin/lists/deny/entries").body(json!({"entries": [{"buyer": "ann"}]})).await.ok();
    eventually("the other node denies her", async || ann[1].post(&path("passes")).await.code() == "denied").await;
}
