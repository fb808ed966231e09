//! Search on a real OpenSearch. scripts/test installs it, and runs these.

use reqwest::Method;
use serde_json::json;

use super::{
    many_products, product,
    search::{PRODUCTS, assert_answers, assert_reindex_leaves_no_gap},
};
use crate::{
    harness::{Node, Stack, eventually},
    servers::OpenSearch,
};

const ON_SERVER: &str = "searches_total{engine=\"server\"}";
const EMBEDDED: &str = "searches_total{engine=\"embedded\"}";

/// The names of its indexes start with `prefix`.
async fn start(prefix: &str) -> (Stack, Node, &'static OpenSearch) {
    let server = OpenSearch::shared().await;
    let flags =
        [format!("--search={}", server.url()), format!("--prefix={prefix}"), "--search-timeout-ms=60000".into()];
    let stack = Stack::with_flags(flags.into());
    let node = stack.start().await;
    node.operator().import(PRODUCTS).await.ok();
    until_server_finds(&node, "iphone", &["phone", "big", "case"]).await;
    (stack, node, server)
}

/// A count that is absent is 0.
async fn count(node: &Node, series: &str) -> f64 {
    node.metric(series).await.max(0.0)
}

async fn until_server_finds(node: &Node, text: &str, skus: &[&str]) {
    eventually("the search server finds them", async || {
        let before = count(node, EMBEDDED).await;
        node.search(text).await == skus && count(node, EMBEDDED).await == before
    })
    .await;
}

async fn indexes(server: &OpenSearch, prefix: &str) -> Vec<String> {
    server.call(Method::GET, &format!("/{prefix}-*")).await.ok().as_object().unwrap().keys().cloned().collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSearch"]
async fn it_answers_as_the_embedded_index_does_and_follows_edits() {
    let (_stack, node, _) = start("Alike").await;
    let embedded = count(&node, EMBEDDED).await;

    assert_answers(&node).await;

    assert!(count(&node, EMBEDDED).await == embedded && count(&node, ON_SERVER).await > 40.0);
    node.operator().edit_product("big", json!({"name": "Pixel"})).await.ok();
    node.operator().delete_product("case").await.ok();
    node.operator().add_product(&product("position", "iPhone")).await.created();
    until_server_finds(&node, "iphone", &["position", "phone"]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSearch"]
async fn a_reindex_leaves_no_gap_and_no_old_index() {
    let (_stack, node, server) = start("rebuilt").await;
    node.operator().import(many_products(2500, "Thing")).await.ok();
    until_server_finds(&node, "thing 2499", &["P02499"]).await;

    assert_reindex_leaves_no_gap(&node, "thing 2499").await;

    until_server_finds(&node, "latecomer", &["meanwhile"]).await;
    let left = indexes(server, "rebuilt").await;
    assert!(matches!(&left[..], [only] if only.ends_with("-products-2")), "{left:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSearch"]
async fn an_index_that_is_closed_lost_or_from_another_history_is_made_good() {
    let (_stack, node, server) = start("healed").await;
    let index = indexes(server, "healed").await.remove(0);

    server.call(Method::POST, &format!("/{index}/_close")).await.ok();
    node.operator().add_product(&product("new", "Latecomer")).await.created();
    eventually("the embedded index answers", async || node.search("latecomer").await == ["new"]).await;
    server.call(Method::DELETE, &format!("/{index}")).await.ok();
    until_server_finds(&node, "latecomer", &["new"]).await;

    // As after the ledger is restored from a backup.
    let ahead = json!({"version": 99, "edition": 1, "sku": ""});
    eventually("a new index replaces it", async || {
        let _ =
            server.call(Method::PUT, &format!("/{index}-inlet/_doc/position?require_alias=true")).body(&ahead).await;
        !indexes(server, "healed").await.contains(&index)
    })
    .await;
    until_server_finds(&node, "latecomer", &["new"]).await;
}
