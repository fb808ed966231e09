//! Registering and resetting a password, through a real mail server.

use std::sync::Arc;

use serde_json::json;

use super::mail::{mailing, register, until_outbox_is_empty};
use crate::{
    api::clock::ManualClock,
    harness::{PASSWORD, Site, Stack, at_once},
    servers::MailServer,
};

const ANN: &str = "ann@example.com";

crate::on_every_ledger!(an_account_is_registered_verified_and_reset_with_single_use_codes);

async fn ask_for_reset(site: &Site, email: &str) {
    assert_eq!(site.accounts("/forgot-password", json!({"email": email})).await.status, 204);
}

async fn an_account_is_registered_verified_and_reset_with_single_use_codes(stack: &Stack) {
    let smtp = MailServer::start(&[]).await;
    let node = mailing(stack.node(), &smtp).start().await;
    node.open_sale(5, json!({})).await;
    register(&node, ANN, "en").await;
    let unverified = node.sign_in(ANN, PASSWORD).await.refused("unauthorized");
    assert_eq!(unverified, node.sign_in("eve@example.com", PASSWORD).await.json);

    let mail = smtp.mail(ANN, 1).await;
    assert_eq!(
        [mail.from.as_str(), &mail.subject],
        ["The Shop <shop@example.com>", "Verify your address for shop.example"]
    );
    let code = mail.code("verify");
    node.accounts("/reset-password", json!({"code": code, "password": "another password"})).await.invalid("code");
    let verified = at_once([(); 4].map(|()| node.accounts("/verify", json!({"code": code})))).await;
    assert_eq!(verified.iter().filter(|answer| answer.status == 200).count(), 1, "{verified:?}");
    let ann = node.signed_in(ANN).await;
    ann.buy().await.created();

    ask_for_reset(&node, "ANN+other@example.com").await;
    let code = smtp.mail(ANN, 2).await.code("reset");
    let reset = |password| node.accounts("/reset-password", json!({"code": code, "password": password}));
    node.accounts("/verify", json!({"code": code})).await.invalid("code");
    reset("short").await.invalid("password");
    let renewed = node.holder_of(&reset("another password").await.ok());
    reset("a third password").await.invalid("code");
    ann.me().await.refused("unauthorized");
    renewed.me().await.ok();
    node.sign_in(ANN, "another password").await.ok();
}

#[tokio::test]
async fn a_strangers_registration_neither_shows_nor_takes_an_account() {
    let (stack, smtp) = (Stack::embedded().await, MailServer::start(&[]).await);
    let node = mailing(stack.node(), &smtp).start().await;
    let stranger = node.accounts("", json!({"email": ANN, "password": "the stranger's own"}));
    assert_eq!(stranger.clone().await.status, 204);
    let strangers_code = smtp.mail(ANN, 1).await.code("verify");
    register(&node, ANN, "zh-CN").await;
    let own = smtp.mail(ANN, 2).await;
    assert_eq!(own.subject, "请验证您在 shop.example 的邮箱");

    node.accounts("/verify", json!({"code": own.code("verify")})).await.ok();
    node.accounts("/verify", json!({"code": strangers_code})).await.invalid("code");
    assert_eq!(stranger.await.status, 204);

    assert_eq!(smtp.mail(ANN, 3).await.subject, "您在 shop.example 已有账号");
    node.sign_in(ANN, "the stranger's own").await.refused("unauthorized");
    node.signed_in(ANN).await.me().await.ok();
}

#[tokio::test]
async fn a_mailbox_gets_five_mails_an_hour_and_codes_expire() {
    let (stack, smtp) = (Stack::embedded().await, MailServer::start(&[]).await);
    let clock = Arc::new(ManualClock::at("2030-06-01T12:00:00Z"));
    let node = mailing(stack.node().clock(clock.clone()), &smtp).start().await;
    node.operator().create_account(ANN).await;
    register(&node, "bob@example.com", "en").await;

    let spellings = (0..12).map(|tag| format!("ann+{tag}@example.com")).chain(["eve@example.com".to_owned()]);
    let answers = at_once(spellings.map(|email| node.accounts("/forgot-password", json!({"email": email})))).await;

    assert!(answers.iter().all(|answer| answer.status == 204), "{answers:?}");
    until_outbox_is_empty(&node).await;
    assert_eq!([ANN, "eve@example.com"].map(|address| smtp.inbox(address).len()), [5, 0]);
    clock.set("2030-06-01T13:00:00Z");
    let code = smtp.mail(ANN, 5).await.code("reset");
    node.accounts("/reset-password", json!({"code": code, "password": PASSWORD})).await.invalid("code");
    ask_for_reset(&node, ANN).await;
    smtp.mail(ANN, 6).await;
    clock.set("2030-06-02T12:00:00Z");
    let code = smtp.mail("bob@example.com", 1).await.code("verify");
    node.accounts("/verify", json!({"code": code})).await.invalid("code");
}
