//! A buyer's place in a sale's line.

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, StatusCode, header::CACHE_CONTROL},
    response::{IntoResponse, Response},
};
use doorbuster_core::{Place, Quantity, SaleId, Sku, Wish};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    engine::Entrant,
    guard::ChallengeAnswer,
    http::{
        Api, Routes, State,
        auth::{Buyer, Peer, Visitor},
        input::{BuyerBody, Id},
        problem::{Problem, respond},
    },
};

/// So that its buffer is allocated once.
const PLACE_BYTES_USUAL: usize = 192;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Joining {
    /// Required where the sale has several items.
    sku: Option<Sku>,
    /// 1 if left out.
    #[serde(default)]
    quantity: Quantity,
    /// Required where the sale sets a challenge.
    challenge: Option<ChallengeAnswer>,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(join_line, check_place, leave_line))
}

/// Join the line
///
/// A buyer has one place in a sale, and gets that place however often they ask.
#[utoipa::path(
    post, path = "/v1/sales/{sale}/line", tag = "buyers", security(("buyer" = [])), params(("sale" = SaleId, Path)),
    request_body = Option<Joining>, responses((status = OK, description = "The buyer's place", body = Place)),
)]
async fn join_line(
    Visitor(buyer, origin): Visitor,
    api: State,
    Id(sale): Id<SaleId>,
    BuyerBody(joining): BuyerBody<Joining>,
) -> Result<Json<Place>, Problem> {
    api.rate_limits.check_purchase(api.engine.now())?;
    let Joining { sku, quantity, challenge } = joining;
    let entrant = Entrant { sale, buyer, wish: Wish { sku, quantity, metadata: None }, origin, answer: challenge };
    Ok(Json(api.engine.join_line(entrant).await?))
}

/// My place in the line
///
/// It is answered from memory.
#[utoipa::path(
    get, path = "/v1/sales/{sale}/line", tag = "buyers", security(("buyer" = [])), params(("sale" = SaleId, Path)),
    responses((status = OK, description = "The buyer's place", body = Place)),
)]
async fn check_place(Buyer(buyer): Buyer, api: State, Id(sale): Id<SaleId>) -> Result<Json<Place>, Problem> {
    Ok(Json(api.engine.place_in_line(&sale, &buyer, api.engine.now()).await?))
}

/// [`check_place`] for the usual spelling of its path, which a whole crowd polls.
pub(in crate::http) async fn place_ahead_of_router(
    api: &Api,
    sale: &SaleId,
    headers: &HeaderMap,
    peer: Peer,
) -> Response {
    api.engine.metrics().place_checks.inc();
    let now = api.engine.now();
    let place = async { api.engine.place_in_line(sale, &api.buyer(headers, peer, now)?.buyer, now).await };
    let mut response = match place.await {
        Ok(place) => {
            let mut json = Vec::with_capacity(PLACE_BYTES_USUAL);
            serde_json::to_writer(&mut json, &place).expect("a place is JSON");
            respond(StatusCode::OK, "application/json", json.into())
        }
        Err(refusal) => Problem::from(refusal).into_response(),
    };
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Leave the line
///
/// Any units that were set aside go to the next in line.
#[utoipa::path(
    delete, path = "/v1/sales/{sale}/line", tag = "buyers", security(("buyer" = [])), params(("sale" = SaleId, Path)),
    responses((status = OK, description = "The place that was given up", body = Place)),
)]
async fn leave_line(Buyer(buyer): Buyer, api: State, Id(sale): Id<SaleId>) -> Result<Json<Place>, Problem> {
    Ok(Json(api.engine.leave_line(&sale, &buyer).await?))
}
