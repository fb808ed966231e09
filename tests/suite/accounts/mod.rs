//! Operators' keys and their log, buyers' accounts, and mail.

mod keys;
mod log;
