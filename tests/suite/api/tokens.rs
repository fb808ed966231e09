//! Which tokens make a buyer.

use serde_json::{Value, json};

use super::start;
use crate::harness::{TOKEN_SECRET, sign};

/// The clock's start, in seconds.
const NOW: i64 = 1_908_014_400;

fn token(claims: &Value) -> String {
    sign(&json!({"alg": "HS256", "typ": "JWT"}), claims, TOKEN_SECRET)
}

#[tokio::test]
async fn a_bad_token_is_unauthorized_and_buys_nothing() {
    let (_stack, node, _) = start(&[]).await;
    let operator = node.open_sale(99, json!({})).await;
    let claims = json!({"sub": "alice", "exp": NOW + 60});
    let (good, other) = (token(&claims), token(&json!({"sub": "bob", "exp": NOW + 60})));
    let ((unsigned, _), (_, other_signature)) = (good.rsplit_once('.').unwrap(), other.rsplit_once('.').unwrap());
    let none = sign(&json!({"alg": "none"}), &claims, TOKEN_SECRET);

    for (what, token) in [
        ("expired", token(&json!({"sub": "alice", "exp": NOW - 1}))),
        ("not valid yet", token(&json!({"sub": "alice", "exp": NOW + 7200, "nbf": NOW + 3600}))),
        ("with no expiry", token(&json!({"sub": "alice"}))),
        ("with text for its expiry", token(&json!({"sub": "alice", "exp": "never"}))),
        ("with no buyer", token(&json!({"exp": NOW + 60}))),
        ("with an empty buyer", token(&json!({"sub": "", "exp": NOW + 60}))),
        ("with a number for its buyer", token(&json!({"sub": 7, "exp": NOW + 60}))),
        ("with a buyer of 256 bytes", token(&json!({"sub": "é".repeat(128), "exp": NOW + 60}))),
        ("with NUL in its buyer", token(&json!({"sub": "a\0b", "exp": NOW + 60}))),
        ("oversized", token(&json!({"sub": "alice", "exp": NOW + 60, "note": "x".repeat(8192)}))),
        ("with no signature", unsigned.to_owned()),
        ("with an empty signature", format!("{unsigned}.")),
        ("with a shortened signature", good[..good.len() - 3].to_owned()),
        ("with a lengthened signature", format!("{good}AAAA")),
        ("with another token's signature", format!("{unsigned}.{other_signature}")),
        ("signed with another secret", sign(&json!({"alg": "HS256"}), &claims, "another secret")),
        ("alg none, unsigned", format!("{}.", none.rsplit_once('.').unwrap().0)),
        ("alg none, signed", none),
        ("of another algorithm", sign(&json!({"alg": "RS256"}), &claims, TOKEN_SECRET)),
        ("with a critical header", sign(&json!({"alg": "HS256", "crit": ["b64"]}), &claims, TOKEN_SECRET)),
        ("not a token", "alice".to_owned()),
    ] {
        let bearer = node.bearer_of(&token);
        for answer in [bearer.buy().await, bearer.get("/v1/orders").await] {
            assert_eq!(answer.header("www-authenticate"), "Bearer", "a token {what}: {}", answer.text);
            answer.refused("unauthorized");
        }
    }
    assert_eq!(operator.counts().await, [99, 0, 0]);
    node.bearer_of(&good).buy().await.created();
}

#[tokio::test]
async fn a_token_lasts_until_the_instant_of_its_expiry() {
    let (_stack, node, clock) = start(&[]).await;
    let alice = node.bearer_of(&token(&json!({"sub": "alice", "exp": NOW + 60})));

    clock.set("2030-06-18T12:00:59.999Z");
    alice.get("/v1/orders").await.ok();
    clock.set("2030-06-18T12:01:00Z");
    alice.get("/v1/orders").await.refused("unauthorized");
}

#[tokio::test]
async fn a_shops_own_headers_and_claims_are_ignored() {
    let (_stack, node, _) = start(&[]).await;
    let claims = json!({"sub": "alice", "exp": NOW as f64 + 60.5, "nbf": NOW + 5, "iat": NOW, "roles": ["vip"]});
    let token = sign(&json!({"kid": "2030-06", "alg": "HS256"}), &claims, TOKEN_SECRET);

    node.get("/v1/orders").header("authorization", &format!("bearer {token}")).await.ok();
}
