//! Challenges, and the hidden buy address that passing one earns.

use axum::Json;
use doorbuster_core::{Moment, SaleId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    guard::{Challenge, ChallengeAnswer, ChallengeKind},
    http::{
        Routes, State,
        auth::Visitor,
        input::{BuyerBody, Id},
        problem::Problem,
    },
};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ChallengeRequest {
    /// `image` if left out.
    #[serde(default)]
    kind: ChallengeKind,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PassRequest {
    /// Required where the sale sets a challenge.
    challenge: Option<ChallengeAnswer>,
}

#[derive(Serialize, ToSchema)]
struct Pass {
    /// Where this buyer, and nobody else, may post their purchase.
    buy_path: String,
    expires_at: Moment,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(fetch_challenge)).routes(routes!(fetch_pass))
}

/// Fetch a challenge
///
/// It is for this buyer and this sale, lasts three minutes, and can be answered once.
#[utoipa::path(
    post, path = "/v1/sales/{sale}/challenges", tag = "buyers", security(("buyer" = [])), params(("sale" = SaleId, Path)),
    request_body = Option<ChallengeRequest>, responses((status = OK, description = "The challenge", body = Challenge)),
)]
async fn fetch_challenge(
    Visitor(buyer, origin): Visitor,
    api: State,
    Id(sale): Id<SaleId>,
    BuyerBody(request): BuyerBody<ChallengeRequest>,
) -> Result<Json<Challenge>, Problem> {
    Ok(Json(api.engine.set_challenge(&sale, &buyer, &origin, request.kind).await?))
}

/// Fetch my buy address
///
/// It is given only while the sale is open, and once any challenge is passed.
#[utoipa::path(
    post, path = "/v1/sales/{sale}/passes", tag = "buyers", security(("buyer" = [])), params(("sale" = SaleId, Path)),
    request_body = Option<PassRequest>, responses((status = OK, description = "The address", body = Pass)),
)]
async fn fetch_pass(
    Visitor(buyer, origin): Visitor,
    api: State,
    Id(sale): Id<SaleId>,
    BuyerBody(request): BuyerBody<PassRequest>,
) -> Result<Json<Pass>, Problem> {
    let (pass, expires_at) = api.engine.issue_pass(&sale, &buyer, &origin, request.challenge.as_ref()).await?;
    Ok(Json(Pass { buy_path: format!("/v1/sales/{sale}/orders/{pass}"), expires_at }))
}
