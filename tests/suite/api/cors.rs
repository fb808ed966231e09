//! Which sites' pages may call which routes.

use reqwest::Method;
use serde_json::json;

use super::start;
use crate::harness::SALE;

const SHOP: &str = "https://shop.example";
const ALLOWED: &str = "access-control-allow-origin";

#[tokio::test]
async fn a_listed_origin_may_buy_and_no_origin_may_operate() {
    let (_stack, node, _) = start(&["--cors-origins=https://other.example, https://Shop.example:443/"]).await;
    let operator = node.open_sale(1, json!({})).await;

    let preflight = node.call(Method::OPTIONS, &format!("/v1/sales/{SALE}/orders")).header("origin", SHOP).await;
    assert_eq!((preflight.status, preflight.header(ALLOWED)), (204, SHOP));
    assert!(preflight.header("access-control-allow-headers").contains("idempotency-key"));
    for (buyer, status) in [("alice", 201), ("bob", 409)] {
        let answer = node.buyer(buyer).buy().header("origin", SHOP).await;
        assert_eq!((answer.status, answer.header(ALLOWED)), (status, SHOP));
    }
    for view in [node.view().header("origin", "https://shop.example.org").await, node.view().await] {
        assert_eq!((view.header(ALLOWED), view.header("vary")), ("", "origin"));
    }
    assert_eq!(operator.get("/v1/admin/sales").header("origin", SHOP).await.header(ALLOWED), "");
}

#[tokio::test]
async fn no_origin_is_allowed_by_default_and_a_star_allows_all() {
    for (flags, allowed) in [(&[][..], ""), (&["--cors-origins=*"], "*")] {
        let (_stack, node, _) = start(flags).await;
        assert_eq!(node.get("/v1/time").header("origin", SHOP).await.header(ALLOWED), allowed);
    }
}

#[test]
fn what_no_browser_would_send_as_its_origin_is_refused() {
    for origin in ["shop.example", "https://shop.example/cart", "https://*.example", "null"] {
        let error = doorbuster::config::Settings::from_flags([format!("--cors-origins={origin}")]).unwrap_err();
        assert!(error.to_string().contains("a whole origin"), "{origin}: {error}");
    }
}
