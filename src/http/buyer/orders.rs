//! A buyer's own orders.

use axum::Json;
use doorbuster_core::{Order, OrderId};
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::Buyer,
    input::{Id, Query},
    lists::{List, Paging},
    problem::Problem,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_my_orders)).routes(routes!(get_my_order)).routes(routes!(cancel_my_order))
}

/// My orders, the newest first
#[utoipa::path(
    get, path = "/v1/orders", tag = "buyers", security(("buyer" = [])), params(Paging),
    responses((status = OK, description = "A page of orders", body = List<Order>)),
)]
async fn list_my_orders(
    Buyer(buyer): Buyer,
    api: State,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Order>>, Problem> {
    Ok(Json(api.engine.ledger().orders_of_buyer(buyer, paging.cursor()?, paging.limit()?).await?.into()))
}

/// One of my orders
#[utoipa::path(
    get, path = "/v1/orders/{id}", tag = "buyers", security(("buyer" = [])), params(("id" = OrderId, Path)),
    responses((status = OK, description = "The order", body = Order)),
)]
async fn get_my_order(Buyer(buyer): Buyer, api: State, Id(id): Id<OrderId>) -> Result<Json<Order>, Problem> {
    Ok(Json(api.engine.order(id, Some(&buyer)).await?))
}

/// Cancel one of my held orders
///
/// Its open charge is closed first, and its units go back on sale. Cancelling it again changes nothing.
#[utoipa::path(
    post, path = "/v1/orders/{id}/cancel", tag = "buyers", security(("buyer" = [])), params(("id" = OrderId, Path)),
    responses((status = OK, description = "The cancelled order", body = Order)),
)]
async fn cancel_my_order(Buyer(buyer): Buyer, api: State, Id(id): Id<OrderId>) -> Result<Json<Order>, Problem> {
    Ok(Json(api.payments.cancel(id, Some(&buyer)).await?))
}
