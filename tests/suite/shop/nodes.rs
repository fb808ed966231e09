//! The catalog on several nodes.

use image::ImageFormat;
use serde_json::json;

use super::{
    catalog::{FROM_LEDGER, picture},
    many_products, product,
};
use crate::{
    harness::{Stack, eventually},
    servers::Redis,
};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn another_node_never_misses_a_new_product_and_follows_its_edits() {
    let stack = Stack::postgres_redis().await;
    let (one, other) = (stack.start().await, stack.start().await);

    for sku in ["a", "b", "c", "d", "e"] {
        other.product(sku).await.refused("not_found");
        let created = one.operator().add_product(&product(sku, "Old")).await.created();
        assert_eq!(other.product(sku).await.ok(), created);
    }

    let file = picture(8, 8, ImageFormat::Png);
    let image = one.operator().post("/v1/admin/images").file(file.clone()).await.created();
    assert_eq!(other.get(image["address"].as_str().unwrap()).await.bytes, file);
    one.operator().edit_product("a", json!({"name": "New"})).await.ok();
    one.operator().delete_product("b").await.ok();
    eventually("the cache shows the edit", async || other.product("a").await.ok()["name"] == "New").await;
    eventually("the cache shows the deletion", async || other.product("b").await.status == 404).await;
    eventually("search shows the edit", async || other.search("new").await == ["a"]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_one_node_loaded_the_next_finds_in_redis_and_reads_go_on_without_it() {
    let redis = Redis::start().await;
    let stack = Stack::with_flags(vec![format!("--redis={}", redis.url())]);
    let node = stack.start().await;
    node.operator().import(many_products(40, "Thing")).await.ok();
    eventually("the page is read", async || node.find(&[]).await.len() == 40).await;
    eventually("Redis has them", async || redis.call(&["KEYS", "*:product:*"]).await.lines().count() == 40).await;
    node.operator().edit_product("P00001", json!({"name": "Edited"})).await.ok();

    let node = stack.restart(node).await;

    assert_eq!(node.get("/v1/products").await.ok()["data"][1]["name"], "Edited");
    assert_eq!(node.metric("product_loads_total{source=\"redis\"}").await, 39.0);
    assert_eq!(node.metric(FROM_LEDGER).await, 1.0);
    redis.kill();
    node.operator().add_product(&product("later", "Later")).await.created();
    node.product("later").await.ok();
}
