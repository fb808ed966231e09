//! What Prometheus is told.

use serde_json::json;

use super::start;
use crate::harness::{SALE, Site, rush};

/// `series` is a name after the prefix, with its labels.
pub(super) async fn sample(site: &Site, series: &str) -> Option<i64> {
    let (page, start) = (site.operator().get("/metrics").await.text, format!("doorbuster_{series} "));
    page.lines().find_map(|line| line.strip_prefix(&start)).map(|value| value.parse().unwrap())
}

#[tokio::test]
async fn claims_are_counted_by_outcome_refusals_included() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(20, json!({})).await;
    node.buyer("alice").buy().await.created();
    rush(node.crowd(200)).await;
    node.buyer("alice").buy().await.refused("limit_reached");
    node.buyer("alice").buy().body("[]").await.refused("invalid");
    node.buyer("alice").buy_in("other").await.refused("not_found");
    node.bearer_of("nonsense").buy().await.refused("unauthorized");
    operator.steer("pause").await.ok();
    node.buyer("bob").buy().await.refused("paused");

    let once = ["limit_reached", "invalid", "not_found", "unauthorized", "paused"].map(|outcome| (outcome, 1));
    for (outcome, count) in once.into_iter().chain([("won", 20), ("sold_out", 181), ("busy", 0), ("internal", 0)]) {
        assert_eq!(sample(&node, &format!("claims_total{{outcome=\"{outcome}\"}}")).await, Some(count), "{outcome}");
    }
    assert_eq!(sample(&node, "orders_placed_total").await, Some(20));
    assert_eq!(sample(&node, "commands_waiting").await, Some(0));
}

#[tokio::test]
async fn each_items_units_are_gauges() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(6, json!({"per_buyer_limit": 2})).await;
    node.buyer("alice").buy().body(json!({"quantity": 2})).await.created();
    operator.pay(&node.buyer("bob").buy().await.created(), "pay-1").await.ok();

    for (state, units) in [("available", 3), ("held", 2), ("sold", 1)] {
        let series = format!("item_units{{sale=\"{SALE}\",sku=\"phone\",state=\"{state}\"}}");
        assert_eq!(sample(&node, &series).await, Some(units), "{state}");
    }
}

#[tokio::test]
async fn a_sku_with_quotes_does_not_break_the_page() {
    let (_stack, node, _) = start(&[]).await;
    node.open_sale(0, json!({"items": [{"sku": r#"tv 55" \ black"#, "price": 1, "stock": 4}]})).await;

    let series = format!(r#"item_units{{sale="{SALE}",sku="tv 55\" \\ black",state="available"}}"#);
    assert_eq!(sample(&node, &series).await, Some(4));
}

#[tokio::test]
async fn responses_are_counted_by_route_so_that_callers_cannot_add_series() {
    let (_stack, node, _) = start(&[]).await;
    for name in ["a", "b", "c"] {
        node.get(&format!("/v1/sales/{name}")).await.refused("not_found");
        node.get(&format!("/{name}")).await.refused("not_found");
    }

    for route in ["/v1/sales/{sale}", "other"] {
        let series = format!("http_responses_total{{route=\"{route}\",method=\"GET\",status=\"404\"}}");
        assert_eq!(sample(&node, &series).await, Some(3), "{route}");
    }
}
