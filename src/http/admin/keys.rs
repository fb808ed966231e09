//! Operators' keys, and the log of what was changed with them.

use axum::{Json, http::StatusCode};
use doorbuster_core::KeyName;
use doorbuster_ledger::{LogEntry, OperatorKey, Scope};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::{
    Api, Routes, State,
    auth::Operator,
    input::{Id, JsonBody, Named, Query},
    lists::{List, Paging},
    problem::Problem,
};

type LogAnswer = Result<Json<List<LogEntry>>, Problem>;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: KeyName,
    pub scope: Scope,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IssuedKey {
    #[serde(flatten)]
    pub record: OperatorKey,
    /// Shown this once.
    pub key: String,
}

impl Named for KeyName {
    const NOUN: &str = "key";
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_key, list_keys))
        .routes(routes!(revoke_key))
        .routes(routes!(read_log))
        .routes(routes!(read_log_of_key))
}

/// Issue a key
///
/// It works on this node at once, and on the others within a second.
#[utoipa::path(
    post, path = "/v1/admin/keys", tag = "operators", security(("operator" = [])), request_body = NewKey,
    responses((status = CREATED, description = "The key", body = IssuedKey)),
)]
async fn create_key(
    _: Operator,
    api: State,
    JsonBody(new): JsonBody<NewKey>,
) -> Result<(StatusCode, Json<IssuedKey>), Problem> {
    let (record, key) = api.operator_keys.issue(new.name, new.scope).await?;
    Ok((StatusCode::CREATED, Json(IssuedKey { record, key })))
}

/// The issued keys, live and revoked
#[utoipa::path(
    get, path = "/v1/admin/keys", tag = "operators", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of keys", body = List<OperatorKey>)),
)]
async fn list_keys(_: Operator, api: State, Query(paging): Query<Paging>) -> Result<Json<List<OperatorKey>>, Problem> {
    Ok(Json(api.engine.ledger().operator_keys(paging.cursor()?, paging.limit()?).await?.into()))
}

/// Revoke a key
///
/// It stops working on this node at once, and on the others within a second.
#[utoipa::path(
    post, path = "/v1/admin/keys/{key}/revoke", tag = "operators", security(("operator" = [])),
    params(("key" = KeyName, Path)), responses((status = OK, description = "The revoked key", body = OperatorKey)),
)]
async fn revoke_key(_: Operator, api: State, Id(name): Id<KeyName>) -> Result<Json<OperatorKey>, Problem> {
    Ok(Json(api.operator_keys.revoke(name).await?))
}

/// Who changed what, the newest first
#[utoipa::path(
    get, path = "/v1/admin/log", tag = "operators", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of entries", body = List<LogEntry>)),
)]
async fn read_log(_: Operator, api: State, Query(paging): Query<Paging>) -> LogAnswer {
    entries(&api, None, &paging).await
}

/// What was changed with one key, the newest first
#[utoipa::path(
    get, path = "/v1/admin/keys/{key}/log", tag = "operators", security(("operator" = [])),
    params(("key" = KeyName, Path), Paging),
    responses((status = OK, description = "A page of entries", body = List<LogEntry>)),
)]
async fn read_log_of_key(_: Operator, api: State, Id(name): Id<KeyName>, Query(paging): Query<Paging>) -> LogAnswer {
    entries(&api, Some(name), &paging).await
}

async fn entries(api: &Api, key: Option<KeyName>, paging: &Paging) -> LogAnswer {
    api.operator_log.flush().await;
    Ok(Json(api.engine.ledger().operator_log(key, paging.cursor()?, paging.limit()?).await?.into()))
}
