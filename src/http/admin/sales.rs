//! Creating, reading and steering sales.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use doorbuster_core::{Refusal, Restock, SaleCommand, SaleEdit, SaleId, SaleTerms};
use doorbuster_ledger::{Page, SaleAudit};
use utoipa_axum::routes;

use super::SaleCounts;
use crate::http::{
    Api, Routes, State,
    auth::Operator,
    input::{Id, JsonBody, Query, idempotency_key},
    lists::{List, Paging},
    problem::Problem,
};

type SaleAnswer = Result<Json<SaleCounts>, Problem>;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_sale, list_sales))
        .routes(routes!(get_sale, edit_sale))
        .routes(routes!(pause_sale))
        .routes(routes!(resume_sale))
        .routes(routes!(end_sale))
        .routes(routes!(restock_sale))
        .routes(routes!(audit_sale))
}

/// Create a sale
#[utoipa::path(
    post, path = "/v1/admin/sales", tag = "operators", security(("operator" = [])), request_body = SaleTerms,
    responses((status = CREATED, description = "The sale, live on this node", body = SaleCounts)),
)]
async fn create_sale(
    _: Operator,
    api: State,
    JsonBody(terms): JsonBody<SaleTerms>,
) -> Result<(StatusCode, Json<SaleCounts>), Problem> {
    api.payments.check_terms(&terms)?;
    let sale = api.engine.create_sale(terms).await?;
    Ok((StatusCode::CREATED, Json(SaleCounts::of(sale, api.engine.now()))))
}

/// List sales, in the order of their ids
///
/// Rehearsals are left out.
#[utoipa::path(
    get, path = "/v1/admin/sales", tag = "operators", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of sales", body = List<SaleCounts>)),
)]
async fn list_sales(_: Operator, api: State, Query(paging): Query<Paging>) -> Result<Json<List<SaleCounts>>, Problem> {
    let ledger = api.engine.ledger();
    let ids = ledger.sale_ids(paging.cursor()?, false, paging.limit()?).await?;
    let rows = ledger.sales(ids.rows).await?.into_iter().map(|sale| SaleCounts::of(sale, api.engine.now())).collect();
    Ok(Json(Page { rows, next: ids.next }.into()))
}

/// A sale with its exact counts
#[utoipa::path(
    get, path = "/v1/admin/sales/{sale}", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path)), responses((status = OK, description = "The sale", body = SaleCounts)),
)]
async fn get_sale(_: Operator, api: State, Id(id): Id<SaleId>) -> SaleAnswer {
    let sale = api.engine.ledger().sale(id).await?.ok_or(Refusal::NotFound("sale"))?;
    Ok(Json(SaleCounts::of(sale, api.engine.now())))
}

/// Edit a sale
///
/// Orders keep the price and the hold that they were placed with. Stock changes only through a restock.
#[utoipa::path(
    patch, path = "/v1/admin/sales/{sale}", tag = "operators", security(("operator" = [])), request_body = SaleEdit,
    params(("sale" = SaleId, Path)), responses((status = OK, description = "The sale", body = SaleCounts)),
)]
async fn edit_sale(_: Operator, api: State, Id(id): Id<SaleId>, JsonBody(edit): JsonBody<SaleEdit>) -> SaleAnswer {
    // Any other edit must pass even if a provider has since been removed.
    let changes_prices = !edit.items.is_empty() || edit.rules.shipping.is_some();
    if changes_prices || edit.rules.payment_methods.is_some() || edit.rules.checkout_url.is_some() {
        let sale = api.engine.ledger().sale(id.clone()).await?.ok_or(Refusal::NotFound("sale"))?;
        api.payments.check_sale(&edit.applied_to(&sale, sale.time(api.engine.now()))?)?;
    }
    operate(&api, id, SaleCommand::Edit(Box::new(edit))).await
}

/// Pause a sale
///
/// New claims are refused. Holds still run out, and can still be paid or cancelled.
#[utoipa::path(
    post, path = "/v1/admin/sales/{sale}/pause", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path)), responses((status = OK, description = "The sale", body = SaleCounts)),
)]
async fn pause_sale(_: Operator, api: State, Id(id): Id<SaleId>) -> SaleAnswer {
    operate(&api, id, SaleCommand::Pause).await
}

/// Resume a paused sale
#[utoipa::path(
    post, path = "/v1/admin/sales/{sale}/resume", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path)), responses((status = OK, description = "The sale", body = SaleCounts)),
)]
async fn resume_sale(_: Operator, api: State, Id(id): Id<SaleId>) -> SaleAnswer {
    operate(&api, id, SaleCommand::Resume).await
}

/// End a sale for good
///
/// Holds can still be paid.
#[utoipa::path(
    post, path = "/v1/admin/sales/{sale}/end", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path)), responses((status = OK, description = "The sale", body = SaleCounts)),
)]
async fn end_sale(_: Operator, api: State, Id(id): Id<SaleId>) -> SaleAnswer {
    operate(&api, id, SaleCommand::End).await
}

/// Add stock to an item, or take available units away
#[utoipa::path(
    post, path = "/v1/admin/sales/{sale}/restock", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path), ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255)),
    request_body = Restock, responses((status = OK, description = "The sale", body = SaleCounts)),
)]
async fn restock_sale(
    _: Operator,
    api: State,
    Id(id): Id<SaleId>,
    headers: HeaderMap,
    JsonBody(restock): JsonBody<Restock>,
) -> SaleAnswer {
    operate(&api, id, SaleCommand::Restock(restock, idempotency_key(&headers)?)).await
}

/// Recompute a sale's books from its orders
#[utoipa::path(
    get, path = "/v1/admin/sales/{sale}/audit", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path)), responses((status = OK, description = "What the audit found", body = SaleAudit)),
)]
async fn audit_sale(_: Operator, api: State, Id(id): Id<SaleId>) -> Result<Json<SaleAudit>, Problem> {
    Ok(Json(api.engine.ledger().audit(id).await?.ok_or(Refusal::NotFound("sale"))?))
}

async fn operate(api: &Api, id: SaleId, command: SaleCommand) -> SaleAnswer {
    Ok(Json(SaleCounts::of(api.engine.operate(id, command).await?, api.engine.now())))
}
