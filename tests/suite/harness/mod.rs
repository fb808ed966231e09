//! What the cases stand on: stacks, nodes, clients and the checker.

mod call;
mod checker;
mod clients;
mod stack;
mod waiting;

pub use self::{
    call::{Answer, Call},
    checker::assert_sound,
    clients::{ADMIN_KEY, Operator, SALE, Site, TOKEN_SECRET, at_once, id_of, moment, rush, terms},
    stack::{Node, Stack},
    waiting::{PATIENCE, eventually},
};
