//! The charges and refunds that need a person.

use axum::Json;
use doorbuster_core::{CheckoutCommand, Order, OrderId, ProviderCommand, Resolution};
use doorbuster_ledger::PaymentProblem;
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::{Cashier, Operator},
    input::{Id, JsonBody, Query},
    lists::{List, Paging},
    problem::Problem,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_payment_problems)).routes(routes!(resolve_payment_problem))
}

/// Charges and refunds that need a person, by checkout
#[utoipa::path(
    get, path = "/v1/admin/payment-problems", tag = "operators", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of checkouts", body = List<PaymentProblem>)),
)]
async fn list_payment_problems(
    _: Cashier,
    api: State,
    Query(paging): Query<Paging>,
) -> Result<Json<List<PaymentProblem>>, Problem> {
    Ok(Json(api.engine.ledger().payment_problems(paging.cursor()?, paging.limit()?).await?.into()))
}

/// Retry a charge or refund that has a problem, or record that a person settled it
///
/// One that has no problem stays as it is.
#[utoipa::path(
    post, path = "/v1/admin/orders/{id}/resolutions", tag = "operators", security(("operator" = [])),
    params(("id" = OrderId, Path)), request_body = Resolution,
    responses((status = OK, description = "The order", body = Order)),
)]
async fn resolve_payment_problem(
    _: Operator,
    api: State,
    Id(id): Id<OrderId>,
    JsonBody(resolution): JsonBody<Resolution>,
) -> Result<Json<Order>, Problem> {
    let command = CheckoutCommand::Provider(Box::new(ProviderCommand::Resolve(resolution)));
    Ok(Json(api.engine.change_order(id, None, command).await?))
}
