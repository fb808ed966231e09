//! Nothing secret reaches a log, whatever passes or fails.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use super::mail::{FLAGS, register, until_counted};
use crate::{
    binary::process::{DATA_DIR, Folder, KNOWN_SECRETS, SERVE, Server},
    harness::{ADMIN_KEY, PASSWORD, TOKEN_SECRET},
    servers::{Database, MailServer, RabbitMq, Redis, SqlKind},
};

const ANN: &str = "ann@example.com";
const SMTP_PASSWORD: &str = "the-mail-servers-password";
const NEW_PASSWORD: &str = "the password after the reset";
const WRONG: &str = "a-near-miss-is-a-secret-too";

/// Uses every kind of credential, rightly and wrongly. Gives the secrets that were in play, and all that was logged.
async fn exercise(folder: &Folder, flags: &[String]) -> (Vec<String>, String) {
    let smtp = MailServer::new(&["--password", SMTP_PASSWORD]);
    let mut command = folder.command(&SERVE);
    command.arg("--log-level=trace").args(FLAGS).args(flags).envs(KNOWN_SECRETS);
    command.env("DOORBUSTER_SMTP", format!("smtp://shop:{SMTP_PASSWORD}@127.0.0.1:{}", smtp.port()));
    let server = Server::start(&mut command).await;
    let operator = server.open_sale(5, json!({})).await;

    register(&server, ANN, "en").await;
    until_counted(&server, "put_off").await;
    smtp.run().await;
    register(&server, "nobody@example.com", "en").await;
    until_counted(&server, "refused").await;
    let verification = smtp.mail(ANN, 1).await.code("verify");
    server.accounts("/verify", json!({"code": WRONG})).await.invalid("code");
    server.accounts("/verify", json!({"code": verification})).await.ok();

    server.sign_in(ANN, WRONG).await.refused("unauthorized");
    server.sign_in(PASSWORD, ANN).await.invalid("email");
    let (ann, shops_buyer) = (server.signed_in(ANN).await, server.buyer("bob"));
    let order = ann.buy().await.created();
    shops_buyer.buy().await.created();
    server.bearer_of(&format!("{}x", shops_buyer.token)).buy().await.refused("unauthorized");
    server.accounts("/forgot-password", json!({"email": ANN})).await;
    let reset = smtp.mail(ANN, 2).await.code("reset");
    let renewed = server.accounts("/reset-password", json!({"code": reset, "password": NEW_PASSWORD})).await.ok();
    ann.buy().await.refused("unauthorized");

    let key = operator.issue_key("till", "payments").await;
    operator.pay(&order, "paid").await.ok();
    smtp.mail(ANN, 3).await;
    operator.create_account("bob@example.com").await;
    let create = server.call(Method::POST, "/v1/admin/accounts").body(json!({"email": ANN, "password": WRONG}));
    create.clone().bearer(&key).await.refused("forbidden");
    operator.post("/v1/admin/keys/till/revoke").await.ok();
    create.clone().bearer(&key).await.refused("unauthorized");
    create.bearer(WRONG).await.refused("unauthorized");

    let operators_log = operator.get("/v1/admin/log").await.text;
    let renewed = server.holder_of(&renewed).token;
    let finished = server.stop(Signal::TERM).await;
    assert!(finished.stderr.contains("cannot send mail") && operators_log.contains(ANN), "{finished:?}");
    let fixed = [ADMIN_KEY, TOKEN_SECRET, SMTP_PASSWORD, PASSWORD, NEW_PASSWORD, WRONG].map(str::to_owned);
    let as_smtp_sends_it = STANDARD_NO_PAD.encode(format!("\0shop\0{SMTP_PASSWORD}"));
    let made = [verification, reset, ann.token, renewed, shops_buyer.token, key, as_smtp_sends_it];
    (fixed.into_iter().chain(made).collect(), finished.stderr + &finished.stdout + &operators_log)
}

#[track_caller]
fn assert_absent(secrets: &[String], text: &str) {
    for secret in secrets {
        let as_bytes = format!("{:?}", secret.as_bytes());
        assert!(!text.contains(secret) && !text.contains(as_bytes.trim_matches(['[', ']'])), "{secret} is shown");
    }
}

#[tokio::test]
async fn no_secret_is_in_a_log_at_the_finest_level_nor_in_the_embedded_ledger() {
    let folder = Folder::new();

    let (secrets, logs) = exercise(&folder, &[]).await;

    assert_absent(&secrets, &logs);
    let files = fs::read_dir(folder.join(DATA_DIR)).unwrap().flat_map(|file| fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>()).into_owned();
    assert!(stored.contains("$argon2id$") && !logs.contains("$argon2id$"));
    assert_absent(&secrets, &stored);
}

#[tokio::test]
async fn no_secret_is_in_a_log_at_the_finest_level_with_postgres_redis_and_rabbitmq() {
    let (database, redis_password) = (Database::fresh(SqlKind::Postgres).await, "the-password-of-redis");
    let redis = Redis::start_with(&[&format!("requirepass {redis_password}")]).await;
    let flags = [
        format!("--ledger={}", database.url()),
        format!("--redis=redis://:{redis_password}@127.0.0.1:{}", redis.port()),
        format!("--amqp={}", RabbitMq::shared().await.url()),
    ];

    let (mut secrets, logs) = exercise(&Folder::new(), &flags).await;

    // RabbitMQ's user and its password are both `guest`.
    secrets.extend([redis_password, "guest", "$argon2id$"].map(str::to_owned));
    assert_absent(&secrets, &logs);
}
