//! A webhook's log, and sending to it on request.

use axum::Json;
use doorbuster_core::Refusal;
use doorbuster_ledger::{Delivery, DeliveryStatus, EventId, FeedEvent, WebhookChange};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Replayed,
    webhooks::{WebhookId, found},
};
use crate::http::{
    Api, Routes, State,
    auth::Operator,
    input::{Id, JsonBody, Query},
    lists::{List, Paging},
    problem::Problem,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct LogQuery {
    #[param(inline)]
    status: Option<DeliveryStatus>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// With neither field, every pending and failed delivery is made due.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Replay {
    /// The id of one event to send, of any type.
    #[schema(value_type = Option<String>)]
    event: Option<EventId>,
    /// The id of an event from which to go through the feed again.
    #[schema(value_type = Option<String>)]
    from: Option<EventId>,
}

#[derive(Serialize, ToSchema)]
struct TestResult {
    delivered: bool,
    /// The receiver's HTTP status, if it answered.
    response_status: Option<u16>,
    /// Why there was no answer.
    failure: Option<String>,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_deliveries)).routes(routes!(replay_deliveries)).routes(routes!(test_webhook))
}

/// What became of each event that was sent, the newest first
#[utoipa::path(
    get, path = "/v1/admin/webhooks/{webhook}/deliveries", tag = "events", security(("operator" = [])),
    params(("webhook" = String, Path), LogQuery),
    responses((status = OK, description = "A page of the log", body = List<Delivery>)),
)]
async fn list_deliveries(
    _: Operator,
    api: State,
    Id(WebhookId(id)): Id<WebhookId>,
    Query(LogQuery { status, limit, cursor }): Query<LogQuery>,
) -> Result<Json<List<Delivery>>, Problem> {
    let (ledger, paging) = (api.engine.ledger(), Paging::new(limit, cursor));
    found(ledger.webhook(id).await?)?;
    Ok(Json(ledger.deliveries(id, status, paging.cursor()?.unwrap_or(i64::MAX), paging.limit()?).await?.into()))
}

/// Send events again, under the same ids
#[utoipa::path(
    post, path = "/v1/admin/webhooks/{webhook}/replay", tag = "events", security(("operator" = [])),
    params(("webhook" = String, Path)), request_body = Replay,
    responses((status = OK, description = "How many events it will go through again", body = Replayed)),
)]
async fn replay_deliveries(
    _: Operator,
    api: State,
    Id(WebhookId(id)): Id<WebhookId>,
    JsonBody(replay): JsonBody<Replay>,
) -> Result<Json<Replayed>, Problem> {
    let ledger = api.engine.ledger();
    let (change, replayed) = match (replay.event, replay.from) {
        (Some(_), Some(_)) => return Err(Refusal::invalid("from", "cannot be given together with `event`").into()),
        (Some(one), None) => {
            (WebhookChange::Replay(Delivery::due(&event(&api, "event", one).await?, api.engine.now())), 1)
        }
        (None, Some(first)) => {
            let from = event(&api, "from", first).await?.id.position;
            (WebhookChange::Rewind(from), (from..=ledger.feed_end().await?).count())
        }
        (None, None) => (WebhookChange::Wake, ledger.replay_undelivered(id).await?),
    };
    found(ledger.change_webhook(id, change).await?)?;
    Ok(Json(Replayed { replayed }))
}

/// Send a signed `webhook.test` event now, and tell what came of it
#[utoipa::path(
    post, path = "/v1/admin/webhooks/{webhook}/test", tag = "events", security(("operator" = [])),
    params(("webhook" = String, Path)), responses((status = OK, description = "The outcome", body = TestResult)),
)]
async fn test_webhook(_: Operator, api: State, Id(WebhookId(id)): Id<WebhookId>) -> Result<Json<TestResult>, Problem> {
    let reply = api.webhooks.send_test(&found(api.engine.ledger().webhook(id).await?)?).await;
    let (delivered, response_status) = (reply.is_success(), reply.status().map(|status| status.as_u16()));
    Ok(Json(TestResult { delivered, response_status, failure: reply.into_failure() }))
}

async fn event(api: &Api, field: &'static str, id: EventId) -> Result<FeedEvent, Problem> {
    let found = api.engine.ledger().feed_at(vec![id.position]).await?.pop().filter(|event| event.id == id);
    Ok(found.ok_or(Refusal::invalid(field, "is not the id of an event in the feed"))?)
}
