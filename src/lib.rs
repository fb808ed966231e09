//! Doorbuster, a flash-sale engine. Only the ledger says yes; everything in front of it can only say no, or wait.

pub mod accounts;
pub mod app;
pub mod backends;
pub mod cli;
pub mod client;
pub mod clock;
pub mod config;
pub mod data_dir;
pub mod engine;
pub mod guard;
pub mod http;
mod inbox;
pub mod jobs;
pub mod metrics;
pub mod payments;
pub mod rehearse;
pub mod server_urls;
pub mod shop;
pub mod showcase;
mod text_file;
mod trusted_url;
pub mod webhooks;
