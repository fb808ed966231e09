//! Coupons, for the shop's own checkout.

use axum::Json;
use doorbuster_core::{Coupon, CouponCode, Reference};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::Cashier,
    input::{Id, JsonBody, Named},
    problem::Problem,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Redemption {
    /// The shop's own id for the purchase that it is spent on.
    reference: Reference,
}

impl Named for CouponCode {
    const NOUN: &str = "coupon";
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_coupon)).routes(routes!(redeem_coupon))
}

/// Look a coupon up by its code
#[utoipa::path(
    get, path = "/v1/admin/coupons/{code}", tag = "operators", security(("operator" = [])),
    params(("code" = CouponCode, Path)), responses((status = OK, description = "The coupon", body = Coupon)),
)]
async fn get_coupon(_: Cashier, api: State, Id(code): Id<CouponCode>) -> Result<Json<Coupon>, Problem> {
    Ok(Json(api.engine.coupon(code).await?))
}

/// Redeem a coupon
///
/// The same reference again changes nothing. Any other is then refused as `coupon_unusable`.
#[utoipa::path(
    post, path = "/v1/admin/coupons/{code}/redemptions", tag = "operators", security(("operator" = [])),
    params(("code" = CouponCode, Path)), request_body = Redemption,
    responses((status = OK, description = "The redeemed coupon", body = Coupon)),
)]
async fn redeem_coupon(
    _: Cashier,
    api: State,
    Id(code): Id<CouponCode>,
    JsonBody(redemption): JsonBody<Redemption>,
) -> Result<Json<Coupon>, Problem> {
    Ok(Json(api.engine.redeem_coupon(code, redemption.reference).await?))
}
