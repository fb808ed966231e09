//! A buyer's own orders, and the coupons that they gave.

use axum::Json;
use doorbuster_core::{Coupon, ExtrasCommand, Order, OrderId, PostalAddress};
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::Buyer,
    input::{Id, Query, SmallJson},
    lists::{List, Paging},
    problem::Problem,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_my_orders))
        .routes(routes!(get_my_order))
        .routes(routes!(cancel_my_order))
        .routes(routes!(give_address))
        .routes(routes!(list_my_coupons))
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

/// Give the address for one of my orders, and those placed with it
///
/// It can be changed until they are paid.
#[utoipa::path(
    post, path = "/v1/orders/{id}/address", tag = "buyers", security(("buyer" = [])), params(("id" = OrderId, Path)),
    request_body = PostalAddress, responses((status = OK, description = "The order", body = Order)),
)]
async fn give_address(
    Buyer(buyer): Buyer,
    api: State,
    Id(id): Id<OrderId>,
    SmallJson(address): SmallJson<PostalAddress>,
) -> Result<Json<Order>, Problem> {
    let command = ExtrasCommand::Address { address, by_operator: false };
    Ok(Json(api.engine.change_order(id, Some(&buyer), command.into()).await?))
}

/// My coupons, the newest first
///
/// `limit` counts the orders that are looked through, so a page may be short and not the last.
#[utoipa::path(
    get, path = "/v1/coupons", tag = "buyers", security(("buyer" = [])), params(Paging),
    responses((status = OK, description = "A page of coupons", body = List<Coupon>)),
)]
async fn list_my_coupons(
    Buyer(buyer): Buyer,
    api: State,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Coupon>>, Problem> {
    Ok(Json(api.engine.coupons_of(buyer, paging.cursor()?, paging.limit()?).await?.into()))
}
