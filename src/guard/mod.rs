//! Decides, with no I/O, who may go on towards the ledger.

mod admin_key;
mod admit;
mod tokens;

pub use admin_key::AdminKey;
pub use admit::{Admitted, admit};
pub use tokens::Tokens;
