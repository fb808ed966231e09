//! The people who have credentials here: operators with their keys, and buyers with built-in accounts.

mod buyers;
mod guesses;
mod letters;
mod operator_keys;
mod operator_log;
mod passwords;
mod redaction;
mod sign_ins;

pub use self::{
    buyers::{Accounts, Policy, SignedIn},
    letters::{Letters, Words},
    operator_keys::{Keyholder, OperatorKeys},
    operator_log::{Change, OperatorLog},
    passwords::Password,
    sign_ins::{SignIn, TOKEN_PREFIX},
};
