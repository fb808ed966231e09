//! What anyone may see of a line, to check its draw. It names no buyer.

use axum::Json;
use doorbuster_core::{DrawRecord, PublishedEntry, Refusal, SaleId};
use doorbuster_ledger::Page;
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::Stranger,
    input::{Id, Query},
    lists::{List, Paging},
    problem::Problem,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(view_draw)).routes(routes!(list_drawn_entries))
}

/// The commitment to the draw's seed, and after the draw the seed
#[utoipa::path(
    get, path = "/v1/sales/{sale}/draw", tag = "buyers", params(("sale" = SaleId, Path)),
    responses((status = OK, description = "The draw", body = DrawRecord)),
)]
async fn view_draw(api: State, Id(sale): Id<SaleId>) -> Result<Json<DrawRecord>, Problem> {
    Ok(Json(DrawRecord::of(&*api.engine.view_sale(&sale).await?)?))
}

/// The line's entries, in the order of their numbers
#[utoipa::path(
    get, path = "/v1/sales/{sale}/draw/entries", tag = "buyers", params(("sale" = SaleId, Path), Paging),
    responses((status = OK, description = "A page of entries", body = List<PublishedEntry>)),
)]
async fn list_drawn_entries(
    _: Stranger,
    api: State,
    Id(id): Id<SaleId>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<PublishedEntry>>, Problem> {
    let sale = api.engine.view_sale(&id).await?;
    DrawRecord::of(&sale)?;
    let Page { rows, next } = api.engine.ledger().entries(id, paging.cursor()?.unwrap_or(0), paging.limit()?).await?;
    // An entry for an item that this node has yet to hear of.
    let rows = rows.iter().map(|entry| PublishedEntry::of(entry, &sale)).collect::<Option<_>>().ok_or(Refusal::Busy)?;
    Ok(Json(Page { rows, next }.into()))
}
