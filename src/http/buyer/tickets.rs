//! Polling a queued claim.

use std::time::Duration;

use axum::{
    Json,
    http::{
        StatusCode,
        header::{LOCATION, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
};
use doorbuster_core::{Moment, Order, Refusal};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    engine::{Purchase, Ticket},
    http::{
        Routes, State,
        auth::Buyer,
        input::{Id, Named, Query},
        problem::Problem,
    },
};

const WAIT_SECONDS_MAX: u64 = 30;

#[derive(Serialize, ToSchema)]
pub(super) struct Queued {
    /// Always `queued`.
    status: &'static str,
    /// The same as the `Location` header.
    location: String,
    /// If it is not decided by then, it ends as `timed_out`.
    deadline: Moment,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Waiting {
    /// Seconds to wait for the outcome before answering 202.
    #[serde(default)]
    #[param(maximum = 30, required = false)]
    wait: u64,
}

impl Named for String {
    const NOUN: &str = "ticket";
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(poll_ticket))
}

pub(super) fn still_queued(ticket: Ticket) -> Response {
    let Ticket { text, deadline } = ticket;
    let location = format!("/v1/tickets/{text}");
    let headers = ([(LOCATION, location.clone())], [(RETRY_AFTER, "1")]);
    (StatusCode::ACCEPTED, headers, Json(Queued { status: "queued", location, deadline })).into_response()
}

/// What became of my queued claim
///
/// Any node answers. The order or the refusal is final: it is read from a committed row.
#[utoipa::path(
    get, path = "/v1/tickets/{ticket}", tag = "buyers", security(("buyer" = [])),
    params(("ticket" = String, Path), Waiting),
    responses(
        (status = OK, description = "The order", body = Order),
        (status = ACCEPTED, description = "Still queued", body = Queued),
    ),
)]
async fn poll_ticket(
    Buyer(buyer): Buyer,
    api: State,
    Id(ticket): Id<String>,
    Query(Waiting { wait }): Query<Waiting>,
) -> Result<Response, Problem> {
    if wait > WAIT_SECONDS_MAX {
        return Err(Refusal::invalid("wait", format!("must be from 0 to {WAIT_SECONDS_MAX}")).into());
    }
    let waited = api.closing.run_until_cancelled(api.engine.redeem(&ticket, &buyer, Duration::from_secs(wait))).await;
    let purchase = match waited {
        Some(purchase) => purchase?,
        None => api.engine.redeem(&ticket, &buyer, Duration::ZERO).await?,
    };
    Ok(match purchase {
        Purchase::Order(order) => Json(order).into_response(),
        Purchase::Queued(ticket) => still_queued(ticket),
    })
}
