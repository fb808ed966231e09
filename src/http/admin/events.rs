//! The feed of events, for a consumer that pulls.

use axum::Json;
use doorbuster_core::Refusal;
use doorbuster_ledger::FeedEvent;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::{
    Routes, State,
    auth::Operator,
    input::Query,
    lists::{Paging, encode_cursor},
    problem::Problem,
};

#[derive(Serialize, ToSchema)]
struct FeedPage {
    data: Vec<FeedEvent>,
    /// `null` when no more events are waiting.
    #[schema(required)]
    next_cursor: Option<String>,
    /// Just past this page, even if it is empty. Store it, and pass it as `cursor` to go on.
    resume_cursor: String,
    /// Past every event so far, for a consumer that wants only new ones.
    end_cursor: String,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_events))
}

/// Every event, the oldest first
///
/// No event is ever added before a cursor, so a consumer that resumes from one misses nothing.
#[utoipa::path(
    get, path = "/v1/admin/events", tag = "events", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of events", body = FeedPage)),
)]
async fn list_events(_: Operator, api: State, Query(paging): Query<Paging>) -> Result<Json<FeedPage>, Problem> {
    let (after, limit) = (paging.cursor()?.unwrap_or(0), paging.limit()?);
    let end = api.engine.ledger().feed_end().await?;
    if !(0..=end).contains(&after) {
        return Err(
            Refusal::invalid("cursor", "is outside the feed: it is from another ledger, or a later state").into()
        );
    }
    let data = api.engine.ledger().feed(after, limit).await?;
    let reached = data.last().map_or(after, |event| event.id.position);
    Ok(Json(FeedPage {
        data,
        next_cursor: (reached < end).then(|| encode_cursor(&reached)),
        resume_cursor: encode_cursor(&reached),
        end_cursor: encode_cursor(&end.max(reached)),
    }))
}
