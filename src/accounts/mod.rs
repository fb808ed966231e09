//! The people who have credentials here: operators with their keys, and buyers with built-in accounts.

mod operator_keys;
mod operator_log;
mod random_secrets;
mod redaction;

pub use self::{
    operator_keys::{Keyholder, OperatorKeys},
    operator_log::{Change, OperatorLog},
};
