//! One behaviour per test, with its numbers in plain sight.

mod addresses;
mod admission;
mod checkouts;
mod formats;
mod holds;
mod money;
mod operating;
mod placing;
pub mod shop;
mod values;
