//! The routes that operators and the shop's servers call.

mod accounts;
mod coupons;
mod dead_letters;
mod events;
mod keys;
mod line;
mod lists;
mod orders;
mod payment_problems;
mod products;
mod sale_counts;
mod sales;
mod sheets;
mod shipping;
mod webhook_deliveries;
mod webhooks;

pub use self::{
    dead_letters::{DeadLetter, Replayed},
    keys::{IssuedKey, NewKey},
    products::Reindexed,
    sale_counts::{ItemCounts, SaleCounts},
};
use super::Routes;

pub(super) fn routes() -> Routes {
    sales::routes()
        .merge(line::routes())
        .merge(lists::routes())
        .merge(coupons::routes())
        .merge(shipping::routes())
        .merge(orders::routes())
        .merge(payment_problems::routes())
        .merge(products::routes())
        .merge(sheets::routes())
        .merge(dead_letters::routes())
        .merge(events::routes())
        .merge(keys::routes())
        .merge(accounts::routes())
        .merge(webhooks::routes())
        .merge(webhook_deliveries::routes())
}
