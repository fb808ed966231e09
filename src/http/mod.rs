//! The HTTP API. It parses, asks the engine and renders; it holds no rules and no SQL.

mod admin;
mod auth;
mod buyer;
mod connections;
mod input;
mod lists;
mod problem;
mod routes;
mod status;

use std::sync::Arc;

pub use self::{
    admin::{ItemCounts, SaleCounts},
    connections::{bind, serve},
    input::parse_json,
    lists::List,
    routes::openapi,
};
use crate::{
    engine::Engine,
    guard::{AdminKey, Tokens},
};

/// What every handler may use.
pub struct Api {
    pub engine: Arc<Engine>,
    pub tokens: Tokens,
    pub admin_key: AdminKey,
}

type State = axum::extract::State<Arc<Api>>;
type Routes = utoipa_axum::router::OpenApiRouter<Arc<Api>>;
