//! The routes that buyers call.

mod orders;
mod purchase;
mod sale;
mod tickets;

pub(super) use self::purchase::{purchase, sale_of_purchase};
use super::Routes;

pub(super) fn routes() -> Routes {
    sale::routes().merge(purchase::routes()).merge(tickets::routes()).merge(orders::routes())
}
