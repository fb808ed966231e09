//! Operators' keys are issued, kept only as digests, and revoked.

use serde_json::json;

use crate::harness::Stack;

crate::on_every_ledger!(a_key_works_across_restarts_until_it_is_revoked);

async fn a_key_works_across_restarts_until_it_is_revoked(stack: &Stack) {
    let node = stack.start().await;
    let (ann, bob) = (node.operator().issue_key("ann", "full").await, node.operator().issue_key("bob", "full").await);
    node.get("/v1/admin/sales").bearer(&ann).await.ok();
    let node = stack.restart(node).await;
    let operator = node.operator();
    node.get("/v1/admin/sales").bearer(&ann).await.ok();

    let revoked = operator.post("/v1/admin/keys/ann/revoke").await.ok();

    node.get("/v1/admin/sales").bearer(&ann).await.refused("unauthorized");
    node.get("/v1/admin/sales").bearer(&bob).await.ok();
    assert!(revoked["revoked_at"].is_string(), "{revoked}");
    assert_eq!(operator.post("/v1/admin/keys/ann/revoke").await.ok(), revoked);
    operator.post("/v1/admin/keys").body(json!({"name": "ann", "scope": "full"})).await.refused("already_exists");
    let first = operator.get("/v1/admin/keys?limit=1").await.ok();
    assert_eq!(first["data"], json!([revoked]));
    let rest = operator.get(&format!("/v1/admin/keys?cursor={}", first["next_cursor"].as_str().unwrap())).await;
    assert!(rest.json["data"][0]["name"] == "bob" && !rest.text.contains("digest"), "{}", rest.text);
    let stored = format!("{:?}", node.ledger().live_operator_keys().await.unwrap());
    assert!(stored.contains("bob") && !stored.contains(&bob[4..]), "{stored}");
}

#[cfg(feature = "system-tests")]
#[tokio::test]
async fn another_node_hears_of_a_new_key_and_of_its_end() {
    use crate::harness::eventually;
    let stack = Stack::postgres().await;
    let (one, other) = (stack.start().await, stack.start().await);

    let read = other.get("/v1/admin/sales").bearer(&one.operator().issue_key("ann", "read_only").await);
    eventually("the key works there", async || read.clone().await.status == 200).await;

    one.operator().post("/v1/admin/keys/ann/revoke").await.ok();
    eventually("the key is refused there", async || read.clone().await.status == 401).await;
}

#[tokio::test]
async fn a_bad_name_or_scope_is_refused_by_field() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.operator();
    let create = |name: &str, scope| operator.post("/v1/admin/keys").body(json!({"name": name, "scope": scope}));

    for name in ["", "a b", "admin", "Admin", &"a".repeat(65)] {
        create(name, "full").await.invalid("name");
    }
    create("ann", "root").await.invalid("scope");
    operator.post("/v1/admin/keys/admin/revoke").await.invalid("name");
    operator.post("/v1/admin/keys/nobody/revoke").await.refused("not_found");
}
