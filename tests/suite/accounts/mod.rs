//! Operators' keys and their log, buyers' accounts, and mail.

#[cfg(unix)]
mod commands;
mod keys;
mod log;
#[cfg(feature = "system-tests")]
mod mail;
#[cfg(feature = "system-tests")]
mod registration;
#[cfg(feature = "system-tests")]
mod secrets;
mod sign_ins;
