//! Signing in and out of accounts that an operator has made.

use std::sync::Arc;

use doorbuster_core::{AccountId, Moment};
use doorbuster_ledger::SIGN_IN_LIFE;
use serde_json::json;

use crate::{
    api::clock::ManualClock,
    harness::{PASSWORD, Stack},
};

const ANN: &str = "Ann@example.com";

crate::on_every_ledger!(
    sign_outs_and_new_passwords_end_sign_ins_for_good,
    an_operator_finds_and_disables_an_account,
    an_accounts_sign_outs_take_bounded_room_and_go_when_they_lapse
);

async fn sign_outs_and_new_passwords_end_sign_ins_for_good(stack: &Stack) {
    let node = stack.start().await;
    let account = node.open_sale(5, json!({})).await.create_account(ANN).await;
    let (phone, laptop) = (node.signed_in(ANN).await, node.signed_in("ann@EXAMPLE.com").await);
    assert_eq!(phone.me().await.ok(), account);
    assert_eq!(phone.buy().await.created()["buyer"], account["id"]);

    assert_eq!(phone.post("/v1/account/sign-out").await.status, 204);
    phone.buy().await.refused("unauthorized");
    laptop.buy().await.refused("limit_reached");

    let change = |current| json!({"current_password": current, "new_password": "新的密码新的密码"});
    laptop.post("/v1/account/password").body(change("wrong")).await.invalid("current_password");
    let renewed = laptop.post("/v1/account/password").body(change(PASSWORD)).await.ok();
    laptop.me().await.refused("unauthorized");

    let node = stack.restart(node).await;
    for ended in [phone, laptop] {
        node.bearer_of(&ended.token).me().await.refused("unauthorized");
    }
    node.sign_in(ANN, PASSWORD).await.refused("unauthorized");
    let (renewed, fresh) =
        (node.holder_of(&renewed), node.holder_of(&node.sign_in(ANN, "新的密码新的密码").await.ok()));
    renewed.me().await.ok();
    assert_eq!(fresh.post("/v1/account/sign-out-everywhere").await.status, 204);
    renewed.me().await.refused("unauthorized");
}

async fn an_operator_finds_and_disables_an_account(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.operator();
    let (bob, ann) = (operator.create_account("bob@example.com").await, operator.create_account(ANN).await);
    let (signed_in, path) = (node.signed_in(ANN).await, format!("/v1/admin/accounts/{}", ann["id"].as_str().unwrap()));
    assert_eq!(operator.get("/v1/admin/accounts/ann@example.com").await.ok(), ann);
    let first = operator.get("/v1/admin/accounts?limit=1").await.ok();
    let rest = operator.get(&format!("/v1/admin/accounts?cursor={}", first["next_cursor"].as_str().unwrap())).await;
    assert!(!rest.text.contains("argon2"), "{}", rest.text);
    assert_eq!([&first["data"], &rest.json["data"]], [&json!([ann]), &json!([bob])]);

    assert!(operator.post(&format!("{path}/disable")).await.ok()["disabled_at"].is_string());
    signed_in.me().await.refused("unauthorized");
    node.sign_in(ANN, PASSWORD).await.refused("forbidden");

    assert_eq!(operator.post(&format!("{path}/enable")).await.ok(), ann);
    signed_in.me().await.refused("unauthorized");
    let signed_in = node.signed_in(ANN).await;
    operator.post(&format!("{path}/password")).body(json!({"password": "set by the seller"})).await.ok();
    signed_in.me().await.refused("unauthorized");
    node.sign_in(ANN, "set by the seller").await.ok();
}

async fn an_accounts_sign_outs_take_bounded_room_and_go_when_they_lapse(stack: &Stack) {
    let node = stack.start().await;
    let (ledger, account) = (node.ledger(), AccountId(-1));
    let subjects = async || -> Vec<_> {
        ledger.sign_outs_after(0, 100).await.unwrap().iter().map(|sign_out| sign_out.subject).collect()
    };

    for sign_in in 1..=36 {
        ledger.sign_out(account, Some(sign_in), Moment::EPOCH).await.unwrap();
    }
    assert_eq!(subjects().await, (1..=32).chain([account.0]).collect::<Vec<_>>());

    for sign_in in [101, 102, 103] {
        ledger.sign_out(account, Some(sign_in), Moment::EPOCH + 2 * SIGN_IN_LIFE).await.unwrap();
    }
    assert_eq!(subjects().await, [101, 102, 103]);
}

#[cfg(feature = "system-tests")]
#[tokio::test]
async fn a_sign_in_outlives_its_node_and_a_sign_out_reaches_every_other() {
    let stack = Stack::postgres().await;
    let (first, second, third) = (stack.start().await, stack.start().await, stack.start().await);
    first.operator().create_account(ANN).await;
    let token = first.signed_in(ANN).await.token;
    first.stop().await;

    third.bearer_of(&token).me().await.ok();
    assert_eq!(second.bearer_of(&token).post("/v1/account/sign-out").await.status, 204);

    crate::harness::eventually("the third node refuses it", async || third.bearer_of(&token).me().await.status == 401)
        .await;
}

#[tokio::test]
async fn a_token_is_checked_with_no_answer_from_the_ledger_and_lasts_two_weeks() {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at("2030-06-01T12:00:00Z")));
    let node = stack.node().clock(clock.clone()).start().await;
    node.open_sale(0, json!({})).await.create_account(ANN).await;
    let sign_in = node.sign_in(ANN, PASSWORD).await.ok();
    let ann = node.holder_of(&sign_in);
    assert_eq!(sign_in["expires_at"], "2030-06-15T12:00:00.000Z");

    let _stall = clock.stall_ledger().await;
    clock.set("2030-06-15T11:59:59Z");
    ann.buy().await.refused("sold_out");
    clock.set("2030-06-15T12:00:00Z");
    ann.buy().await.refused("unauthorized");
}

#[tokio::test]
async fn a_shops_token_cannot_pose_as_an_account() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let account = node.open_sale(5, json!({})).await.create_account(ANN).await;
    let token = node.signed_in(ANN).await.token;

    node.buyer(account["id"].as_str().unwrap()).buy().await.refused("unauthorized");
    for altered in [&token[4..], &token[..token.len() - 4], &token.replacen('e', "f", 1)] {
        node.bearer_of(altered).buy().await.refused("unauthorized");
    }
}

#[tokio::test]
async fn wrong_guesses_get_the_same_answers_with_and_without_an_account() {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at("2030-06-01T12:00:00Z")));
    let node = stack.node().clock(clock.clone()).flag("--sign-in-rate=11").start().await;
    node.operator().create_account(ANN).await;

    for guess in 0..12 {
        let (known, unknown) = (node.sign_in(ANN, "wrong").await, node.sign_in("eve@example.com", "wrong").await);
        assert_eq!((known.status, &known.text), (if guess < 10 { 401 } else { 429 }, &unknown.text));
    }
    assert_eq!(node.sign_in(ANN, PASSWORD).await.header("retry-after"), "60");
    for (name, status) in [("a", 401), ("b", 401), ("c", 429)] {
        assert_eq!(node.sign_in(&format!("{name}@example.com"), "wrong").await.status, status);
    }

    clock.set("2030-06-01T12:01:00Z");
    node.sign_in(ANN, PASSWORD).await.ok();
}

#[tokio::test]
async fn bad_addresses_and_passwords_are_refused_by_field_and_a_mailbox_has_one_account() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let create = |email: &str, password: &str| {
        node.operator().post("/v1/admin/accounts").body(json!({"email": email, "password": password}))
    };

    let long = format!("{}@example.com", "a".repeat(65));
    for email in
        ["", "ann", "ann@host", "a..b@example.com", "a@example.com\r\nBcc: b@example.com", "安@example.com", &long]
    {
        create(email, PASSWORD).await.invalid("email");
    }
    for password in ["1234567", &"a".repeat(257)] {
        create(ANN, password).await.invalid("password");
    }
    create("ann.lee@gmail.com", PASSWORD).await.created();
    create("AnnLee+2@googlemail.com", PASSWORD).await.refused("already_exists");
}

#[tokio::test]
async fn registration_and_resets_are_off_by_default() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;

    node.accounts("", json!({"email": ANN, "password": PASSWORD})).await.refused("forbidden");
    node.accounts("/forgot-password", json!({"email": ANN})).await.refused("forbidden");
}
