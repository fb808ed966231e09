//! Decides, with no I/O, who may go on towards the ledger.

mod admin_key;
mod admit;
mod seals;
mod tokens;

pub use admin_key::AdminKey;
pub use admit::{Admitted, admit};
pub use seals::{Seals, fingerprint};
pub use tokens::Tokens;
