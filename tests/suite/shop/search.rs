//! What shoppers type, and what they find.

use serde_json::json;

use super::{many_products, product, start};
use crate::harness::{Site, Stack, eventually};

pub const PRODUCTS: &str = "sku,name,description,category,price,currency
bank,小米 10000mAh 充电宝,Power bank,配件,99,CNY
bed,宝宝电动充气床,,家居,199,CNY
cable,数据线,可连接充电宝,配件,9,CNY
phone,Apple iPhone 12,,手机,4499,CNY
case,Leather case for iPhone12 Pro,,配件,299,CNY
big,iPhone 11 128GB Red,,手机,3999,CNY
T0042,Café power bank,AAA batteries,,1,CNY
";

/// In the order in which they must come.
const ANSWERS: &[(&str, &[&str])] = &[
    ("充电宝", &["bank", "cable"]),
    ("宝", &["bed", "bank", "cable"]),
    ("小米充电宝", &["bank"]),
    ("iphone12", &["phone", "case"]),
    ("iPhone 12", &["phone", "case"]),
    ("ｉＰｈｏｎｅ", &["phone", "big", "case"]),
    ("iph", &["phone", "big", "case"]),
    ("iphone 手机", &["phone", "big"]),
    ("cases", &["case"]),
    ("battery", &["T0042"]),
    ("CAFE powerbank", &["T0042"]),
    ("t0042", &["T0042"]),
    ("电视", &[]),
    // No character is syntax.
    ("iphone OR 宝", &[]),
    ("iphone NOT case", &[]),
    ("-leather", &["case"]),
    ("\"apple (iphone* ^\\ \0", &["phone"]),
    ("name:apple", &[]),
    ("*", &[]),
    ("\" %_", &[]),
];

/// Of a node that has [`PRODUCTS`].
pub async fn assert_answers(node: &Site) {
    for (text, skus) in ANSWERS {
        assert_eq!(node.search(text).await, *skus, "{text}");
        assert_eq!(node.find(&[("q", text), ("limit", "1")]).await, *skus, "{text}, one at a time");
    }
    assert_eq!(node.find(&[("q", "iphone"), ("category", "配件")]).await, ["case"]);
    assert_eq!(node.find(&[("q", "宝"), ("category", "配件")]).await, ["bank", "cable"]);
}

#[tokio::test]
async fn shoppers_find_what_they_mean() {
    let (stack, node, operator) = start().await;
    operator.import(PRODUCTS).await.ok();
    // A node answers no search until its index is whole.
    let node = stack.restart(node).await;

    assert_answers(&node).await;

    node.get(&format!("/v1/products?q={}", "a".repeat(101))).await.invalid("q");
    assert_eq!(node.search(&('一'..).take(100).collect::<String>()).await, [""; 0]);
    let browsing = node.get("/v1/products?limit=1").await.ok();
    node.get(&format!("/v1/products?q=a&cursor={}", browsing["next_cursor"].as_str().unwrap())).await.invalid("cursor");
}

#[tokio::test]
async fn search_and_categories_follow_edits() {
    let (_stack, node, operator) = start().await;
    operator.import(PRODUCTS).await.ok();

    operator.edit_product("bed", json!({"name": "Air bed", "category": "配件"})).await.ok();
    operator.delete_product("bank").await.ok();
    operator.add_product(&product("new", "宝")).await.created();

    eventually("search shows the edits", async || node.search("宝").await == ["new", "cable"]).await;
    assert_eq!(node.find(&[("category", "配件"), ("limit", "2")]).await, ["bed", "cable", "case"]);
    let categories = json!([{"name": "手机", "products": 2}, {"name": "配件", "products": 3}]);
    assert_eq!(node.get("/v1/categories").await.ok()["data"], categories);
}

/// Searches all through a reindex, during which a product is added.
pub async fn assert_reindex_leaves_no_gap(node: &Site, text: &str) {
    let (operator, expected) = (node.operator(), node.search(text).await);
    assert!(!expected.is_empty());
    let reindex = tokio::spawn(operator.post("/v1/admin/reindex").into_future());
    operator.add_product(&product("meanwhile", "Latecomer")).await.created();
    while !reindex.is_finished() {
        assert_eq!(node.search(text).await, expected);
    }
    assert!(reindex.await.unwrap().ok()["products"].as_u64() >= Some(expected.len() as u64));
    assert_eq!(node.search(text).await, expected);
    eventually("the new product is found", async || node.search("latecomer").await == ["meanwhile"]).await;
}

#[tokio::test]
async fn a_reindex_leaves_no_gap() {
    let (_stack, node, operator) = start().await;
    operator.import(many_products(2500, "Thing")).await.ok();
    eventually("the last one is found", async || node.search("thing 2499").await == ["P02499"]).await;

    assert_reindex_leaves_no_gap(&node, "thing 2499").await;

    assert_eq!(node.find(&[("q", "thing"), ("limit", "1000")]).await.len(), 2500);
}

#[tokio::test]
async fn search_and_browsing_go_on_with_a_search_server_that_never_answers() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = [format!("--search=http://{}", silent.local_addr().unwrap()), "--search-timeout-ms=50".to_owned()];
    let stack = Stack::with_flags(flags.into());
    let node = stack.start().await;

    node.operator().import(PRODUCTS).await.ok();

    eventually("all are listed", async || node.find(&[]).await.len() == 7).await;
    assert_answers(&node).await;
}
