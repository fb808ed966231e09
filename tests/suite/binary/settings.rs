//! Where settings come from, and what stops a server from starting.

use std::fs;

use doorbuster::config::Settings;
use rustix::process::Signal;

use super::process::{Folder, Process, SERVE, Server};

#[test]
fn a_server_listens_on_loopback_by_default() {
    assert_eq!(Settings::from_flags([""; 0]).unwrap().listen.to_string(), "127.0.0.1:8080");
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let (flag, variable) = ("--data-dir=from-flag", ("DOORBUSTER_DATA_DIR", "from-environment"));

    for (flag, variable, winner) in [
        (Some(flag), Some(variable), "from-flag"),
        (Some(flag), None, "from-flag"),
        (None, Some(variable), "from-environment"),
        (None, None, "from-file"),
    ] {
        let folder = Folder::new();
        folder.write("settings.toml", "data_dir = \"from-file\"\nlisten = \"127.0.0.1:0\"\nqueue_size = 100\n");
        let _server =
            Server::start(folder.command(&["serve", "--config=settings.toml"]).args(flag).envs(variable)).await;

        let entries = fs::read_dir(folder.join(".")).unwrap().map(Result::unwrap);
        let made: Vec<_> = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name()).collect();
        assert_eq!(made, [winner]);
    }
}

#[tokio::test]
async fn other_commands_read_the_servers_settings_file() {
    let folder = Folder::new();
    folder.write("settings.toml", "data_dir = \"elsewhere\"\nlisten = \"127.0.0.1:0\"\n");
    let server = Server::start(folder.command(&["serve"]).env("DOORBUSTER_CONFIG", "settings.toml")).await;

    let token = folder.run(&["token", "alice", "--config=settings.toml"]).await.succeeded();

    server.bearer_of(token.trim()).get("/v1/orders").await.ok();
    folder.run(&["--config=settings.toml", "audit"]).await.succeeded();
    folder.run(&["sale", "list", "--config=settings.toml", "--url", &server.url()]).await.succeeded();
}

#[tokio::test]
async fn an_unknown_key_or_a_bad_value_in_the_file_is_refused_by_name() {
    let folder = Folder::new();

    for (text, key) in [
        ("queue_sise = 5", "queue_sise"),
        ("[server]\nqueue_size = 5", "server"),
        ("queue_size = 0", "queue_size"),
        ("queue_size = 1.5", "queue_size"),
        ("log_level = \"loud\"", "log_level"),
    ] {
        folder.write("settings.toml", text);
        let finished = Process::spawn(folder.command(&SERVE).arg("--config=settings.toml")).finish().await;
        finished.failed_saying(&format!("settings.toml: `{key}`"));
    }
    assert!(!folder.ledger_path().exists());
}

#[tokio::test]
async fn a_missing_file_an_unknown_flag_and_a_bad_variable_are_refused_by_name() {
    let folder = Folder::new();

    for (flag, name) in [("--config=missing.toml", "missing.toml"), ("--queue-sise=5", "--queue-sise")] {
        Process::spawn(folder.command(&SERVE).arg(flag)).finish().await.failed_saying(name);
    }
    Process::spawn(folder.command(&SERVE).env("DOORBUSTER_QUEUE_SIZE", "many"))
        .finish()
        .await
        .failed_saying("queue-size");
}

#[tokio::test]
async fn a_second_server_on_the_same_folder_is_refused_and_the_first_goes_on() {
    let folder = Folder::new();
    let first = folder.serve().await;

    folder.run(&SERVE).await.failed_saying("another Doorbuster is using the data folder");

    first.open_sale(1, serde_json::json!({})).await;
    first.buyer("alice").buy().await.created();
}

#[tokio::test]
async fn an_address_in_use_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();

    Folder::new().run(&["serve", "--listen", &address]).await.failed_saying(&format!("cannot listen on {address}"));
}

#[tokio::test]
async fn a_misspelt_variable_stops_the_server_and_a_strangers_does_not() {
    let folder = Folder::new();
    for (variable, meant) in [("DOORBUSTER_LEDGER_URL", "LEDGER"), ("DOORBUSTER_TOKEN_SECERT", "TOKEN_SECRET")] {
        let finished = Process::spawn(folder.command(&SERVE).env(variable, "x")).finish().await;
        finished.failed_saying(&format!("{variable} is not a setting; did you mean DOORBUSTER_{meant}?"));
    }

    let strangers = [("DOORBUSTER_REDIS_SERVICE_HOST", "x"), ("DOORBUSTER_PORT", "x"), ("DOORBUSTER_IMAGE", "x")];
    let log = Server::start(folder.command(&SERVE).envs(strangers)).await.process.log();
    assert!(log.contains("DOORBUSTER_IMAGE") && !log.contains("DOORBUSTER_PORT"), "{log}");
}

#[tokio::test]
async fn the_file_names_the_server_and_a_folder_given_by_flag_beats_its_ledger() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;
    let url = server.url().replace("//", "//bob:hunter2@");
    folder.write("settings.toml", &format!("url = {url:?}\nledger = \"unusable\"\n"));

    folder.run(&["sale", "list", "--config=settings.toml"]).await.succeeded();
    folder.run(&["audit", "--config=settings.toml"]).await.failed_saying("--ledger");
    folder.run(&["audit", "--config=settings.toml", "--data-dir=doorbuster-data"]).await.succeeded();

    server.stop(Signal::TERM).await.succeeded();
    let unanswered = folder.run(&["sale", "list", "--config=settings.toml"]).await;
    unanswered.failed_saying("no answer from");
    assert!(!unanswered.stderr.contains("hunter2"), "{unanswered:?}");
}
