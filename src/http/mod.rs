//! The HTTP API. It parses, asks the engine and renders; it holds no rules and no SQL.

mod admin;
mod auth;
mod buyer;
mod connections;
mod cors;
mod input;
mod lists;
mod problem;
mod providers;
mod recording;
mod routes;
mod status;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use self::{
    admin::{DeadLetter, IssuedKey, ItemCounts, NewKey, Reindexed, Replayed, SaleCounts},
    connections::{bind, serve},
    cors::Cors,
    input::parse_json,
    lists::List,
    routes::openapi,
};
use crate::{
    accounts::{Accounts, OperatorKeys, OperatorLog},
    engine::Engine,
    guard::{Proxies, RateLimits, Tokens},
    payments::{Payments, Sandbox},
    shop::{Carts, Catalog, sheet::Turns},
    webhooks::Webhooks,
};

/// What every handler may use.
pub struct Api {
    pub engine: Arc<Engine>,
    pub tokens: Tokens,
    pub accounts: Accounts,
    pub operator_keys: OperatorKeys,
    pub operator_log: OperatorLog,
    pub rate_limits: RateLimits,
    pub proxies: Proxies,
    pub cors: Cors,
    pub carts: Carts,
    pub webhooks: Arc<Webhooks>,
    /// To RabbitMQ, while this node runs the jobs.
    pub publishes_events: bool,
    pub payments: Payments,
    pub sandbox: Sandbox,
    pub catalog: Catalog,
    pub sheet_turns: Turns,
    /// Without it, only health and metrics are served.
    pub serves_api: bool,
    /// Cancelled when the node begins to stop.
    pub closing: CancellationToken,
}

type State = axum::extract::State<Arc<Api>>;
type Routes = utoipa_axum::router::OpenApiRouter<Arc<Api>>;
