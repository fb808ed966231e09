//! The settings of webhooks. Their addresses are in the ledger.

use std::time::Duration;

use clap::{Args, builder::RangedU64ValueParser};

use super::seconds;
use crate::webhooks::{CONCURRENCY_MAX, Policy};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Webhooks")]
pub struct WebhookSettings {
    /// An attempt that is not answered in this time has failed
    #[arg(long, env = "DOORBUSTER_WEBHOOK_TIMEOUT_SECONDS", default_value = "15", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    webhook_timeout_seconds: Duration,

    /// Requests that one webhook may have open at once
    #[arg(long, env = "DOORBUSTER_WEBHOOK_CONCURRENCY", default_value_t = 32, value_name = "REQUESTS")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(2..=CONCURRENCY_MAX as u64))]
    webhook_concurrency: usize,

    /// The wait before each retry of an event, with commas between
    #[arg(long, env = "DOORBUSTER_WEBHOOK_RETRY_SECONDS", value_delimiter = ',', value_name = "SECONDS")]
    #[arg(default_value = "5,30,300,1800,7200,18000,36000,50400,72000,86400", value_parser = seconds)]
    webhook_retry_seconds: Vec<Duration>,
}

impl WebhookSettings {
    pub fn policy(&self) -> Policy {
        Policy {
            timeout: self.webhook_timeout_seconds,
            concurrency: self.webhook_concurrency,
            retry_waits: self.webhook_retry_seconds.clone(),
        }
    }
}
