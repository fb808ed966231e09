//! Settings of the search server.

use std::time::Duration;

use clap::Args;

use super::millis;
use crate::server_urls::ServerUrls;

#[derive(Args, Clone, Debug)]
pub struct SearchSettings {
    /// Search products on OpenSearch or Elasticsearch: http:// or https://, with commas between several URLs
    #[arg(id = "search", long, env = "DOORBUSTER_SEARCH", hide_env_values = true, value_name = "URL")]
    pub urls: Option<ServerUrls>,

    /// A search server that takes longer to answer counts as down, and the embedded index answers
    #[arg(long, env = "DOORBUSTER_SEARCH_TIMEOUT_MS", default_value = "1000", value_parser = millis, value_name = "MS")]
    pub search_timeout_ms: Duration,
}
