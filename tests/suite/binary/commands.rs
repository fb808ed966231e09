//! `token` and `sale`, against a running server.

use serde_json::{Value, json};

use super::process::{Finished, Folder, Server};
use crate::harness::eventually;

const JSON_EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/618.json");
const TOML_EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sneaker-drop.toml");

async fn sale(folder: &Folder, server: &Server, arguments: &[&str]) -> Finished {
    folder.run(&[&["sale"], arguments, &["--url", &server.url()]].concat()).await
}

/// The cells of the table's row that starts with `first`.
fn row<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|cells| cells.first() == Some(&first)).unwrap_or_else(|| panic!("no row for {first} in\n{table}"))
}

#[tokio::test]
async fn a_sale_from_json_sells_to_a_minted_token_and_shows_its_counts() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;
    sale(&folder, &server, &["create", JSON_EXAMPLE]).await.succeeded();
    let token = folder.run(&["token", "买家 1"]).await.succeeded();

    let order = server.bearer_of(token.trim()).buy_in("618").body(json!({"sku": "phone"})).await.created();

    assert_eq!(order["buyer"], "买家 1");
    let shown = sale(&folder, &server, &["show", "618"]).await.succeeded();
    assert_eq!(row(&shown, "phone"), ["phone", "4499.00", "CNY", "10", "9", "1", "0"]);
}

#[tokio::test]
async fn a_sale_from_toml_keeps_its_offset_times_and_unlimited_stock() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;

    let created = sale(&folder, &server, &["create", TOML_EXAMPLE, "--json"]).await.succeeded();

    assert_eq!(sale(&folder, &server, &["show", "sneaker-drop", "--json"]).await.succeeded(), created);
    let created: Value = serde_json::from_str(&created).unwrap();
    assert_eq!(created["starts_at"], "2030-03-01T15:00:00.000Z");
    let stocks: Vec<_> = created["items"].as_array().unwrap().iter().map(|item| item["stock"].as_i64()).collect();
    assert_eq!(stocks, [Some(120), Some(80), None]);
}

#[tokio::test]
async fn sale_list_shows_every_sale() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;
    for file in [TOML_EXAMPLE, JSON_EXAMPLE] {
        sale(&folder, &server, &["create", file]).await.succeeded();
    }

    let table = sale(&folder, &server, &["list"]).await.succeeded();
    let json: Value = serde_json::from_str(&sale(&folder, &server, &["list", "--json"]).await.succeeded()).unwrap();

    assert_eq!([row(&table, "618")[3], row(&table, "sneaker-drop")[3]], ["1010", "unlimited"]);
    assert_eq!([&json[0]["id"], &json[1]["id"]], ["618", "sneaker-drop"]);
}

#[tokio::test]
async fn a_bad_sale_file_is_refused_by_field_and_creates_nothing() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;
    let toml = |line, stock| {
        format!("id = 'a'\nname = 'A'\ncurrency = 'USD'\n{line}\n[[items]]\nsku = 's'\nprice = 1\n{stock}")
    };

    for (name, text, part) in [
        ("sale.toml", toml("starts_at = 2030-03-01T10:00:00", "stock = 1"), "sale.toml: starts_at"),
        ("sale.toml", toml("limit = 2", "stock = 1"), "sale.toml: limit"),
        ("sale.toml", toml("", ""), "sale.toml: items[0].stock"),
        ("sale.toml", toml("", "stock = inf"), "sale.toml: items[0].stock"),
        ("sale.toml", toml("ends_at = 2001-01-01T00:00:00Z", "stock = 1"), "ends_at"),
        ("sale.json", "{".to_owned(), "sale.json is not JSON"),
        ("sale.yaml", String::new(), ".toml or .json"),
    ] {
        folder.write(name, &text);
        sale(&folder, &server, &["create", name]).await.failed_saying(part);
    }
    assert_eq!(sale(&folder, &server, &["list", "--json"]).await.succeeded(), "[]\n");
}

#[tokio::test]
async fn sale_passes_on_the_servers_refusal() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;
    sale(&folder, &server, &["create", JSON_EXAMPLE]).await.succeeded();

    sale(&folder, &server, &["create", JSON_EXAMPLE]).await.failed_saying("already_exists");
    sale(&folder, &server, &["show", "619"]).await.failed_saying("not_found");
    sale(&folder, &server, &["list", "--admin-key=some-other-servers-key"]).await.failed_saying("unauthorized");
}

#[tokio::test]
async fn a_minted_token_expires_when_it_was_asked_to() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;

    let token = folder.run(&["token", "alice", "--lasts-seconds=1"]).await.succeeded();

    let alice = server.bearer_of(token.trim());
    eventually("it expires", async || alice.get("/v1/orders").await.json["detail"] == "the token has expired").await;
}

#[tokio::test]
async fn token_does_not_invent_a_secret_where_no_server_has_run() {
    let folder = Folder::new();

    folder.run(&["token", "alice"]).await.failed_saying("DOORBUSTER_TOKEN_SECRET");

    assert_eq!(std::fs::read_dir(folder.join(".")).unwrap().count(), 0);
}
