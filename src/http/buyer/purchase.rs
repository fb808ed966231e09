//! The route that the crowd calls.

use axum::{
    extract::{Path, Request, rejection::PathRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use doorbuster_core::{Order, Refusal, RefusalCode, SaleId, Wish};
use hyper::body::Body;
use utoipa_axum::routes;

use super::tickets::{Queued, still_queued};
use crate::{
    engine::{Attempt, Failure, Purchase},
    guard::Origin,
    http::{
        Api, Routes, State,
        auth::{Peer, Visitor},
        input::{BuyerBody, Id, idempotency_key},
        problem::{Problem, respond},
    },
};

/// Of a rendered order with no metadata, so that its buffer is allocated once.
const ORDER_BYTES_USUAL: usize = 384;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(buy)).routes(routes!(buy_with_pass))
}

/// Buy
///
/// The answer is 201 only once the order is on disk. A retry with the same `Idempotency-Key` gets the same order,
/// as it is now, even after the sale has sold out, paused or ended.
#[utoipa::path(
    post, path = "/v1/sales/{sale}/orders", tag = "buyers", security(("buyer" = [])),
    params(("sale" = SaleId, Path), ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255)),
    request_body(content = Option<Wish>, description = "May be empty where the sale has one item"),
    responses(
        (status = CREATED, description = "The order", body = Order),
        (status = ACCEPTED, description = "With RabbitMQ: the claim is queued, and `Location` names its ticket", body = Queued),
    ),
)]
async fn buy(api: State, peer: Peer, sale: Result<Id<SaleId>, Problem>, request: Request) -> Response {
    purchase(&api, sale.map(|Id(sale)| sale).ok(), None, request, peer).await
}

/// Buy at my hidden address
///
/// The same as buying at the plain one, which a sale that hides its address refuses.
#[utoipa::path(
    post, path = "/v1/sales/{sale}/orders/{pass}", tag = "buyers", security(("buyer" = [])),
    params(
        ("sale" = SaleId, Path), ("pass" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255),
    ),
    request_body(content = Option<Wish>, description = "May be empty where the sale has one item"),
    responses(
        (status = CREATED, description = "The order", body = Order),
        (status = ACCEPTED, description = "With RabbitMQ: the claim is queued, and `Location` names its ticket", body = Queued),
    ),
)]
async fn buy_with_pass(
    api: State,
    peer: Peer,
    path: Result<Path<(SaleId, String)>, PathRejection>,
    request: Request,
) -> Response {
    let (sale, pass) = path.ok().map(|Path(both)| both).unzip();
    purchase(&api, sale, pass, request, peer).await
}

/// `sale` is `None` where the path holds no valid id.
pub(in crate::http) async fn purchase<B>(
    api: &Api,
    sale: Option<SaleId>,
    pass: Option<String>,
    request: Request<B>,
    peer: Peer,
) -> Response
where
    B: Body<Error: std::error::Error + Send + Sync + 'static>,
{
    let metrics = api.engine.metrics();
    match attempt(api, sale, pass, request, peer).await {
        Ok(Purchase::Queued(ticket)) => {
            metrics.claims_queued.inc();
            still_queued(ticket)
        }
        Ok(Purchase::Order(order)) => {
            metrics.claims_won.inc();
            let mut json = Vec::with_capacity(ORDER_BYTES_USUAL);
            serde_json::to_writer(&mut json, &order).expect("an order is JSON");
            respond(StatusCode::CREATED, "application/json", json.into())
        }
        Err(problem) => {
            let counter = match &problem {
                Problem::Engine(Failure::Refused(refusal)) => metrics.claims_refused(refusal.code()),
                Problem::Engine(Failure::OutcomeUnknown) => &metrics.claims_unknown,
                Problem::Engine(Failure::Internal) => &metrics.claims_failed,
                _ => metrics.claims_refused(RefusalCode::Invalid),
            };
            counter.inc();
            problem.into_response()
        }
    }
}

async fn attempt<B>(
    api: &Api,
    sale: Option<SaleId>,
    pass: Option<String>,
    request: Request<B>,
    peer: Peer,
) -> Result<Purchase, Problem>
where
    B: Body<Error: std::error::Error + Send + Sync + 'static>,
{
    let mut now = api.engine.now();
    let Visitor(buyer, origin) = api.visitor(request.headers(), peer, now)?;
    api.rate_limits.check_purchase(now)?;
    let sale = sale.ok_or(Refusal::NotFound("sale"))?;
    if request.uri().query().is_some_and(|query| !query.is_empty()) {
        return Err(Refusal::invalid("query", "is not read: `sku` and `quantity` go in a JSON body").into());
    }
    let key = idempotency_key(request.headers())?;
    let (body, mut wish) = (request.into_body(), Wish::default());
    if !body.is_end_stream() {
        BuyerBody(wish) = Box::pin(BuyerBody::read(body)).await?;
        now = api.engine.now();
    }
    Ok(api.engine.buy(Attempt { sale, buyer, wish, key, origin: Origin { pass, ..origin } }, now).await?)
}
