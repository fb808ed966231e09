//! The real binary, as an operator runs it.

mod audit;
mod commands;
mod demo;
mod durability;
pub mod process;
mod rehearse;
mod secrets;
mod settings;
#[cfg(feature = "system-tests")]
mod syncs;
