//! The core's rules, tested through its public interface.
//!
//! `properties` plays seeded histories against `model`; `examples` states one behaviour per test; `lines` does
//! both for the line.

mod examples;
mod lines;
mod model;
mod properties;
mod samples;
mod store;
