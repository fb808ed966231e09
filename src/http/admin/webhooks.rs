//! Setting up webhooks. A secret is shown only by the call that makes it, which needs a full key.

use std::{collections::BTreeSet, num::ParseIntError, str::FromStr, time::Duration};

use axum::{Json, http::StatusCode};
use doorbuster_core::{EventType, Moment, Refusal, WebAddress};
use doorbuster_ledger::{Page, WEBHOOKS_MAX, Webhook, WebhookChange, WebhookStatus};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    http::{
        Api, Routes, State,
        auth::Operator,
        input::{Id, JsonBody, Named, Query},
        lists::{List, Paging},
        problem::Problem,
    },
    webhooks::{check_address, new_secret},
};

const OVERLAP_SECONDS_DEFAULT: u64 = 86_400;
const OVERLAP_SECONDS_MAX: u64 = 30 * 86_400;

pub(super) struct WebhookId(pub i64);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookTerms {
    url: WebAddress,
    /// Every type, if it is empty or left out.
    #[serde(default)]
    types: BTreeSet<EventType>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookEdit {
    url: Option<WebAddress>,
    /// Empty for every type.
    types: Option<BTreeSet<EventType>>,
    /// While it is disabled, its events wait for it.
    enabled: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// How long the present secret goes on signing beside the new one; a day if left out.
    #[schema(maximum = 2_592_000)]
    overlap_seconds: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct WebhookView {
    id: String,
    url: String,
    types: BTreeSet<EventType>,
    status: WebhookStatus,
    /// Events in the feed that it has yet to go through, wanted or not.
    lag: i64,
    /// While the secret before the last rotation still signs.
    old_secret_until: Option<Moment>,
    created_at: Moment,
}

#[derive(Serialize, ToSchema)]
struct WebhookWithSecret {
    #[serde(flatten)]
    webhook: WebhookView,
    /// It is never shown again.
    secret: String,
}

impl FromStr for WebhookId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

impl Named for WebhookId {
    const NOUN: &str = "webhook";
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_webhooks, create_webhook))
        .routes(routes!(get_webhook, edit_webhook, delete_webhook))
        .routes(routes!(rotate_webhook_secret))
}

/// Send every event from now on to an address
#[utoipa::path(
    post, path = "/v1/admin/webhooks", tag = "events", security(("operator" = [])), request_body = WebhookTerms,
    responses((status = CREATED, description = "The webhook, with its secret", body = WebhookWithSecret)),
)]
async fn create_webhook(
    _: Operator,
    api: State,
    JsonBody(terms): JsonBody<WebhookTerms>,
) -> Result<(StatusCode, Json<WebhookWithSecret>), Problem> {
    let created = api.engine.ledger().create_webhook(checked(&terms.url)?, terms.types, new_secret()).await?;
    let too_many = || Refusal::invalid("url", format!("would pass the limit of {WEBHOOKS_MAX} webhooks"));
    Ok((StatusCode::CREATED, Json(with_secret(&api, created.ok_or_else(too_many)?))))
}

/// The webhooks, the oldest first
#[utoipa::path(
    get, path = "/v1/admin/webhooks", tag = "events", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of webhooks", body = List<WebhookView>)),
)]
async fn list_webhooks(
    _: Operator,
    api: State,
    Query(paging): Query<Paging>,
) -> Result<Json<List<WebhookView>>, Problem> {
    let Page { rows, next } = api.engine.ledger().webhooks(paging.cursor()?.unwrap_or(0), paging.limit()?).await?;
    Ok(Json(Page { rows: rows.into_iter().map(|webhook| view(&api, webhook)).collect(), next }.into()))
}

/// One webhook
#[utoipa::path(
    get, path = "/v1/admin/webhooks/{webhook}", tag = "events", security(("operator" = [])),
    params(("webhook" = String, Path)), responses((status = OK, description = "The webhook", body = WebhookView)),
)]
async fn get_webhook(_: Operator, api: State, Id(WebhookId(id)): Id<WebhookId>) -> Result<Json<WebhookView>, Problem> {
    Ok(Json(view(&api, found(api.engine.ledger().webhook(id).await?)?)))
}

/// Change, disable or enable a webhook
#[utoipa::path(
    patch, path = "/v1/admin/webhooks/{webhook}", tag = "events", security(("operator" = [])),
    params(("webhook" = String, Path)), request_body = WebhookEdit,
    responses((status = OK, description = "The webhook", body = WebhookView)),
)]
async fn edit_webhook(
    _: Operator,
    api: State,
    Id(WebhookId(id)): Id<WebhookId>,
    JsonBody(WebhookEdit { url, types, enabled }): JsonBody<WebhookEdit>,
) -> Result<Json<WebhookView>, Problem> {
    let edit = WebhookChange::Edit { url: url.as_ref().map(checked).transpose()?, types, enabled };
    Ok(Json(view(&api, found(api.engine.ledger().change_webhook(id, edit).await?)?)))
}

/// Delete a webhook, with its log and its retries
#[utoipa::path(
    delete, path = "/v1/admin/webhooks/{webhook}", tag = "events", security(("operator" = [])),
    params(("webhook" = String, Path)), responses((status = NO_CONTENT, description = "It is deleted")),
)]
async fn delete_webhook(_: Operator, api: State, Id(WebhookId(id)): Id<WebhookId>) -> Result<StatusCode, Problem> {
    found(api.engine.ledger().delete_webhook(id).await?)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Give a webhook a new secret
///
/// During the overlap each delivery carries both signatures, so the receiver can change over at any time within it.
#[utoipa::path(
    post, path = "/v1/admin/webhooks/{webhook}/rotate-secret", tag = "events", security(("operator" = [])),
    params(("webhook" = String, Path)), request_body = Rotation,
    responses((status = OK, description = "The webhook, with its new secret", body = WebhookWithSecret)),
)]
async fn rotate_webhook_secret(
    _: Operator,
    api: State,
    Id(WebhookId(id)): Id<WebhookId>,
    JsonBody(rotation): JsonBody<Rotation>,
) -> Result<Json<WebhookWithSecret>, Problem> {
    let seconds = rotation.overlap_seconds.unwrap_or(OVERLAP_SECONDS_DEFAULT);
    if seconds > OVERLAP_SECONDS_MAX {
        return Err(Refusal::invalid("overlap_seconds", format!("must be from 0 to {OVERLAP_SECONDS_MAX}")).into());
    }
    let rotate = WebhookChange::Rotate { secret: new_secret(), overlap: Duration::from_secs(seconds) };
    Ok(Json(with_secret(&api, found(api.engine.ledger().change_webhook(id, rotate).await?)?)))
}

pub(super) fn found(webhook: Option<Webhook>) -> Result<Webhook, Refusal> {
    webhook.ok_or(Refusal::NotFound(WebhookId::NOUN))
}

fn checked(url: &WebAddress) -> Result<String, Refusal> {
    check_address(url).map_err(|reason| Refusal::invalid("url", reason))
}

fn view(api: &Api, webhook: Webhook) -> WebhookView {
    let Webhook { id, url, types, status, old_secret, position, created_at, .. } = webhook;
    let old_secret_until = old_secret.map(|(_, until)| until).filter(|until| *until > api.engine.now());
    let lag = (api.engine.feed_end() - position).max(0);
    WebhookView { id: id.to_string(), url, types, status, lag, old_secret_until, created_at }
}

fn with_secret(api: &Api, webhook: Webhook) -> WebhookWithSecret {
    WebhookWithSecret { secret: webhook.secret.clone(), webhook: view(api, webhook) }
}
