//! One behaviour per test, with its numbers in plain sight.

mod checkouts;
mod formats;
mod holds;
mod money;
mod operating;
mod placing;
mod shop;
mod values;
