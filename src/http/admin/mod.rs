//! The routes that operators and the shop's servers call.

mod orders;
mod sale_counts;
mod sales;

pub use self::sale_counts::{ItemCounts, SaleCounts};
use super::Routes;

pub(super) fn routes() -> Routes {
    sales::routes().merge(orders::routes())
}
