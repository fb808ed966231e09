//! `doorbuster token`.

use std::time::Duration;

use doorbuster_core::{BuyerId, Clock};

use super::Credentials;
use crate::clock::SystemClock;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The buyer's id
    buyer: BuyerId,

    /// How long the token lasts
    #[arg(long, default_value_t = 3600, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    lasts_seconds: u32,

    #[command(flatten)]
    credentials: Credentials,
}

pub(super) fn run(options: &Options) -> anyhow::Result<()> {
    let tokens = options.credentials.tokens()?;
    let expires_at = SystemClock.now() + Duration::from_secs(options.lasts_seconds.into());
    Ok(super::print(tokens.sign(&options.buyer, expires_at))?)
}
