//! Work that nobody asks for by a request.

mod expiry;
mod folding;

use std::sync::Arc;

use crate::engine::Engine;

/// Runs every job until it is dropped.
pub async fn run(engine: Arc<Engine>) {
    tokio::join!(expiry::run(&engine), folding::run(&engine));
}
