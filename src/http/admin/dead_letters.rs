//! Queued messages that failed three times.

use axum::Json;
use doorbuster_core::{BuyerId, Moment, OrderId, Quantity, Refusal, SaleId, Sku};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    backends::Broker,
    engine::Failure,
    http::{Api, Routes, State, auth::Operator, lists::List, problem::Problem},
};

const LETTERS_PER_CALL_MAX: usize = 1000;
const EXCERPT_BYTES_MAX: usize = 200;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DeadLetter {
    /// A claim that the ledger rejected; the workers' logs say why.
    Claim { id: OrderId, sale: SaleId, buyer: BuyerId, sku: Option<Sku>, quantity: Quantity, deadline: Moment },
    /// A message that was not sealed with this deployment's token secret.
    Unreadable { bytes: usize, excerpt: String },
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Replayed {
    pub replayed: usize,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_dead_letters)).routes(routes!(replay_dead_letters))
}

/// The oldest 1,000 dead letters
#[utoipa::path(
    get, path = "/v1/admin/dead-letters", tag = "operators", security(("operator" = [])),
    responses((status = OK, description = "The dead letters, which stay where they are", body = List<DeadLetter>)),
)]
async fn list_dead_letters(_: Operator, api: State) -> Result<Json<List<DeadLetter>>, Problem> {
    let messages = broker(&api)?.dead_letters(LETTERS_PER_CALL_MAX).await.map_err(|_| Refusal::Busy)?;
    let read = |message: &Vec<u8>| match api.engine.read_message(message) {
        Some(claim) => DeadLetter::Claim {
            id: claim.id,
            sale: claim.sale,
            buyer: claim.buyer,
            sku: claim.wish.sku,
            quantity: claim.wish.quantity,
            deadline: claim.deadline,
        },
        None => DeadLetter::Unreadable {
            bytes: message.len(),
            excerpt: message[..message.len().min(EXCERPT_BYTES_MAX)].escape_ascii().to_string(),
        },
    };
    Ok(Json(List { data: messages.iter().map(read).collect(), next_cursor: None }))
}

/// Queue the oldest 1,000 dead letters again
///
/// A claim that is past its deadline ends as `timed_out`, and one that has an outcome keeps it.
#[utoipa::path(
    post, path = "/v1/admin/dead-letters/replay", tag = "operators", security(("operator" = [])),
    responses((status = OK, description = "How many were queued", body = Replayed)),
)]
async fn replay_dead_letters(_: Operator, api: State) -> Result<Json<Replayed>, Problem> {
    let replayed = broker(&api)?.replay_dead_letters(LETTERS_PER_CALL_MAX).await;
    Ok(Json(Replayed { replayed: replayed.map_err(|_| Failure::OutcomeUnknown)? }))
}

fn broker(api: &Api) -> Result<&dyn Broker, Refusal> {
    api.engine.broker().ok_or(Refusal::NotFound("queue: this node runs without --amqp"))
}
