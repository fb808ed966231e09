//! The real binary, as an operator runs it.

mod audit;
mod backup;
mod commands;
#[cfg(target_os = "linux")]
mod crowding;
mod demo;
mod durability;
pub mod process;
mod rehearse;
mod secrets;
mod settings;
#[cfg(feature = "system-tests")]
mod syncs;
