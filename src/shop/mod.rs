//! The shop around the sale: its catalog, search, carts, and spreadsheets in and out.

mod cache;
mod cart;
mod catalog;
pub mod exports;
mod images;
pub mod imports;
mod outbox;
mod product;
mod sale_products;
mod search;
pub mod sheet;
pub mod shipments;

pub use self::{
    cache::ProductJson,
    cart::{Cart, Carts},
    catalog::Catalog,
    images::{IMAGE_BYTES_MAX, ImageAddress},
    product::{Product, ProductEdit},
    sale_products::SaleProducts,
    search::{Category, SearchCursor},
};

/// Runs work that would hold up an async thread.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping, and will drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The same on every node, and in every release.
fn stable_hash(text: &str) -> u64 {
    siphasher::sip::SipHasher13::new().hash(text.as_bytes())
}
