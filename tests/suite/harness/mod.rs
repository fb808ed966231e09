//! What the cases stand on: stacks, nodes, clients and the checker.

mod call;
mod checker;
mod clients;
mod metrics;
#[cfg(feature = "system-tests")]
mod server_stacks;
mod socket;
mod stack;
mod waiting;

pub use self::{
    call::{Answer, Call},
    checker::{assert_sound, broken_promises},
    clients::{
        ADMIN_KEY, Operator, REQUESTS_AT_ONCE, SALE, Site, TOKEN_SECRET, at_once, id_of, moment, rush, sign, terms,
    },
    socket::Socket,
    stack::{Node, Stack},
    waiting::{PATIENCE, eventually},
};
