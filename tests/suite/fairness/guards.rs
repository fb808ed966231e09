//! Lists, the channel, the cap per address, the hidden address and the admission ratio.

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{TRUST_LOOPBACK, join, path, set_rules, start};
use crate::harness::{Call, Operator, Stack, TOKEN_SECRET, at_once, rush, sign, terms};

crate::on_every_ledger!(
    lists_are_exact_paged_and_kept_across_a_restart,
    an_address_gets_no_more_orders_than_the_cap_even_in_a_rush
);
#[cfg(feature = "system-tests")]
crate::on_stack!(postgres_redis_rabbitmq: an_address_gets_no_more_orders_than_the_cap_even_in_a_rush);

fn from(address: &str, call: Call) -> Call {
    call.header("x-forwarded-for", address)
}

fn change_list(operator: &Operator, path: &str, entries: impl serde::Serialize) -> Call {
    operator.post(&format!("/v1/admin/lists/{path}")).body(json!({"entries": entries}))
}

async fn lists_are_exact_paged_and_kept_across_a_restart(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(9, json!({})).await;
    let entries =
        json!([{"buyer": "Ann "}, {"buyer": "bob", "note": "转卖"}, {"buyer": "cy"}, {"address": "192.0.2.9/24"}]);
    assert_eq!(change_list(&operator, "deny/entries", entries).await.ok(), json!({"name": "deny", "entries": 4}));
    change_list(&operator, "deny/removals", json!([{"buyer": "cy"}, {"buyer": "nobody"}])).await.ok();

    let node = stack.restart(node).await;
    let (mut listed, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = node.operator().get(&format!("/v1/admin/lists/deny/entries?limit=1&cursor={after}")).await.ok();
        listed.push(page["data"][0].clone());
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    let expected = json!([
        {"address": "192.0.2.0/24", "expires_at": null, "note": null},
        {"buyer": "Ann ", "expires_at": null, "note": null},
        {"buyer": "bob", "expires_at": null, "note": "转卖"},
    ]);
    assert_eq!(json!(listed), expected);
    assert_eq!(node.operator().get("/v1/admin/lists").await.ok()["data"], json!([{"name": "deny", "entries": 3}]));
    node.buyer("bob").buy().await.refused("denied");
    rush(["ann", "Ann", "cy"].map(|name| node.buyer(name).buy())).await.assert(3, "");
}

async fn an_address_gets_no_more_orders_than_the_cap_even_in_a_rush(stack: &Stack) {
    let node = stack.node().flag(TRUST_LOOPBACK).start().await;
    node.open_sale(100, json!({"rules": {"orders_per_address": 3}})).await;
    let in_one_subnet = node.crowd(30).enumerate().map(|(number, buy)| from(&format!("2001:db8::{number}"), buy));

    rush(in_one_subnet).await.assert(3, "address_limit_reached");
    from("2001:db8:1::1", node.buyer("ann").buy()).await.created();
}

#[tokio::test]
async fn a_denial_covers_its_range_on_every_route_and_ends_when_it_expires() {
    let (_stack, node, clock) = start().await;
    let rules = json!({"deny_list": "resellers", "line": {"kind": "waiting_list"}});
    let operator = node.open_sale(9, json!({"rules": rules})).await;
    operator.create(&terms(9, json!({"id": "other"}))).await.created();
    let entries =
        json!([{"address": "192.0.2.0/24", "expires_at": "2030-06-18T13:00:00Z"}, {"address": "2001:db8::1"}]);
    change_list(&operator, "resellers/entries", entries).await.ok();
    let ann = node.buyer("ann");

    for address in ["192.0.2.255", "2001:db8::ffff"] {
        for call in [ann.buy(), join(&ann), ann.post(&path("passes")), ann.post(&path("orders/any"))] {
            from(address, call).await.refused("denied");
        }
    }
    from("192.0.3.0", node.buyer("bob").buy()).await.created();
    from("192.0.2.1", ann.buy_in("other")).await.created();
    clock.set("2030-06-18T13:00:00Z");
    from("192.0.2.1", ann.buy()).await.created();

    let add = |entries| change_list(&operator, "resellers/entries", entries);
    add(json!([{"buyer": "cy", "expires_at": "2030-06-18T12:59:59Z"}])).await.invalid("entries[0].expires_at");
    add(json!([{"buyer": "cy"}, {"address": "192.0.2"}])).await.invalid("entries[1].address");
    add(json!([{"buyer": "cy", "address": "192.0.2.1"}])).await.invalid("entries[0]");
    add(json!(vec![json!({"buyer": "cy"}); 10_001])).await.invalid("entries");
}

#[tokio::test]
async fn a_pre_sale_is_for_members_until_its_end() {
    let (_stack, node, clock) = start().await;
    let until = "2030-06-18T13:00:00.000Z";
    let operator = node.open_sale(9, json!({"rules": {"allow_list": {"name": "vip", "until": until}}})).await;
    node.buyer("ann").buy().await.refused("members_only");
    change_list(&operator, "vip/entries", json!([{"buyer": "ann"}])).await.ok();

    node.buyer("ann").buy().await.created();
    assert_eq!(node.buyer("bob").buy().await.refused("members_only")["until"], until);
    assert_eq!(node.view().await.ok()["rules"], json!({"members_only": {"until": until}}));
    clock.set(until);
    node.buyer("bob").buy().await.created();
}

#[tokio::test]
async fn an_app_only_sale_goes_by_the_signed_claim() {
    let (_stack, node, _) = start().await;
    let rule = json!({"download_url": "https://shop.example/app"});
    let operator = node.open_sale(9, json!({"rules": {"app_only": rule}})).await;
    let on = |channel: Value| {
        let claims = json!({"sub": "ann", "exp": u32::MAX, "channel": channel});
        node.bearer_of(&sign(&json!({"alg": "HS256"}), &claims, TOKEN_SECRET)).buy()
    };

    for channel in [json!("web"), json!(null), json!(["app"])] {
        assert_eq!(on(channel).await.refused("app_only")["download_url"], rule["download_url"]);
    }
    on(json!("app")).await.created();
    let script = json!({"rules": {"app_only": {"download_url": "javascript:alert(1)"}}});
    operator.edit(script).await.invalid("rules.app_only.download_url");
    set_rules(&operator, json!({"app_only": null})).await;
    node.buyer("bob").buy().await.created();
}

#[tokio::test]
async fn a_hidden_address_is_given_once_open_and_serves_one_buyer_one_sale_and_two_minutes() {
    let (_stack, node, clock) = start().await;
    let changes = json!({"starts_at": "2030-06-18T12:10:00Z", "rules": {"hidden_address": true}});
    let operator = node.open_sale(9, changes.clone()).await;
    let mut other = terms(9, changes);
    other["id"] = json!("other");
    operator.create(&other).await.created();
    let (ann, bob) = (node.buyer("ann"), node.buyer("bob"));
    ann.post(&path("passes")).await.refused("not_started");

    clock.set("2030-06-18T12:10:00Z");
    let mut addresses = Vec::new();
    for buyer in [&ann, &bob] {
        addresses.push(buyer.post(&path("passes")).await.ok()["buy_path"].as_str().unwrap().to_owned());
    }
    ann.buy().await.refused("pass_required");
    ann.post(&addresses[1]).await.refused("pass_required");
    ann.post(&addresses[0].replacen("drop", "other", 1)).await.refused("pass_required");
    ann.post(&addresses[0]).await.created();

    set_rules(&operator, json!({"challenge": {}})).await;
    bob.post(&addresses[1]).await.refused("pass_required");
    set_rules(&operator, json!({"challenge": null})).await;
    clock.set("2030-06-18T12:12:00Z");
    bob.post(&addresses[1]).await.refused("pass_required");
}

#[tokio::test]
async fn no_guard_keeps_a_retry_from_its_order_and_none_lets_a_new_key_through() {
    let (_stack, node, _) = start().await;
    let operator = node.open_sale(9, json!({"per_buyer_limit": 5})).await;
    let ann = node.buyer("ann");
    let order = ann.buy().key("first").await.created();
    change_list(&operator, "banned/entries", json!([{"buyer": "ann"}])).await.ok();

    for (rule, setting, refusal) in [
        ("deny_list", json!("banned"), "denied"),
        ("allow_list", json!({"name": "vip"}), "members_only"),
        ("app_only", json!({"download_url": "https://shop.example"}), "app_only"),
        ("hidden_address", json!(true), "pass_required"),
    ] {
        set_rules(&operator, json!({rule: setting})).await;
        assert_eq!(ann.buy().key("first").await.created(), order, "{rule}");
        ann.buy().key("second").await.refused(refusal);
        ann.buy().await.refused(refusal);
        set_rules(&operator, json!({rule: null})).await;
    }
    assert_eq!(operator.counts().await, [8, 1, 0]);
}

#[tokio::test]
async fn the_view_tells_an_app_exactly_who_is_admitted_and_retrying_changes_nothing() {
    let (_stack, node, clock) = start().await;
    let rules = json!({"admission": {"share": 0.25, "doubles_every_seconds": 10}, "line": {"kind": "waiting_list"}});
    node.open_sale(1000, json!({"starts_at": "2030-06-18T12:10:00Z", "rules": rules})).await;
    assert_eq!(node.view().await.ok()["rules"]["admission"], Value::Null, "the salt is secret until the start");

    clock.set("2030-06-18T12:10:00Z");
    let admission = node.view().await.ok()["rules"]["admission"].clone();
    assert_eq!(json!([admission["share"], admission["since"]]), json!([0.25, "2030-06-18T12:10:00.000Z"]));
    let lot = |number: usize| {
        let hash = digest(&SHA256, format!("{}buyer-{number}", admission["salt"].as_str().unwrap()).as_bytes());
        f64::from(u32::from_be_bytes(*hash.as_ref().first_chunk().unwrap())) / 2_f64.powi(32)
    };
    for _ in 0..3 {
        for (number, answer) in at_once(node.crowd(100).map(|buy| buy.key("k"))).await.into_iter().enumerate() {
            let expected = match lot(number) {
                ..0.25 => ("", ""),
                ..0.5 => ("not_admitted", "10"),
                _ => ("not_admitted", "20"),
            };
            assert_eq!((answer.code(), answer.header("retry-after")), expected);
        }
    }
    let unlucky = (0..).find(|number| lot(*number) > 0.5).unwrap();
    join(&node.buyer(&format!("buyer-{unlucky}"))).await.refused("not_admitted");

    clock.set("2030-06-18T12:10:20Z");
    rush(node.crowd(100).map(|buy| buy.key("k"))).await.assert(100, "");
}
