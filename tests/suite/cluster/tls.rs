//! Each server can be reached over TLS, and only if its certificate is trusted and names it.

use super::deployment::{Deployment, assert_sells, attempt};
use crate::{
    binary::process::Server,
    harness::eventually,
    servers::{Certificates, Database, Port, RabbitMq, Redis, SqlKind, SqlServer},
};

impl Certificates {
    /// `url` names 127.0.0.1. The authority's file goes where it has `AUTHORITY`, or else in `SSL_CERT_FILE`.
    async fn assert_verified(&self, setting: &str, url: &str) {
        let trusting = |authority: &str, host| {
            let deployment =
                Deployment::new().with(setting, &url.replace("127.0.0.1", host).replace("AUTHORITY", authority));
            let mut command = deployment.serve();
            if !url.contains("AUTHORITY") {
                command.env("SSL_CERT_FILE", authority);
            }
            (command, deployment)
        };
        for (authority, host, complaint) in
            [(&self.stranger, "localhost", "UnknownIssuer"), (&self.authority, "127.0.0.1", "not valid for name")]
        {
            let (mut command, _deployment) = trusting(authority, host);
            let finished = attempt(&mut command).await;
            finished.failed_saying(&format!("--{setting} "));
            finished.failed_saying(complaint);
        }
        let (mut command, _deployment) = trusting(&self.authority, "localhost");
        assert_sells(&*Server::start(&mut command).await).await;
    }
}

#[tokio::test]
async fn postgres_is_reached_only_with_a_trusted_certificate() {
    let files = Certificates::new().await;
    let rules = files.folder.write("pg_hba.conf", "local all all trust\nhostssl all all 127.0.0.1/32 trust\n");
    let settings: [&str; _] = [
        "ssl=on",
        &format!("ssl_cert_file={}", files.certificate),
        &format!("ssl_key_file={}", files.key),
        &format!("hba_file={rules}"),
    ];
    let database = SqlServer::start_with(SqlKind::Postgres, &settings).await.database().await;

    files.assert_verified("ledger", &(database.url() + "?sslmode=verify-full&sslrootcert=AUTHORITY")).await;
}

#[tokio::test]
async fn mysql_is_reached_only_with_a_trusted_certificate() {
    let files = Certificates::new().await;
    let settings: [&str; _] =
        ["require-secure-transport=ON", &format!("ssl-cert={}", files.certificate), &format!("ssl-key={}", files.key)];
    let database = SqlServer::start_with(SqlKind::MySql, &settings).await.database().await;

    files.assert_verified("ledger", &(database.url() + "?ssl-mode=verify_identity&ssl-ca=AUTHORITY")).await;
}

#[tokio::test]
async fn redis_is_reached_only_with_a_trusted_certificate() {
    let (files, port) = (Certificates::new().await, Port::reserve());
    let _redis = Redis::start_with(&[
        &format!("tls-port {port}"),
        &format!("tls-cert-file {}", files.certificate),
        &format!("tls-key-file {}", files.key),
        "tls-auth-clients no",
    ])
    .await;
    eventually("the TLS port is open", async || port.is_open()).await;

    files.assert_verified("redis", &format!("rediss://127.0.0.1:{port}")).await;
}

#[tokio::test]
async fn rabbitmq_is_reached_only_with_a_trusted_certificate() {
    let (files, port) = (Certificates::new().await, Port::reserve());
    let _broker = RabbitMq::start_with(&[
        &format!("listeners.ssl.1 = 127.0.0.1:{port}"),
        &format!("ssl_options.cacertfile = {}", files.authority),
        &format!("ssl_options.certfile = {}", files.certificate),
        &format!("ssl_options.keyfile = {}", files.key),
        "ssl_options.verify = verify_none",
        "ssl_options.fail_if_no_peer_cert = false",
    ])
    .await;
    eventually("the TLS port is open", async || port.is_open()).await;

    files.assert_verified("amqp", &format!("amqps://guest:guest@127.0.0.1:{port}/%2f")).await;
}

#[tokio::test]
async fn a_server_without_tls_is_refused_when_the_url_demands_it() {
    let database = Database::fresh(SqlKind::Postgres).await;
    let redis = Redis::shared().await.url().replace("redis:", "rediss:");

    for (setting, url) in [("ledger", database.url() + "?sslmode=require"), ("redis", redis)] {
        attempt(&mut Deployment::new().with(setting, &url).serve()).await.failed_saying(&format!("--{setting} "));
    }
    assert_eq!(database.tables().await, "");
}
