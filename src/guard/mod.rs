//! Decides, with no I/O, who may go on towards the ledger.

mod address;
mod admit;
mod allowance;
mod buckets;
mod public_keys;
mod rate_limits;
mod seals;
mod token_secrets;
mod tokens;

pub use address::{Address, Proxies};
pub use admit::{Admitted, admit};
pub use allowance::Allowance;
pub use buckets::Rate;
pub use public_keys::PublicKeys;
pub use rate_limits::{RateLimits, Rates};
pub use seals::{Seals, fingerprint};
pub use token_secrets::TokenSecrets;
pub use tokens::{Expected, Identity, Tokens};
