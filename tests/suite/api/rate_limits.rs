//! Who is slowed, and who is not. The clock stands still, so a bucket refills only when a case moves it.

use serde_json::json;

use super::start;
use crate::harness::{Call, at_once};

/// How many of the calls were not `rate_limited`.
async fn passed(calls: impl Iterator<Item = Call>) -> usize {
    let answers = at_once(calls).await;
    for answer in answers.iter().filter(|answer| answer.status == 429) {
        assert_eq!((answer.code(), answer.header("retry-after")), ("rate_limited", "1"));
    }
    answers.iter().filter(|answer| answer.status != 429).count()
}

fn times(count: usize, call: &Call) -> impl Iterator<Item = Call> {
    std::iter::repeat_n(call.clone(), count)
}

#[test]
fn buyers_and_strangers_are_limited_by_default() {
    let rates = doorbuster::config::Settings::from_flags([""; 0]).unwrap().guards.rates();
    let shown = [rates.per_buyer, rates.per_address, rates.overall].map(|rate| rate.map(|r| (r.per_second, r.burst)));
    assert_eq!(shown, [Some((20, 100)), Some((20, 100)), None]);
}

#[tokio::test]
async fn of_500_buyers_behind_one_address_only_the_noisy_one_is_slowed() {
    let (_stack, node, clock) = start(&["--buyer-rate=2", "--address-rate=2"]).await;
    let operator = node.open_sale(1000, json!({"per_buyer_limit": null})).await;
    let noisy = node.buyer("noisy");

    assert_eq!(passed(times(50, &noisy.buy())).await, 10);
    assert_eq!(passed(times(50, &node.bearer_of("forged").buy())).await, 10);
    assert_eq!(passed(times(1, &noisy.get("/v1/orders"))).await, 0);

    assert_eq!(passed(node.crowd(500)).await, 500);
    assert_eq!(passed(times(50, &node.view())).await, 50);
    assert_eq!(operator.counts().await, [490, 510, 0]);
    assert_eq!(node.metric(r#"claims_total{outcome="rate_limited"}"#).await, 80.0);
    clock.set("2030-06-18T12:00:01Z");
    assert_eq!(passed(times(50, &noisy.buy())).await, 2);
}

#[tokio::test]
async fn a_forwarding_header_counts_only_from_a_configured_proxy() {
    for (flags, expected) in
        [(&["--address-rate=1"][..], 5), (&["--address-rate=1", "--trusted-proxies=127.0.0.1"], 15)]
    {
        let (_stack, node, _) = start(flags).await;
        // The last two are one IPv6 subscriber.
        let clients = ["192.0.2.1", "192.0.2.1, 192.0.2.2", "2001:db8::1", "2001:db8::2"];
        let guesses = clients.map(|client| node.get("/metrics").bearer("guess").header("x-forwarded-for", client));

        assert_eq!(passed(guesses.iter().flat_map(|guess| times(10, guess))).await, expected);
        node.operator().get("/metrics").await.ok();
    }
}

#[tokio::test]
async fn the_overall_cap_limits_purchases_alone_and_one_flood_cannot_use_it_up() {
    let (_stack, node, _) = start(&["--overall-rate=20", "--buyer-rate=1"]).await;
    node.open_sale(100, json!({})).await;
    let alice = node.buyer("alice");
    let order = alice.buy().await.created();

    assert_eq!(passed(times(50, &node.buyer("noisy").buy())).await, 5);
    assert_eq!(passed(node.crowd(50)).await, 14);

    alice.cancel(&order).await.ok();
}

#[cfg(feature = "system-tests")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_flood_at_one_node_slows_that_buyer_on_another_through_redis() {
    let stack = crate::harness::Stack::postgres_redis().await;
    let start = async || stack.node().flag("--buyer-rate=1").start().await;
    let (first, second) = (start().await, start().await);
    let ask = |node: &crate::harness::Node| node.buyer("noisy").get("/v1/orders");

    // Alone, the second node would never make this buyer wait more than a second.
    crate::harness::eventually("the second node takes on the debt", async || {
        at_once(times(5, &ask(&first)).chain(times(5, &ask(&second)))).await;
        ask(&second).await.header("retry-after").parse::<u32>().is_ok_and(|seconds| seconds > 1)
    })
    .await;

    second.buyer("quiet").get("/v1/orders").await.ok();
}
