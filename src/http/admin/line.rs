//! A sale's line as operators see it, and striking entries from it.

use axum::Json;
use doorbuster_core::{BuyerId, Entry, Moment, Note, PublishedEntry, Quantity, Refusal, SaleId};
use doorbuster_ledger::Page;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::Operator,
    input::{Id, JsonBody, Query},
    lists::{List, Paging},
    problem::Problem,
};

const STRIKES_MAX: usize = 10_000;

#[derive(Serialize, ToSchema)]
struct EntryRecord {
    #[serde(flatten)]
    published: PublishedEntry,
    buyer: BuyerId,
    quantity: Quantity,
    joined_at: Moment,
    /// Why it was struck.
    #[schema(required)]
    reason: Option<Note>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Strike {
    /// At most 10,000.
    buyers: Vec<BuyerId>,
    reason: Note,
}

#[derive(Serialize, ToSchema)]
struct Struck {
    /// How many of the buyers had an entry that was not yet struck.
    struck: usize,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_entries)).routes(routes!(strike_entries))
}

/// The line's entries, in the order in which they came
#[utoipa::path(
    get, path = "/v1/admin/sales/{sale}/line", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path), Paging), responses((status = OK, description = "A page of entries", body = List<EntryRecord>)),
)]
async fn list_entries(
    _: Operator,
    api: State,
    Id(id): Id<SaleId>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<EntryRecord>>, Problem> {
    let ledger = api.engine.ledger();
    let Page { rows, next } = ledger.entries(id.clone(), paging.cursor()?.unwrap_or(0), paging.limit()?).await?;
    let sale = ledger.sale(id).await?.ok_or(Refusal::NotFound("sale"))?;
    let record = |entry: Entry| {
        let published = PublishedEntry::of(&entry, &sale)?;
        Some(EntryRecord {
            published,
            buyer: entry.buyer,
            quantity: entry.quantity,
            joined_at: entry.joined_at,
            reason: entry.note,
        })
    };
    Ok(Json(Page { rows: rows.into_iter().filter_map(record).collect(), next }.into()))
}

/// Strike entries before the draw
///
/// The published draw shows each as struck, and its buyer cannot join again.
#[utoipa::path(
    post, path = "/v1/admin/sales/{sale}/line/strikes", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path)), request_body = Strike, responses((status = OK, description = "How many were struck", body = Struck)),
)]
async fn strike_entries(
    _: Operator,
    api: State,
    Id(sale): Id<SaleId>,
    JsonBody(strike): JsonBody<Strike>,
) -> Result<Json<Struck>, Problem> {
    if strike.buyers.len() > STRIKES_MAX {
        return Err(Refusal::invalid("buyers", format!("are at most {STRIKES_MAX} in one call")).into());
    }
    Ok(Json(Struck { struck: api.engine.strike(sale, strike.buyers, strike.reason).await? }))
}
