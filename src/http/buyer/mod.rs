//! The routes that buyers call.

mod accounts;
mod cart;
mod draw;
mod line;
mod orders;
mod own_account;
mod passes;
mod payments;
mod products;
mod purchase;
mod rules_view;
mod sale;
mod tickets;

pub(super) use self::{
    accounts::NewAccount,
    line::place_ahead_of_router,
    products::{cached_product, sku_of_read},
    purchase::purchase,
};
use super::Routes;

pub(super) fn routes() -> Routes {
    sale::routes()
        .merge(line::routes())
        .merge(draw::routes())
        .merge(cart::routes())
        .merge(passes::routes())
        .merge(purchase::routes())
        .merge(tickets::routes())
        .merge(orders::routes())
        .merge(payments::routes())
        .merge(products::routes())
        .merge(accounts::routes())
        .merge(own_account::routes())
}
