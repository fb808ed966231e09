//! Challenges. A test cannot read a picture, so the right answers here are proofs of work.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{FAR_OFF, join, path};
use crate::{
    api::clock::ManualClock,
    harness::{Buyer, Call, Node, Stack, at_once},
};

crate::on_every_ledger!(a_solution_passes_once_however_many_send_it_and_also_after_a_restart);

pub(super) const EASY: &str = r#"{"rules": {"challenge": {"work": 4}}}"#;

/// ALTCHA's library goes by the machine's clock as well, so these cases must not lie in its past.
async fn start() -> (Stack, Node, Arc<ManualClock>) {
    let (stack, node, clock) = super::start().await;
    clock.set("2090-06-18T12:00:00Z");
    (stack, node, clock)
}

async fn fetch(buyer: &Buyer, kind: &str) -> Value {
    buyer.post(&path("challenges")).body(json!({"kind": kind})).await.ok()
}

pub(super) async fn solve(buyer: &Buyer) -> Value {
    let challenge = serde_json::from_value(fetch(buyer, "altcha").await["challenge"].take()).unwrap();
    let solution = altcha::solve_challenge(altcha::SolveChallengeOptions::new(&challenge)).unwrap().unwrap();
    json!({"altcha": STANDARD.encode(json!({"challenge": challenge, "solution": solution}).to_string())})
}

pub(super) fn fetch_pass(buyer: &Buyer, answer: &Value) -> Call {
    buyer.post(&path("passes")).body(json!({"challenge": answer}))
}

async fn a_solution_passes_once_however_many_send_it_and_also_after_a_restart(stack: &Stack) {
    let node = stack.start().await;
    node.open_sale(5, EASY.parse().unwrap()).await;
    let ann = node.buyer("ann");
    ann.buy().await.refused("pass_required");
    ann.post(&path("passes")).await.refused("challenge_failed");
    let answer = solve(&ann).await;
    fetch_pass(&node.buyer("bob"), &answer).await.refused("challenge_failed");

    let mut passes = at_once((0..10).map(|_| fetch_pass(&ann, &answer))).await;
    passes.retain(|answer| answer.code() != "challenge_failed");
    assert_eq!(passes.len(), 1);
    let node = stack.restart(node).await;
    let ann = node.buyer("ann");
    fetch_pass(&ann, &answer).await.refused("challenge_failed");
    ann.post(passes.remove(0).ok()["buy_path"].as_str().unwrap()).await.created();
}

#[tokio::test]
async fn a_picture_takes_one_guess_and_gives_nothing_away() {
    let (_stack, node, _) = start().await;
    node.open_sale(5, EASY.parse().unwrap()).await;
    let ann = node.buyer("ann");
    let challenge = fetch(&ann, "image").await;
    let png = STANDARD.decode(challenge["image"].as_str().unwrap().strip_prefix("data:image/png;base64,").unwrap());
    let picture = image::load_from_memory(&png.unwrap()).unwrap().into_luma8();
    assert_eq!(picture.dimensions(), (240, 80));
    assert!(picture.pixels().filter(|pixel| pixel[0] < 100).count() > 300, "nothing is drawn");

    let guess = |result: u32| fetch_pass(&ann, &json!({"id": challenge["id"], "answer": result.to_string()}));
    assert!(guess(0).await.refused("challenge_failed")["detail"].as_str().unwrap().contains("wrong"));
    for answer in at_once((1..100).map(guess)).await {
        assert!(answer.refused("challenge_failed")["detail"].as_str().unwrap().contains("has been answered"));
    }
    fetch_pass(&ann, &json!({"id": challenge["id"]})).await.invalid("challenge");
    fetch_pass(&ann, &json!({"altcha": "?"})).await.invalid("challenge.altcha");
}

/// One in 80 guesses is right, so 2,000 all fail once in 10^11 runs.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_right_result_of_a_picture_earns_a_pass() {
    let (_stack, node, _) = start().await;
    node.open_sale(5, EASY.parse().unwrap()).await;
    let ann = node.buyer("ann");
    for _ in 0..2000 {
        let answer = fetch_pass(&ann, &json!({"id": fetch(&ann, "image").await["id"], "answer": "42"})).await;
        if answer.status == 200 {
            ann.post(answer.json["buy_path"].as_str().unwrap()).await.created();
            return;
        }
    }
    panic!("no picture came to 42");
}

#[tokio::test]
async fn a_challenge_is_set_only_when_it_can_be_used_and_soon_expires() {
    let (_stack, node, clock) = start().await;
    let operator = node.open_sale(5, json!({"starts_at": FAR_OFF, "rules": {"challenge": {"work": 4}}})).await;
    let (ann, bob) = (node.buyer("ann"), node.buyer("bob"));
    ann.post(&path("challenges")).await.refused("not_started");

    super::set_rules(&operator, json!({"line": {"kind": "raffle"}})).await;
    join(&ann).await.refused("challenge_failed");
    join(&ann).body(json!({"challenge": solve(&ann).await})).await.ok();
    assert_eq!(join(&ann).await.ok()["number"], 1, "a second tab needs no second challenge");
    let stale = solve(&bob).await;
    clock.set("2090-06-18T12:03:00Z");
    let refusal = join(&bob).body(json!({"challenge": stale})).await.refused("challenge_failed");
    assert!(refusal["detail"].as_str().unwrap().contains("expired"));
}

#[cfg(feature = "system-tests")]
#[tokio::test]
async fn altchas_own_python_library_solves_our_challenge() {
    let (_stack, node, _) = start().await;
    node.open_sale(5, EASY.parse().unwrap()).await;
    let ann = node.buyer("ann");
    let mut solver = crate::servers::peer("solve_altcha.py");
    solver.arg(fetch(&ann, "altcha").await["challenge"].to_string());

    let payload = crate::servers::output_of(solver).await.unwrap();

    fetch_pass(&ann, &json!({"altcha": payload.trim()})).await.ok();
}
