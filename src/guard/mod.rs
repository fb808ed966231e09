//! Decides, with no I/O, who may go on towards the ledger.

mod address;
mod admit;
mod allowance;
mod buckets;
mod captcha;
mod challenges;
mod lists;
mod public_keys;
mod rate_limits;
mod screen;
mod seals;
mod token_secrets;
mod tokens;

pub use address::{Address, Proxies};
pub use admit::{Admitted, Memory, admit, admit_entrant};
pub use allowance::Allowance;

pub use buckets::Rate;
pub use challenges::{CHALLENGE_LIFE, Challenge, ChallengeAnswer, ChallengeKind, Examiner};
pub use lists::Lists;
pub use public_keys::PublicKeys;
pub use rate_limits::{RateLimits, Rates};
pub use screen::{Origin, Screen};
pub use seals::{Seals, fingerprint};
pub use token_secrets::TokenSecrets;
pub use tokens::{Expected, Identity, Tokens};
