//! Reading orders, and reporting the money for them.

use axum::Json;
use doorbuster_core::{
    Charge, CheckoutCommand, Money, Order, OrderId, Payment, PaymentReport, Refund, RefundReport, Refusal, SaleId, owed,
};
use doorbuster_ledger::CheckoutRecord;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::{Cashier, Operator},
    input::{Id, JsonBody, Query},
    lists::{List, Paging},
    problem::Problem,
};

type OrderAnswer = Result<Json<Order>, Problem>;

/// An order with the money that came and went for it.
#[derive(Serialize, ToSchema)]
struct OrderRecord {
    #[serde(flatten)]
    order: Order,
    /// What a payment must be: the `amount` of this order and of any that were placed with it.
    checkout_amount: Money,
    charges: Vec<Charge>,
    payments: Vec<Payment>,
    refunds: Vec<Refund>,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_orders))
        .routes(routes!(get_order))
        .routes(routes!(cancel_order))
        .routes(routes!(report_payment))
        .routes(routes!(report_refund))
        .routes(routes!(list_refunds_due))
}

/// A sale's orders, in the order in which they were placed
#[utoipa::path(
    get, path = "/v1/admin/sales/{sale}/orders", tag = "operators", security(("operator" = [])),
    params(("sale" = SaleId, Path), Paging),
    responses((status = OK, description = "A page of orders", body = List<Order>)),
)]
async fn list_orders(
    _: Operator,
    api: State,
    Id(sale): Id<SaleId>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Order>>, Problem> {
    api.engine.view_sale(&sale).await?;
    Ok(Json(api.engine.ledger().orders_of_sale(sale, paging.cursor()?.unwrap_or(0), paging.limit()?).await?.into()))
}

/// An order with its payments and refunds
#[utoipa::path(
    get, path = "/v1/admin/orders/{id}", tag = "operators", security(("operator" = [])),
    params(("id" = OrderId, Path)), responses((status = OK, description = "The order", body = OrderRecord)),
)]
async fn get_order(_: Cashier, api: State, Id(id): Id<OrderId>) -> Result<Json<OrderRecord>, Problem> {
    let CheckoutRecord { orders, charges, payments, refunds } = api.engine.ledger().checkout_record(id).await?;
    let checkout_amount = owed(&orders);
    let order = orders.into_iter().find(|order| order.id == id).ok_or(Refusal::NotFound("order"))?;
    Ok(Json(OrderRecord { order, checkout_amount, charges, payments, refunds }))
}

/// Cancel a held order
#[utoipa::path(
    post, path = "/v1/admin/orders/{id}/cancel", tag = "operators", security(("operator" = [])),
    params(("id" = OrderId, Path)), responses((status = OK, description = "The cancelled order", body = Order)),
)]
async fn cancel_order(_: Operator, api: State, Id(id): Id<OrderId>) -> OrderAnswer {
    Ok(Json(api.payments.cancel(id, None).await?))
}

/// Report a payment
///
/// The same reference again changes nothing. A payment after expiry revives the order if stock and the limit
/// allow. One that cannot be honoured is recorded, and answered 409 `refund_due`.
#[utoipa::path(
    post, path = "/v1/admin/orders/{id}/payments", tag = "operators", security(("operator" = [])),
    params(("id" = OrderId, Path)), request_body = PaymentReport,
    responses((status = OK, description = "The paid order", body = Order)),
)]
async fn report_payment(
    _: Cashier,
    api: State,
    Id(id): Id<OrderId>,
    JsonBody(report): JsonBody<PaymentReport>,
) -> OrderAnswer {
    Ok(Json(api.engine.change_order(id, None, CheckoutCommand::Pay(report)).await?))
}

/// Refund an order, or report a refund
///
/// Of a paid order, or of a payment that is `refund_due`. The same reference again changes nothing. Money that a
/// provider took is sent back through it.
#[utoipa::path(
    post, path = "/v1/admin/orders/{id}/refunds", tag = "operators", security(("operator" = [])),
    params(("id" = OrderId, Path)), request_body = RefundReport,
    responses((status = OK, description = "The order", body = Order)),
)]
async fn report_refund(
    _: Cashier,
    api: State,
    Id(id): Id<OrderId>,
    JsonBody(report): JsonBody<RefundReport>,
) -> OrderAnswer {
    Ok(Json(api.engine.change_order(id, None, CheckoutCommand::Refund(id, report)).await?))
}

/// Payments that bought nothing and have not been refunded
#[utoipa::path(
    get, path = "/v1/admin/refunds-due", tag = "operators", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of payments", body = List<Payment>)),
)]
async fn list_refunds_due(
    _: Cashier,
    api: State,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Payment>>, Problem> {
    Ok(Json(api.engine.ledger().payments_due(paging.cursor()?, paging.limit()?).await?.into()))
}
