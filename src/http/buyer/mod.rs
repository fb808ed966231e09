//! The routes that buyers call.

mod accounts;
mod orders;
mod own_account;
mod purchase;
mod sale;
mod tickets;

pub(super) use self::{
    accounts::NewAccount,
    purchase::{purchase, sale_of_purchase},
};
use super::Routes;

pub(super) fn routes() -> Routes {
    sale::routes()
        .merge(purchase::routes())
        .merge(tickets::routes())
        .merge(orders::routes())
        .merge(accounts::routes())
        .merge(own_account::routes())
}
