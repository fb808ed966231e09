//! Correcting an order's address, and reporting that it was shipped.

use axum::Json;
use doorbuster_core::{ExtrasCommand, Order, OrderId, PostalAddress, ShipmentReport};
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::Operator,
    input::{Id, JsonBody},
    problem::Problem,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(correct_address)).routes(routes!(report_shipment))
}

/// Set the address of an order, and of those placed with it, until they are shipped
#[utoipa::path(
    post, path = "/v1/admin/orders/{id}/address", tag = "operators", security(("operator" = [])),
    params(("id" = OrderId, Path)), request_body = PostalAddress, responses((status = OK, description = "The order", body = Order)),
)]
async fn correct_address(
    _: Operator,
    api: State,
    Id(id): Id<OrderId>,
    JsonBody(address): JsonBody<PostalAddress>,
) -> Result<Json<Order>, Problem> {
    Ok(Json(api.engine.change_order(id, None, ExtrasCommand::Address { address, by_operator: true }.into()).await?))
}

/// Report that a paid order was shipped
///
/// The same report again changes nothing, and another corrects it.
#[utoipa::path(
    post, path = "/v1/admin/orders/{id}/shipment", tag = "operators", security(("operator" = [])),
    params(("id" = OrderId, Path)), request_body = ShipmentReport, responses((status = OK, description = "The order", body = Order)),
)]
async fn report_shipment(
    _: Operator,
    api: State,
    Id(id): Id<OrderId>,
    JsonBody(report): JsonBody<ShipmentReport>,
) -> Result<Json<Order>, Problem> {
    Ok(Json(api.engine.change_order(id, None, ExtrasCommand::Ship(id, report).into()).await?))
}
