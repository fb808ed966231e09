//! The one integration test binary.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails, in the harness as in a case")]

mod accounts;
mod api;
mod behaviour;
#[cfg(unix)]
mod binary;
#[cfg(feature = "system-tests")]
mod cluster;
mod engine;
mod events;
mod fairness;
#[cfg(feature = "system-tests")]
mod faults;
#[cfg(feature = "system-tests")]
mod gate;
mod harness;
mod payments;
#[cfg(feature = "system-tests")]
mod queue;
#[cfg(feature = "system-tests")]
mod servers;
mod shop;
mod shopping;
mod simulation;
