//! Secrets are generated, private, lasting and never shown.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::process::{DATA_DIR, Folder, Process, SERVE, Server};
use crate::harness::{ADMIN_KEY, TOKEN_SECRET, sign, terms};

/// The admin key and the token secret.
fn stored(folder: &Folder) -> [String; 2] {
    let read = |name| fs::read_to_string(folder.join(DATA_DIR).join(name)).unwrap().trim().to_owned();
    ["admin_key", "token_secret"].map(read)
}

#[tokio::test]
async fn the_data_folder_and_all_in_it_are_private() {
    let folder = Folder::new();
    let _server = folder.serve_with_own_secrets().await;

    let mode = |metadata: fs::Metadata| metadata.permissions().mode() & 0o777;
    assert_eq!(mode(fs::metadata(folder.join(DATA_DIR)).unwrap()), 0o700);
    let files: Vec<_> = fs::read_dir(folder.join(DATA_DIR)).unwrap().map(Result::unwrap).collect();
    assert!(["admin_key", "token_secret"].iter().all(|name| files.iter().any(|file| file.file_name() == *name)));
    for file in files {
        assert_eq!(mode(file.metadata().unwrap()), 0o600, "{file:?}");
    }
}

#[tokio::test]
async fn generated_secrets_last_across_restarts_and_differ_between_folders() {
    let (folder, other_folder) = (Folder::new(), Folder::new());
    folder.serve_with_own_secrets().await.stop(Signal::KILL).await;
    let secrets = stored(&folder);

    let (server, other) = (folder.serve_with_own_secrets().await, other_folder.serve_with_own_secrets().await);

    assert_eq!(stored(&folder), secrets);
    assert!(secrets[0] != secrets[1] && stored(&other_folder).iter().all(|secret| !secrets.contains(secret)));
    assert!(secrets.iter().all(|secret| secret.len() >= 32));
    server.get("/v1/admin/sales").bearer(&secrets[0]).await.ok();
    other.get("/v1/admin/sales").bearer(&secrets[0]).await.refused("unauthorized");
}

#[tokio::test]
async fn logs_are_json_lines_with_no_secret_even_at_the_finest_level() {
    let folder = Folder::new();
    let server = Server::start(folder.command(&SERVE).arg("--log-level=trace")).await;
    let [admin_key, token_secret] = stored(&folder);
    let token = sign(&json!({"alg": "HS256"}), &json!({"sub": "alice", "exp": u32::MAX}), &token_secret);
    let create = server.call(reqwest::Method::POST, "/v1/admin/sales").body(terms(1, json!({})));
    create.clone().bearer(&token).await.refused("unauthorized");
    create.bearer(&admin_key).await.created();
    server.bearer_of(&token).buy().await.created();

    let finished = server.stop(Signal::INT).await;

    let lines: Vec<Value> = finished.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "listening" && line["level"] == "INFO"), "{lines:?}");
    let output = finished.stderr.clone() + &finished.succeeded();
    assert!([admin_key, token_secret, token].iter().all(|secret| !output.contains(secret)), "{output}");
}

#[tokio::test]
async fn a_given_secret_is_not_written_to_the_folder() {
    let folder = Folder::new();

    folder.serve().await.operator().get("/v1/admin/sales").await.ok();

    assert!(["admin_key", "token_secret"].iter().all(|name| !folder.join(DATA_DIR).join(name).exists()));
}

#[tokio::test]
async fn a_short_secret_is_refused_by_name_and_not_shown() {
    let folder = Folder::new();

    for (name, value) in [("admin_key", "hunter2"), ("token_secret", "hunter2"), ("token_secret", "")] {
        let variable = format!("DOORBUSTER_{}", name.to_uppercase());
        let finished = Process::spawn(folder.command(&SERVE).env(variable, value)).finish().await;

        finished.failed_saying(name);
        assert!(!finished.stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn help_and_errors_in_the_settings_file_show_no_secret() {
    let folder = Folder::new();
    folder.write("good.toml", &format!("admin_key = \"{ADMIN_KEY}\""));
    folder.write("unquoted.toml", &format!("admin_key = {ADMIN_KEY}"));
    let run = async |arguments: &[&str]| {
        Process::spawn(folder.command(&SERVE).args(arguments).env("DOORBUSTER_TOKEN_SECRET", TOKEN_SECRET))
            .finish()
            .await
    };

    let (help, error) = (run(&["--config=good.toml", "--help"]).await, run(&["--config=unquoted.toml"]).await);

    error.failed_saying("unquoted.toml");
    let shown = help.succeeded() + &error.stderr;
    assert!(shown.contains("DOORBUSTER_TOKEN_SECRET"));
    assert!(!shown.contains(ADMIN_KEY) && !shown.contains(TOKEN_SECRET), "{shown}");
}
