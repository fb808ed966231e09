//! `doorbuster key`, and the settings of accounts and mail.

use crate::binary::process::{Folder, KNOWN_SECRETS, Process, SERVE};

#[tokio::test]
async fn the_key_command_issues_lists_and_revokes_and_shows_the_log() {
    let folder = Folder::new();
    let server = folder.serve().await;
    let key = async |arguments: &[&str]| {
        let mut command = folder.command(&["key"]);
        Process::spawn(command.args(arguments).envs(KNOWN_SECRETS).env("DOORBUSTER_URL", server.url())).finish().await
    };

    let issued = key(&["create", "grafana", "--scope", "read-only"]).await.succeeded();
    assert_eq!(server.get("/metrics").bearer(issued.trim()).await.status, 200);
    key(&["create", "grafana", "--scope", "full"]).await.failed_saying("already_exists");
    assert!(key(&["list"]).await.succeeded().contains("grafana  read_only"));
    key(&["revoke", "grafana"]).await.succeeded();

    server.get("/metrics").bearer(issued.trim()).await.refused("unauthorized");
    assert!(key(&["log", "admin"]).await.succeeded().contains("200     POST /v1/admin/keys/grafana/revoke"));
}

#[tokio::test]
async fn settings_that_cannot_work_stop_start_up_and_show_no_password() {
    let folder = Folder::new();
    let (from, url) = ("--mail-from=shop@example.com", "--public-url=https://shop.example");

    for (flags, complaint) in [
        (&["--open-registration"][..], "needs --smtp"),
        (&["--smtp=smtp://127.0.0.1", url], "needs --mail-from"),
        (&["--smtp=smtp://127.0.0.1", from], "needs --public-url"),
        (&["--smtp=smtp://shop:hunter2@mail.example", from, url], "in the clear"),
        (&["--smtp=imap://shop:hunter2@127.0.0.1", from, url], "scheme"),
        (&["--smtp=smtps://shop:hunter2#@127.0.0.1", from, url], "percent-encode"),
        (&["--public-url=shop.example"], "--public-url"),
    ] {
        let finished = Process::spawn(folder.command(&SERVE).args(flags)).finish().await;

        finished.failed_saying(complaint);
        assert!(!finished.stderr.contains("hunter2"), "{finished:?}");
    }
}
