//! What the cases stand on: stacks, nodes, clients and the checker.

mod accounts;
mod call;
mod checker;
mod clients;
mod metrics;
#[cfg(feature = "system-tests")]
mod server_stacks;
mod socket;
mod stack;
mod waiting;

#[cfg(feature = "system-tests")]
pub use self::stack::NodeBuilder;
pub use self::{
    accounts::PASSWORD,
    call::{Answer, Call},
    checker::{assert_sound, broken_promises},
    clients::{
        ADMIN_KEY, Buyer, Operator, REQUESTS_AT_ONCE, SALE, Site, TOKEN_SECRET, at_once, id_of, moment, rush, sign,
        terms,
    },
    socket::Socket,
    stack::{Node, Stack},
    waiting::{PATIENCE, eventually},
};
