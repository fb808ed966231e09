//! Products, their images, and the cache in front of them.

use std::{io::Cursor, sync::Arc};

use doorbuster_ledger::{FaultKind, OutboxPosition, PRODUCTS_MAX, ProductRow};
use image::{GrayImage, ImageFormat};
use serde_json::json;

use super::{IMPORT_PRODUCTS, many_products, product, start};
use crate::{
    api::clock::ManualClock,
    harness::{Stack, at_once, eventually},
    on_every_ledger,
};

pub const FROM_LEDGER: &str = "product_loads_total{source=\"ledger\"}";

on_every_ledger!(
    a_product_is_created_edited_and_deleted_and_outlives_a_restart,
    staged_products_are_unseen_and_never_overwrite_a_later_edit,
    an_image_comes_back_whole_under_its_hash,
    an_edit_reaches_search_ahead_of_an_earlier_import,
);

/// Noise, so that the file is about as large as its pixels.
pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let noise = GrayImage::from_fn(width, height, |_, _| [rand::random()].into());
    image::DynamicImage::from(noise).to_rgb8().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn row(sku: &str, name: &str) -> Vec<ProductRow> {
    vec![ProductRow { sku: sku.parse().unwrap(), json: Some(product(sku, name).to_string()) }]
}

async fn a_product_is_created_edited_and_deleted_and_outlives_a_restart(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.operator();
    node.product("007").await.refused("not_found");

    let created = operator.add_product(&product("007", " 充电宝 ")).await.created();
    operator.add_product(&product("007", "again")).await.refused("already_exists");
    operator.add_product(&product("a/b c", "gone")).await.created();

    assert_eq!((&node.product("007").await.ok(), &created["name"]), (&created, &json!("充电宝")));
    operator.edit_product("007", json!({"title": "10000 mAh", "category": "配件"})).await.ok();
    let edited = operator.edit_product("007", json!({"price": 100, "title": null})).await.ok();
    assert_eq!([&edited["price"], &edited["title"], &edited["category"]], [&json!(100), &json!(null), &json!("配件")]);
    eventually("the edit shows", async || node.product("007").await.ok() == edited).await;
    assert_eq!(node.product("a%2Fb%20c").await.ok(), operator.delete_product("a%2Fb%20c").await.ok());
    operator.edit_product("a%2Fb%20c", json!({})).await.refused("not_found");
    let stored = node.ledger().products(vec!["007".parse().unwrap()]).await.unwrap();
    assert_eq!(stored["007"].editions.len(), 1, "replaced rows are removed");

    let node = stack.restart(node).await;
    assert_eq!(node.product("007").await.ok(), edited);
    node.product("a%2Fb%20c").await.refused("not_found");
    assert_eq!(node.find(&[]).await, ["007"]);
}

async fn staged_products_are_unseen_and_never_overwrite_a_later_edit(stack: &Stack) {
    let node = stack.start().await;
    let (ledger, operator) = (node.ledger(), node.operator());
    let [loser, winner] = [ledger.begin_edition(0).await.unwrap(), ledger.begin_edition(u32::MAX).await.unwrap()];
    ledger.stage_products(loser, row("a", "staged")).await.unwrap();
    ledger.stage_products(winner, row("b", "staged")).await.unwrap();

    operator.add_product(&product("a", "edited")).await.created();

    node.product("b").await.refused("not_found");
    assert_eq!(ledger.products_after(None, 10).await.unwrap().rows.len(), 1);
    assert_eq!(ledger.publish_products(loser, row("c", "last")).await.unwrap_err().kind(), FaultKind::Locked);
    ledger.publish_products(winner, row("d", "last")).await.unwrap();
    eventually("the whole edition shows", async || node.find(&[]).await == ["a", "b", "d"]).await;
    assert_eq!(node.product("a").await.ok()["name"], "edited");
    assert_eq!(ledger.abandoned_products(10).await.unwrap(), []);
}

async fn an_image_comes_back_whole_under_its_hash(stack: &Stack) {
    let node = stack.start().await;
    let (operator, file) = (node.operator(), picture(200, 200, ImageFormat::Png));
    let upload = operator.post("/v1/admin/images").file(file.clone());

    let address = upload.clone().await.created()["address"].clone();

    assert_eq!(upload.await.created()["address"], address);
    let served = node.get(address.as_str().unwrap()).await;
    assert!(served.bytes == file && served.header("cache-control").contains("immutable"));
    assert_eq!((served.header("content-type"), served.header("x-content-type-options")), ("image/png", "nosniff"));
    operator.add_product(&product("a", "A")).await.created();
    assert_eq!(operator.edit_product("a", json!({"images": [address]})).await.ok()["images"][0], address);
    let unknown = format!("/v1/images/{}.png", "0".repeat(64));
    node.get(&unknown).await.refused("not_found");
    operator.edit_product("a", json!({"images": [unknown]})).await.invalid("images");
}

#[tokio::test]
async fn only_a_whole_image_of_a_known_kind_and_size_is_taken() {
    let (_stack, _node, operator) = start().await;
    let upload = |file: Vec<u8>| operator.post("/v1/admin/images").file(file);

    for (format, ending) in [(ImageFormat::Jpeg, ".jpg"), (ImageFormat::WebP, ".webp"), (ImageFormat::Gif, ".gif")] {
        assert!(upload(picture(8, 8, format)).await.created()["address"].as_str().unwrap().ends_with(ending));
    }
    for (file, cause) in [
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>".to_vec(), "must be a PNG"),
        (picture(64, 64, ImageFormat::Png)[..2000].to_vec(), "damaged"),
        (picture(8193, 1, ImageFormat::Png), "8192 pixels"),
    ] {
        assert!(upload(file).await.refused("invalid")["detail"].as_str().unwrap().contains(cause), "{cause}");
    }
    upload(vec![0; (4 << 20) + 1]).await.refused("too_large");
}

#[tokio::test]
async fn a_bad_field_is_named() {
    let (_stack, _node, operator) = start().await;
    operator.add_product(&product("a", "A")).await.created();

    operator.add_product(&product("b ", "B")).await.invalid("sku");
    for (field, value) in
        [("name", json!(" ")), ("name", json!(null)), ("title", json!("\0")), ("description", json!("x".repeat(8001)))]
    {
        operator.edit_product("a", json!({field: value})).await.invalid(field);
    }
    operator.edit_product("a", json!({"images": ["https://shop.example/a.png"]})).await.invalid("images[0]");
}

#[tokio::test]
async fn a_crowd_costs_one_load_and_unknown_products_none() {
    let (_stack, node, operator) = start().await;
    operator.import(many_products(50, "Thing")).await.ok();

    let known = at_once((0..200).map(|_| node.product("P00007"))).await;
    let unknown = at_once((0..200).map(|number| node.product(&format!("made-up-{number}")))).await;

    assert!(known.iter().all(|answer| answer.json["name"] == "Thing 7"));
    assert!(unknown.iter().all(|answer| answer.code() == "not_found"));
    assert_eq!(node.metric(FROM_LEDGER).await, 1.0);
    operator.edit_product("P00008", json!({"name": "Other"})).await.ok();
    node.product("P00007").await.ok();
    assert_eq!(node.metric(FROM_LEDGER).await, 1.0, "an edit leaves other products in the cache");
}

#[tokio::test]
async fn a_sale_shows_its_products_and_its_tag_changes_only_with_them() {
    let (_stack, node, operator) = start().await;
    node.open_sale(5, json!({})).await;
    let bare = node.view().await;
    assert_eq!(bare.json["items"][0].get("product"), None);
    let shows = async |name: &str| {
        eventually("the sale shows it", async || node.view().await.ok()["items"][0]["product"]["name"] == name).await;
    };

    operator.add_product(&product("phone", "iPhone 12")).await.created();

    shows("iPhone 12").await;
    let first = node.view().header("if-none-match", bare.header("etag")).await;
    assert_eq!(first.status, 200);
    operator.add_product(&product("case", "Case")).await.created();
    assert_eq!(node.view().header("if-none-match", first.header("etag")).await.status, 304);
    operator.edit_product("phone", json!({"name": "iPhone 13"})).await.ok();
    shows("iPhone 13").await;
    assert_eq!(node.view().header("if-none-match", first.header("etag")).await.status, 200);
    operator.edit(json!({"items": [{"sku": "case", "price": 1, "stock": 1}]})).await.ok();
    eventually("a new item shows its own", async || node.view().await.ok()["items"][1]["product"]["name"] == "Case")
        .await;
}

#[tokio::test]
async fn an_import_that_was_cut_short_is_never_published_and_a_later_one_removes_it() {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at("2030-06-18T12:00:00Z")));
    let node = stack.node().clock(clock.clone()).start().await;
    let ledger = node.ledger();
    let edition = ledger.begin_edition(0).await.unwrap();
    ledger.stage_products(edition, row("a", "staged")).await.unwrap();

    clock.set("2030-06-18T14:00:00Z");

    assert_eq!(ledger.publish_products(edition, row("b", "last")).await.unwrap_err().kind(), FaultKind::Locked);
    assert_eq!(ledger.abandoned_products(10).await.unwrap().len(), 1);
    node.operator().import(many_products(1, "Thing")).await.ok();
    assert_eq!(ledger.abandoned_products(10).await.unwrap(), []);
}

async fn an_edit_reaches_search_ahead_of_an_earlier_import(stack: &Stack) {
    let node = stack.start().await;
    node.operator().import(many_products(5, "Thing")).await.ok();
    node.operator().edit_product("P00004", json!({"name": "Edited"})).await.ok();
    let read = async |after| {
        let page = node.ledger().product_changes(after, true, 3).await.unwrap().unwrap();
        (Vec::from_iter(page.changes.iter().map(|change| change.row.sku.to_string())), page.reached)
    };

    let (first, reached) = read(OutboxPosition::default()).await;

    assert_eq!(first, ["P00000", "P00001", "P00002", "P00004"]);
    assert_eq!(read(reached).await.0, ["P00003", "P00004"], "nothing is skipped for it");
}

#[tokio::test]
async fn a_full_catalog_takes_edits_but_no_more_products() {
    let (_stack, node, operator) = start().await;
    let ledger = node.ledger();
    let [mut filling, mut late] =
        [ledger.begin_edition(0).await.unwrap(), ledger.begin_edition(u32::MAX).await.unwrap()];
    (filling.growth, late.growth) = (PRODUCTS_MAX - 1, 1);
    ledger.publish_products(filling, row("a", "stands for many")).await.unwrap();

    let refused = operator.post(&format!("{IMPORT_PRODUCTS}?preview=true")).body(many_products(2, "Thing")).await;

    assert!(refused.refused("invalid")["detail"].as_str().unwrap().contains("limit of 1000000 products"));
    operator.import(many_products(1, "Thing")).await.ok();
    operator.add_product(&product("b", "B")).await.invalid("body");
    assert_eq!(ledger.publish_products(late, row("c", "C")).await.unwrap_err().kind(), FaultKind::Locked);
    operator.import(many_products(1, "Renamed")).await.ok();
    operator.delete_product("a").await.ok();
    operator.add_product(&product("b", "B")).await.created();
}
