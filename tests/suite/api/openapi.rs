//! The OpenAPI document, and the authorization of every operation in it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::start;
use crate::harness::{ADMIN_KEY, SALE, id_of, sign};

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Anyone,
    Buyer,
    /// A buyer with a built-in account.
    Account,
    /// Whoever has a provider's signature, or a sandbox's token.
    Signer,
    /// A full key; for GET, a read-only key too.
    Operator,
    /// As `Operator`, and a key for payments alone too.
    Cashier,
}

/// Written out, so that a new route cannot be left open by forgetting to say who may call it.
const OPERATIONS: &[(&str, Caller)] = &[
    ("GET /healthz", Caller::Anyone),
    ("GET /readyz", Caller::Anyone),
    ("GET /v1/time", Caller::Anyone),
    ("GET /v1/sales/{sale}", Caller::Anyone),
    ("GET /v1/products", Caller::Anyone),
    ("GET /v1/products/{sku}", Caller::Anyone),
    ("GET /v1/categories", Caller::Anyone),
    ("GET /v1/images/{name}", Caller::Anyone),
    ("POST /v1/sales/{sale}/orders", Caller::Buyer),
    ("POST /v1/sales/{sale}/orders/{pass}", Caller::Buyer),
    ("POST /v1/sales/{sale}/challenges", Caller::Buyer),
    ("POST /v1/sales/{sale}/passes", Caller::Buyer),
    ("POST /v1/sales/{sale}/line", Caller::Buyer),
    ("GET /v1/sales/{sale}/line", Caller::Buyer),
    ("DELETE /v1/sales/{sale}/line", Caller::Buyer),
    ("GET /v1/sales/{sale}/draw", Caller::Anyone),
    ("GET /v1/sales/{sale}/draw/entries", Caller::Anyone),
    ("GET /v1/cart", Caller::Buyer),
    ("POST /v1/cart/lines", Caller::Buyer),
    ("POST /v1/checkouts", Caller::Buyer),
    ("GET /v1/checkouts/{id}", Caller::Buyer),
    ("GET /v1/coupons", Caller::Buyer),
    ("POST /v1/orders/{id}/address", Caller::Buyer),
    ("GET /v1/orders", Caller::Buyer),
    ("GET /v1/orders/{id}", Caller::Buyer),
    ("POST /v1/orders/{id}/cancel", Caller::Buyer),
    ("GET /v1/tickets/{ticket}", Caller::Buyer),
    ("POST /v1/accounts", Caller::Anyone),
    ("POST /v1/accounts/verify", Caller::Anyone),
    ("POST /v1/accounts/sign-in", Caller::Anyone),
    ("POST /v1/accounts/forgot-password", Caller::Anyone),
    ("POST /v1/accounts/reset-password", Caller::Anyone),
    ("GET /v1/account", Caller::Account),
    ("POST /v1/account/sign-out", Caller::Account),
    ("POST /v1/account/sign-out-everywhere", Caller::Account),
    ("POST /v1/account/password", Caller::Account),
    ("POST /v1/account/language", Caller::Account),
    ("POST /v1/orders/{id}/payments", Caller::Buyer),
    ("POST /v1/payments/{provider}/notifications", Caller::Signer),
    ("GET /pay/return/{sale}/{id}", Caller::Anyone),
    ("GET /pay/sandbox/{token}", Caller::Signer),
    ("POST /pay/sandbox/{token}", Caller::Signer),
    ("GET /v1/admin/payment-problems", Caller::Cashier),
    ("POST /v1/admin/orders/{id}/resolutions", Caller::Operator),
    ("GET /metrics", Caller::Operator),
    ("GET /v1/admin/keys", Caller::Operator),
    ("POST /v1/admin/keys", Caller::Operator),
    ("POST /v1/admin/keys/{key}/revoke", Caller::Operator),
    ("GET /v1/admin/keys/{key}/log", Caller::Operator),
    ("GET /v1/admin/log", Caller::Operator),
    ("GET /v1/admin/accounts", Caller::Operator),
    ("POST /v1/admin/accounts", Caller::Operator),
    ("GET /v1/admin/accounts/{account}", Caller::Operator),
    ("POST /v1/admin/accounts/{account}/disable", Caller::Operator),
    ("POST /v1/admin/accounts/{account}/enable", Caller::Operator),
    ("POST /v1/admin/accounts/{account}/password", Caller::Operator),
    ("GET /v1/admin/sales", Caller::Operator),
    ("POST /v1/admin/sales", Caller::Operator),
    ("GET /v1/admin/sales/{sale}", Caller::Operator),
    ("PATCH /v1/admin/sales/{sale}", Caller::Operator),
    ("POST /v1/admin/sales/{sale}/pause", Caller::Operator),
    ("POST /v1/admin/sales/{sale}/resume", Caller::Operator),
    ("POST /v1/admin/sales/{sale}/end", Caller::Operator),
    ("POST /v1/admin/sales/{sale}/restock", Caller::Operator),
    ("GET /v1/admin/sales/{sale}/audit", Caller::Operator),
    ("GET /v1/admin/sales/{sale}/line", Caller::Operator),
    ("POST /v1/admin/sales/{sale}/line/strikes", Caller::Operator),
    ("GET /v1/admin/coupons/{code}", Caller::Cashier),
    ("POST /v1/admin/coupons/{code}/redemptions", Caller::Cashier),
    ("POST /v1/admin/orders/{id}/address", Caller::Operator),
    ("POST /v1/admin/orders/{id}/shipment", Caller::Operator),
    ("GET /v1/admin/lists", Caller::Operator),
    ("GET /v1/admin/lists/{list}/entries", Caller::Operator),
    ("POST /v1/admin/lists/{list}/entries", Caller::Operator),
    ("POST /v1/admin/lists/{list}/removals", Caller::Operator),
    ("GET /v1/admin/sales/{sale}/orders", Caller::Operator),
    ("GET /v1/admin/orders/{id}", Caller::Cashier),
    ("POST /v1/admin/orders/{id}/cancel", Caller::Operator),
    ("POST /v1/admin/orders/{id}/payments", Caller::Cashier),
    ("POST /v1/admin/orders/{id}/refunds", Caller::Cashier),
    ("GET /v1/admin/refunds-due", Caller::Cashier),
    ("GET /v1/admin/events", Caller::Operator),
    ("GET /v1/admin/webhooks", Caller::Operator),
    ("POST /v1/admin/webhooks", Caller::Operator),
    ("GET /v1/admin/webhooks/{webhook}", Caller::Operator),
    ("PATCH /v1/admin/webhooks/{webhook}", Caller::Operator),
    ("DELETE /v1/admin/webhooks/{webhook}", Caller::Operator),
    ("GET /v1/admin/webhooks/{webhook}/deliveries", Caller::Operator),
    ("POST /v1/admin/webhooks/{webhook}/replay", Caller::Operator),
    ("POST /v1/admin/webhooks/{webhook}/rotate-secret", Caller::Operator),
    ("POST /v1/admin/webhooks/{webhook}/test", Caller::Operator),
    ("POST /v1/admin/products", Caller::Operator),
    ("PATCH /v1/admin/products/{sku}", Caller::Operator),
    ("DELETE /v1/admin/products/{sku}", Caller::Operator),
    ("POST /v1/admin/products/import", Caller::Operator),
    ("POST /v1/admin/imports/sales", Caller::Operator),
    ("POST /v1/admin/lists/{list}/import", Caller::Operator),
    ("POST /v1/admin/images", Caller::Operator),
    ("POST /v1/admin/reindex", Caller::Operator),
    ("GET /v1/admin/exports/products", Caller::Operator),
    ("POST /v1/admin/imports/shipments", Caller::Operator),
    ("GET /v1/admin/exports/unshipped", Caller::Operator),
    ("GET /v1/admin/exports/orders", Caller::Operator),
    ("GET /v1/admin/exports/payments", Caller::Operator),
    ("GET /v1/admin/dead-letters", Caller::Operator),
    ("POST /v1/admin/dead-letters/replay", Caller::Operator),
];

/// Each under its method and path.
fn operations(document: &Value) -> Vec<(String, &Value)> {
    let paths = document["paths"].as_object().unwrap();
    let methods = paths.iter().flat_map(|(path, item)| item.as_object().unwrap().iter().map(move |pair| (path, pair)));
    methods.map(|(path, (method, operation))| (format!("{} {path}", method.to_uppercase()), operation)).collect()
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => {
            value["$ref"].as_str().into_iter().chain(fields.values().flat_map(references)).collect()
        }
        Value::Array(values) => values.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn every_operation_has_an_authorization_case_and_documents_it() {
    let (_stack, node, _) = start(&[]).await;
    let document = node.get("/openapi.json").await.ok();
    let documented = operations(&document);

    for (name, operation) in &documented {
        let case = OPERATIONS.iter().find(|(known, _)| known == name);
        let security = match case.unwrap_or_else(|| panic!("{name} has no authorization case")).1 {
            Caller::Anyone | Caller::Signer => Value::Null,
            Caller::Buyer => json!([{"buyer": []}]),
            Caller::Account => json!([{"account": []}]),
            Caller::Operator | Caller::Cashier => json!([{"operator": []}]),
        };
        assert_eq!(operation["security"], security, "{name}");
    }
    assert_eq!(documented.len(), OPERATIONS.len(), "a case is for an operation that the document lacks");
}

#[tokio::test]
async fn a_secured_operation_takes_its_own_kind_of_credential_and_no_other() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(5, json!({})).await;
    let alice = node.buyer("alice");
    let order = id_of(&alice.buy().await.created()).to_string();
    operator.create_account("ann@example.com").await;
    // Sold out, so that no turn comes to change the sale while it is watched.
    operator.restock(-4).await.ok();
    operator.edit(json!({"per_buyer_limit": 2, "rules": {"line": {"kind": "waiting_list"}}})).await.ok();
    alice.post(&format!("/v1/sales/{SALE}/line")).await.ok();
    let forged = sign(&json!({"alg": "HS256"}), &json!({"sub": "alice", "exp": u32::MAX}), ADMIN_KEY);
    let (longer, shorter) = (format!("{ADMIN_KEY}x"), &ADMIN_KEY[..ADMIN_KEY.len() - 1]);

    for (name, caller) in OPERATIONS {
        let (method, path) = name.split_once(' ').unwrap();
        let path = path.replace("{sale}", SALE).replace("{id}", &order);
        let call = node.call(method.parse().unwrap(), &path);
        let signed_in;
        let (right, other_kind) = match caller {
            Caller::Anyone => {
                let found = if path.contains('{') { 404 } else { 200 };
                assert_eq!(call.await.status, if path.starts_with("/v1/accounts") { 422 } else { found }, "{name}");
                continue;
            }
            Caller::Signer => {
                call.await.refused("not_found");
                continue;
            }
            Caller::Buyer => (alice.token.as_str(), ADMIN_KEY),
            Caller::Account => {
                signed_in = node.signed_in("ann@example.com").await;
                (signed_in.token.as_str(), alice.token.as_str())
            }
            Caller::Operator | Caller::Cashier => (ADMIN_KEY, alice.token.as_str()),
        };
        let before = operator.sale().await;
        let wrong = ["", &longer, shorter, &forged, other_kind].map(|credential| call.clone().bearer(credential));
        for refused in wrong.into_iter().chain([call.clone(), call.clone().header("authorization", right)]) {
            let answer = refused.await;
            assert_eq!((answer.status, answer.code()), (401, "unauthorized"), "{name}");
        }
        assert_eq!(operator.sale().await, before, "{name}");
        let status = call.bearer(right).await.status;
        // Any other parameter names nothing, and this node has no queue to find dead letters in.
        let finds_nothing = path.contains('{') || path.contains("dead-letters") || path.ends_with("challenges");
        assert!(
            [200, 204, 409, 422].contains(&status) || (finds_nothing && status == 404),
            "{name} answers its own caller {status}"
        );
    }
}

#[tokio::test]
async fn an_operation_takes_the_scopes_of_its_case_and_a_change_is_logged() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.operator();

    for scope in ["read_only", "payments", "full"] {
        let key = operator.issue_key(scope, scope).await;
        for (name, caller) in OPERATIONS.iter().filter(|(_, caller)| !matches!(caller, Caller::Anyone | Caller::Signer))
        {
            let (method, path) = name.split_once(' ').unwrap();
            let path = path.replace(['{', '}'], "");
            let answer = node.call(method.parse().unwrap(), &path).bearer(&key).await;

            let is_operators = matches!(caller, Caller::Operator | Caller::Cashier);
            let refusal = match scope {
                _ if !is_operators => Some("unauthorized"),
                "read_only" if method != "GET" => Some("forbidden"),
                "payments" if *caller != Caller::Cashier => Some("forbidden"),
                _ => None,
            };
            assert_eq!([401, 403].contains(&answer.status).then(|| answer.code()), refusal, "{name}, {scope}");
            let newest = &operator.get(&format!("/v1/admin/keys/{scope}/log?limit=1")).await.ok()["data"][0];
            let is_logged = newest["method"] == method && newest["path"] == path && newest["status"] == answer.status;
            assert_eq!(is_logged, is_operators && method != "GET", "{name}, {scope}");
        }
    }
}

#[tokio::test]
async fn every_reference_in_the_document_resolves() {
    let (_stack, node, _) = start(&[]).await;
    let document = node.get("/openapi.json").await.ok();

    let all: BTreeSet<_> = references(&document).into_iter().collect();

    assert!(all.contains("#/components/schemas/Order"));
    let dangling: Vec<_> = all.into_iter().filter(|reference| document.pointer(&reference[1..]).is_none()).collect();
    assert_eq!(dangling, [""; 0]);
}

#[tokio::test]
async fn every_operation_has_an_id_of_its_own_for_client_generators() {
    let (_stack, node, _) = start(&[]).await;
    let document = node.get("/openapi.json").await.ok();
    let all = operations(&document);

    let ids: BTreeSet<_> = all.iter().filter_map(|(_, operation)| operation["operationId"].as_str()).collect();

    assert_eq!(ids.len(), all.len());
}
