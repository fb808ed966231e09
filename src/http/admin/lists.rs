//! Deny lists and allow lists.

use axum::Json;
use doorbuster_core::{ListEntry, ListEntryFields, ListName, Moment, Refusal};
use doorbuster_ledger::Page;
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

const ENTRIES_PER_CALL_MAX: usize = 10_000;

#[derive(Serialize, ToSchema)]
struct ListSize {
    name: ListName,
    /// Some may have expired.
    entries: usize,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ListEntries {
    /// At most 10,000.
    #[schema(value_type = Vec<ListEntryFields>)]
    entries: Vec<ListEntry>,
}

impl Named for ListName {
    const NOUN: &str = "list: a name is 1 to 64 ASCII letters, digits, `-`, `_` and `.`";
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_lists)).routes(routes!(list_members, add_members)).routes(routes!(remove_members))
}

/// The lists that have entries, in the order of their names
#[utoipa::path(
    get, path = "/v1/admin/lists", tag = "operators", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of lists", body = List<ListSize>)),
)]
async fn list_lists(_: Operator, api: State, Query(paging): Query<Paging>) -> Result<Json<List<ListSize>>, Problem> {
    let after: Option<ListName> = paging.cursor()?;
    let later = api.engine.list_sizes().into_iter().filter(|(name, _)| Some(name) > after.as_ref());
    let rows = later.map(|(name, entries)| ListSize { name, entries }).collect();
    Ok(Json(Page::of(rows, paging.limit()?, |list: &ListSize| list.name.clone()).into()))
}

/// A list's entries that have not expired: addresses, then buyers
#[utoipa::path(
    get, path = "/v1/admin/lists/{list}/entries", tag = "operators", security(("operator" = [])),
    params(("list" = ListName, Path), Paging), responses((status = OK, description = "A page of entries", body = List<ListEntryFields>)),
)]
async fn list_members(
    _: Operator,
    api: State,
    Id(list): Id<ListName>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ListEntry>>, Problem> {
    Ok(Json(api.engine.ledger().list_entries(list, api.engine.now(), paging.cursor()?, paging.limit()?).await?.into()))
}

/// Add entries to a list, or replace them
///
/// A list exists once it has an entry. The one named `deny` applies to every sale.
#[utoipa::path(
    post, path = "/v1/admin/lists/{list}/entries", tag = "operators", security(("operator" = [])),
    params(("list" = ListName, Path)), request_body = ListEntries, responses((status = OK, description = "The list", body = ListSize)),
)]
async fn add_members(
    _: Operator,
    api: State,
    Id(list): Id<ListName>,
    JsonBody(body): JsonBody<ListEntries>,
) -> Result<Json<ListSize>, Problem> {
    let now = api.engine.now();
    if let Some(index) = body.entries.iter().position(|entry| entry.expires_at.is_some_and(|end| end <= now)) {
        return Err(Refusal::invalid(format!("entries[{index}].expires_at"), "is in the past").into());
    }
    put(&api, list, body.entries).await
}

/// Remove entries from a list
#[utoipa::path(
    post, path = "/v1/admin/lists/{list}/removals", tag = "operators", security(("operator" = [])),
    params(("list" = ListName, Path)), request_body = ListEntries, responses((status = OK, description = "The list", body = ListSize)),
)]
async fn remove_members(
    _: Operator,
    api: State,
    Id(list): Id<ListName>,
    JsonBody(mut body): JsonBody<ListEntries>,
) -> Result<Json<ListSize>, Problem> {
    body.entries.iter_mut().for_each(|entry| entry.expires_at = Some(Moment::EPOCH));
    put(&api, list, body.entries).await
}

async fn put(api: &Api, name: ListName, entries: Vec<ListEntry>) -> Result<Json<ListSize>, Problem> {
    if entries.len() > ENTRIES_PER_CALL_MAX {
        return Err(Refusal::invalid("entries", format!("are at most {ENTRIES_PER_CALL_MAX} in one call")).into());
    }
    api.engine.put_list_entries(entries.into_iter().map(|entry| (name.clone(), entry)).collect()).await?;
    let size = api.engine.list_sizes().into_iter().find(|(known, _)| *known == name);
    Ok(Json(ListSize { entries: size.map_or(0, |(_, size)| size), name }))
}
