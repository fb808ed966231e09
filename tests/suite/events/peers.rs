//! Other people's code on the receiving end: the official verifier, and a JDK that runs the example shop.

use serde_json::{Value, json};

use super::receiver::{Hook, Receiver, Seen, TAKE};
use crate::{
    harness::{ADMIN_KEY, Stack, TOKEN_SECRET},
    servers::{output_of, peer, program},
};

async fn verify(webhook: &Value, seen: &Seen) -> Result<String, String> {
    let mut verifier = peer("verify_webhook.py");
    verifier.args([webhook["secret"].as_str().unwrap(), &json!(seen.headers).to_string(), &seen.body]);
    output_of(verifier).await.map(|printed| printed.trim().to_owned())
}

async fn assert_refused(webhook: &Value, seen: &Seen) {
    assert!(verify(webhook, seen).await.unwrap_err().contains("No matching signature"));
}

#[tokio::test]
async fn the_official_package_verifies_deliveries_before_during_and_after_a_rotation() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    node.open_sale(5, json!({})).await;
    let receiver = Receiver::start(|_| TAKE).await;
    let hook = Hook::to(&node, &receiver).await;
    let test_event = async || {
        assert_eq!(hook.ask("test", json!({})).await.ok()["delivered"], true);
        receiver.seen().into_iter().rfind(|seen| seen.body.contains("webhook.test")).unwrap()
    };

    node.buyer("李雷 \"Lei\"").buy().await.created();
    let held = receiver.until_seen(1).await.remove(0);
    assert_eq!(verify(&hook.created, &held).await.unwrap(), "order.held");
    assert_refused(&hook.created, &Seen { body: held.body.replace("held", "paid"), ..held }).await;

    let second = hook.ask("rotate-secret", json!({})).await.ok();
    let in_overlap = test_event().await;
    for webhook in [&hook.created, &second] {
        assert_eq!(verify(webhook, &in_overlap).await.unwrap(), "webhook.test");
    }

    let third = hook.ask("rotate-secret", json!({"overlap_seconds": 0})).await.ok();
    let with_no_overlap = test_event().await;
    verify(&third, &with_no_overlap).await.unwrap();
    assert_refused(&second, &with_no_overlap).await;
}

/// With RabbitMQ, the purchase is answered with a ticket.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_example_shop_buys_pays_and_hears_of_it_with_and_without_rabbitmq() {
    for (stack, is_queued) in [(Stack::embedded().await, false), (Stack::embedded().await.and_rabbitmq().await, true)] {
        let node = stack.start().await;
        let mut java = std::process::Command::new(program("java", "default-jdk-headless"));
        java.args([concat!(env!("CARGO_MANIFEST_DIR"), "/examples/Shop.java"), &node.url()]);
        java.envs([("DOORBUSTER_ADMIN_KEY", ADMIN_KEY), ("DOORBUSTER_TOKEN_SECRET", TOKEN_SECRET)]);

        let printed = output_of(java).await.unwrap();

        let order = &node.buyer("alice").get("/v1/orders").await.ok()["data"][0];
        assert_eq!(order["status"], "paid");
        assert!(printed.contains(&format!("shipping order {}", order["id"].as_str().unwrap())), "{printed}");
        assert_eq!(printed.contains("queued"), is_queued, "{printed}");
        assert_eq!(node.operator().get("/v1/admin/webhooks").await.ok()["data"], json!([]));
    }
}
