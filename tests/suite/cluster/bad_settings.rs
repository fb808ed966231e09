//! A server that cannot be used stops start-up, with a message that names the setting and hides the password.

use futures_util::future::join_all;
use tokio::net::TcpListener;

use super::deployment::{Deployment, attempt};
use crate::{
    binary::process::{Finished, Folder, Process},
    servers::{Database, Port, RabbitMq, Redis, SqlKind},
};

const PASSWORD: &str = "hunter2";
/// Each setting, with each scheme that it takes.
const SCHEMES: [(&str, &str); 4] = [("ledger", "postgres"), ("ledger", "mysql"), ("redis", "redis"), ("amqp", "amqp")];

on_both_databases!(a_database_that_does_not_exist_is_named, an_unknown_user_is_refused);

#[track_caller]
fn assert_refused(finished: &Finished, setting: &str, reason: &str) {
    finished.failed_saying(&format!("--{setting} (DOORBUSTER_{})", setting.to_uppercase()));
    finished.failed_saying(reason);
    assert!(!finished.stderr.contains(PASSWORD) && !finished.stdout.contains(PASSWORD), "{finished:?}");
}

/// Gives the URL as a flag, in the environment and in the file.
async fn assert_refused_every_way(setting: &str, url: &str, reason: &str) {
    let deployments = [(); 3].map(|()| Deployment::new());
    let [mut flag, mut variable, mut file] = deployments.each_ref().map(Deployment::serve);
    flag.arg(format!("--{setting}={url}"));
    variable.env(format!("DOORBUSTER_{}", setting.to_uppercase()), url);
    file.args(["--config", "settings.toml"]);
    deployments[2].folder.write("settings.toml", &format!("{setting} = '{url}'"));

    let finished: [Finished; 3] = tokio::join!(attempt(&mut flag), attempt(&mut variable), attempt(&mut file)).into();
    for finished in &finished {
        assert_refused(finished, setting, reason);
    }
}

#[tokio::test]
async fn text_that_is_not_a_servers_url_is_refused() {
    let port = Port::reserve();
    for (setting, scheme) in SCHEMES {
        for url in [
            format!("shop:{PASSWORD}@127.0.0.1:{port}/0"),
            format!("{scheme}://shop:{PASSWORD}@127.0.0.1:port/0"),
            format!("{scheme}://shop:{PASSWORD}/more@127.0.0.1:{port}/0"),
            format!("{scheme}://shop:{PASSWORD}#more@127.0.0.1:{port}/0"),
            // Each of these passwords begins like a port, so that the user's name reads as a host.
            format!("{scheme}://localhost:{port}/{PASSWORD}@127.0.0.1:{port}/0"),
            format!("{scheme}://localhost:{port}?{PASSWORD}@127.0.0.1:{port}/0"),
            format!("{scheme}://localhost:{port}?{PASSWORD}=more@127.0.0.1:{port}/0"),
            format!("host=127.0.0.1 port={port} password={PASSWORD}"),
        ] {
            assert_refused_every_way(setting, &url, "write scheme://user:password@host:port").await;
        }
    }
}

#[tokio::test]
async fn a_url_for_another_kind_of_server_is_refused() {
    let port = Port::reserve();
    for (setting, scheme) in SCHEMES {
        let url = format!("mongodb://shop:{PASSWORD}@127.0.0.1:{port}/0");
        assert_refused_every_way(setting, &url, &format!(" {scheme}://")).await;
    }
}

#[tokio::test]
async fn an_unknown_parameter_is_named_and_not_ignored() {
    let port = Port::reserve();
    for (setting, scheme) in SCHEMES {
        let url = format!("{scheme}://shop:{PASSWORD}@127.0.0.1:{port}/0?passwd={PASSWORD}");
        assert_refused_every_way(setting, &url, "`passwd` is not among the URL's parameters").await;
    }
}

#[tokio::test]
async fn a_parameter_with_a_wrong_value_is_refused() {
    let port = Port::reserve();
    for (setting, scheme, parameter, reason) in [
        ("ledger", "postgres", "sslmode=always", "always"),
        ("ledger", "mysql", "ssl-mode=always", "always"),
        ("amqp", "amqp", "heartbeat=often", "not a valid AMQP URL"),
    ] {
        let url = format!("{scheme}://shop:{PASSWORD}@127.0.0.1:{port}/0?{parameter}");
        assert_refused_every_way(setting, &url, reason).await;
    }
}

#[tokio::test]
async fn a_closed_port_is_refused_with_its_address() {
    let port = Port::reserve();
    for (setting, scheme) in SCHEMES {
        let url = format!("{scheme}://shop:{PASSWORD}@127.0.0.1:{port}/0");
        assert_refused_every_way(setting, &url, &format!("at 127.0.0.1:{port}: ")).await;
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let cases = SCHEMES.map(async |(setting, scheme)| {
        assert_refused_every_way(setting, &format!("{scheme}://shop:{PASSWORD}@{address}/0"), "no answer within").await;
    });
    join_all(cases).await;
}

async fn a_database_that_does_not_exist_is_named(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    assert_refused_every_way("ledger", &database.server.url_of("missing"), "missing").await;
}

async fn an_unknown_user_is_refused(kind: SqlKind) {
    let database = Database::fresh(kind).await;
    let url = database.url().replace("//", "//not-").replace('@', &format!(":{PASSWORD}@"));
    assert_refused_every_way("ledger", &url, "not-").await;
}

#[tokio::test]
async fn an_unknown_redis_user_is_refused() {
    let url = Redis::shared().await.url().replace("//", &format!("//stranger:{PASSWORD}@"));
    assert_refused_every_way("redis", &url, "WRONGPASS").await;
}

#[tokio::test]
async fn an_unknown_rabbitmq_user_or_virtual_host_is_refused() {
    let url = RabbitMq::shared().await.url();
    assert_refused_every_way("amqp", &url.replace("guest:guest", &format!("stranger:{PASSWORD}")), "ACCESS").await;
    assert_refused_every_way("amqp", &url.replace("%2f", "missing"), "missing").await;
}

#[tokio::test]
async fn a_broken_line_of_the_file_is_not_quoted() {
    let deployment = Deployment::new().with("config", "settings.toml");
    deployment.folder.write("settings.toml", &format!("ledger = postgres://shop:{PASSWORD}@"));

    let finished = attempt(&mut deployment.serve()).await;

    finished.failed_saying("settings.toml, line 1");
    assert!(!finished.stderr.contains(PASSWORD), "{finished:?}");
}

#[tokio::test]
async fn audit_and_help_hide_the_password_too() {
    let (folder, port) = (Folder::new(), Port::reserve());
    let url = format!("postgres://shop:{PASSWORD}@127.0.0.1:{port}/shop");
    folder.write("settings.toml", &format!("ledger = '{url}'"));

    assert_refused(&folder.run(&["audit", "--ledger", &url]).await, "ledger", "refused");
    let mut help = folder.command(&["serve", "--config", "settings.toml", "--help"]);
    let help = Process::spawn(help.env("DOORBUSTER_LEDGER", &url)).finish().await.succeeded();
    assert!(help.contains("--ledger") && !help.contains(PASSWORD), "{help}");
}
