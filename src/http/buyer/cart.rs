//! A buyer's cart, and checking out.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use doorbuster_core::{Currency, Moment, Money, Order, OrderId, Quantity, Refusal, SaleId, Sku, owed};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    engine::Basket,
    http::{
        Routes, State,
        auth::{Buyer, Visitor},
        input::{Id, SmallJson, idempotency_key},
        problem::Problem,
    },
    shop::Cart,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LineSetting {
    sale: SaleId,
    sku: Sku,
    /// 0 removes the line.
    #[schema(minimum = 0, maximum = 10000)]
    quantity: i64,
}

/// Orders that are paid, cancelled and expired together, through any one of them.
#[derive(Serialize, ToSchema)]
struct CheckoutView {
    /// That of its first order.
    id: OrderId,
    /// What there is to pay for all of them.
    amount: Money,
    currency: Currency,
    #[schema(required)]
    expires_at: Option<Moment>,
    orders: Vec<Order>,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_cart))
        .routes(routes!(set_cart_line))
        .routes(routes!(check_out))
        .routes(routes!(get_checkout))
}

/// My cart, at today's prices
#[utoipa::path(
    get, path = "/v1/cart", tag = "buyers", security(("buyer" = [])),
    responses((status = OK, description = "The cart", body = Cart)),
)]
async fn show_cart(Buyer(buyer): Buyer, api: State) -> Result<Json<Cart>, Problem> {
    Ok(Json(api.carts.show(&buyer).await?))
}

/// Set how many of an item are in my cart
#[utoipa::path(
    post, path = "/v1/cart/lines", tag = "buyers", security(("buyer" = [])), request_body = LineSetting,
    responses((status = OK, description = "The cart", body = Cart)),
)]
async fn set_cart_line(
    Buyer(buyer): Buyer,
    api: State,
    SmallJson(line): SmallJson<LineSetting>,
) -> Result<Json<Cart>, Problem> {
    let quantity = (line.quantity != 0).then(|| Quantity::try_from(line.quantity)).transpose();
    let quantity = quantity.map_err(|rule| Refusal::invalid("quantity", format!("{rule}, or 0")))?;
    Ok(Json(api.carts.set(&buyer, line.sale, line.sku, quantity).await?))
}

/// Check out
///
/// Places all the lines or none, and takes them out of the cart. A retry with the same `Idempotency-Key` gets the same
/// checkout.
#[utoipa::path(
    post, path = "/v1/checkouts", tag = "buyers", security(("buyer" = [])), request_body = Basket,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255)),
    responses((status = CREATED, description = "The checkout", body = CheckoutView)),
)]
async fn check_out(
    Visitor(buyer, origin): Visitor,
    api: State,
    headers: HeaderMap,
    SmallJson(basket): SmallJson<Basket>,
) -> Result<(StatusCode, Json<CheckoutView>), Problem> {
    api.rate_limits.check_purchase(api.engine.now())?;
    let orders = api.carts.check_out(&buyer, &origin, basket, idempotency_key(&headers)?).await?;
    Ok((StatusCode::CREATED, Json(CheckoutView::of(orders)?)))
}

/// The checkout that one of my orders is part of
#[utoipa::path(
    get, path = "/v1/checkouts/{id}", tag = "buyers", security(("buyer" = [])), params(("id" = OrderId, Path)),
    responses((status = OK, description = "The checkout", body = CheckoutView)),
)]
async fn get_checkout(Buyer(buyer): Buyer, api: State, Id(id): Id<OrderId>) -> Result<Json<CheckoutView>, Problem> {
    Ok(Json(CheckoutView::of(api.engine.orders_placed_with(id, Some(&buyer)).await?)?))
}

impl CheckoutView {
    fn of(orders: Vec<Order>) -> Result<Self, Refusal> {
        let first = orders.first().ok_or(Refusal::NotFound("order"))?;
        Ok(Self {
            id: first.checkout_id(),
            amount: owed(&orders),
            currency: first.currency,
            expires_at: first.expires_at,
            orders,
        })
    }
}
