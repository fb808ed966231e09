//! The route that the crowd calls.

use axum::{
    extract::Request,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use doorbuster_core::{Order, Refusal, RefusalCode, SaleId, Wish};
use hyper::body::Body;
use utoipa_axum::routes;

use super::tickets::{Queued, still_queued};
use crate::{
    engine::{Attempt, Failure, Purchase},
    http::{
        Api, Routes, State,
        auth::Peer,
        input::{Id, idempotency_key, parse_json, read_body},
        problem::{Problem, respond},
    },
};

/// Room for the largest metadata, however it is spaced.
const BODY_BYTES_MAX: usize = 16 * 1024;
/// Of a rendered order with no metadata, so that its buffer is allocated once.
const ORDER_BYTES_USUAL: usize = 384;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(buy))
}

/// Recognises a purchase ahead of the router. Any other spelling of the path reaches [`buy`] through it.
pub(in crate::http) fn sale_of_purchase(method: &Method, path: &str) -> Option<SaleId> {
    let sale = path.strip_prefix("/v1/sales/")?.strip_suffix("/orders")?;
    (method == Method::POST).then(|| sale.parse().ok())?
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
    purchase(&api, sale.map(|Id(sale)| sale).ok(), request, peer).await
}

/// `sale` is `None` where the path holds no valid id.
pub(in crate::http) async fn purchase<B>(api: &Api, sale: Option<SaleId>, request: Request<B>, peer: Peer) -> Response
where
    B: Body<Error: std::error::Error + Send + Sync + 'static>,
{
    let metrics = api.engine.metrics();
    match attempt(api, sale, request, peer).await {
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

async fn attempt<B>(api: &Api, sale: Option<SaleId>, request: Request<B>, peer: Peer) -> Result<Purchase, Problem>
where
    B: Body<Error: std::error::Error + Send + Sync + 'static>,
{
    let mut now = api.engine.now();
    let buyer = api.buyer(request.headers(), peer, now)?.buyer;
    api.rate_limits.check_purchase(now)?;
    let sale = sale.ok_or(Refusal::NotFound("sale"))?;
    if request.uri().query().is_some_and(|query| !query.is_empty()) {
        return Err(Refusal::invalid("query", "is not read: `sku` and `quantity` go in a JSON body").into());
    }
    let key = idempotency_key(request.headers())?;
    let (body, mut wish) = (request.into_body(), Wish::default());
    if !body.is_end_stream() {
        let json = Box::pin(read_body(body, BODY_BYTES_MAX)).await?;
        if !json.trim_ascii().is_empty() {
            wish = parse_json(&json)?;
        }
        now = api.engine.now();
    }
    Ok(api.engine.buy(Attempt { sale, buyer, wish, key }, now).await?)
}
