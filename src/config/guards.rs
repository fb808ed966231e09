//! The settings that say who may call, and how often.

use std::net::IpAddr;

use axum::http::HeaderValue;
use clap::{Args, value_parser};
use ipnet::IpNet;
use url::Url;

use crate::guard::{Expected, Rate, Rates};

const RATE_MAX: i64 = 1_000_000;
/// A bucket holds this many seconds of its rate.
const BURST_SECONDS: u32 = 5;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Guards")]
pub struct GuardSettings {
    /// Also take RS256 and ES256 tokens, signed with the keys at this address
    #[arg(long, env = "DOORBUSTER_JWKS_URL", value_name = "URL")]
    pub jwks_url: Option<Url>,

    #[command(flatten)]
    pub claims: ClaimSettings,

    /// Requests a second from one buyer, in bursts of five times as many; 0 for no limit
    #[arg(long, env = "DOORBUSTER_BUYER_RATE", default_value_t = 20, value_name = "PER_SECOND")]
    #[arg(value_parser = value_parser!(u32).range(0..=RATE_MAX))]
    buyer_rate: u32,

    /// Requests a second with a missing or bad credential from one address, in bursts likewise; 0 for no limit
    #[arg(long, env = "DOORBUSTER_ADDRESS_RATE", default_value_t = 20, value_name = "PER_SECOND")]
    #[arg(value_parser = value_parser!(u32).range(0..=RATE_MAX))]
    address_rate: u32,

    /// Attempts to buy a second from all buyers together, in bursts of as many; 0 for no limit
    #[arg(long, env = "DOORBUSTER_OVERALL_RATE", default_value_t = 0, value_name = "PER_SECOND")]
    #[arg(value_parser = value_parser!(u32).range(0..=RATE_MAX))]
    overall_rate: u32,

    /// Addresses or ranges, with commas between, whose X-Forwarded-For is believed
    #[arg(long, env = "DOORBUSTER_TRUSTED_PROXIES", value_delimiter = ',', value_parser = range, value_name = "RANGES")]
    pub trusted_proxies: Vec<IpNet>,

    /// Origins, with commas between, whose pages may call the buyers' routes; `*` for any
    #[arg(long, env = "DOORBUSTER_CORS_ORIGINS", value_delimiter = ',', value_parser = origin, value_name = "ORIGINS")]
    pub cors_origins: Vec<HeaderValue>,
}

#[derive(Args, Clone, Debug)]
pub struct ClaimSettings {
    /// What every token's `iss` must be
    #[arg(long, env = "DOORBUSTER_TOKEN_ISSUER", value_name = "ISSUER")]
    token_issuer: Option<String>,

    /// What every token's `aud` must include
    #[arg(long, env = "DOORBUSTER_TOKEN_AUDIENCE", value_name = "AUDIENCE")]
    token_audience: Option<String>,
}

impl GuardSettings {
    pub fn rates(&self) -> Rates {
        let rate = |per_second, seconds| (per_second > 0).then_some(Rate { per_second, burst: per_second * seconds });
        Rates {
            per_buyer: rate(self.buyer_rate, BURST_SECONDS),
            per_address: rate(self.address_rate, BURST_SECONDS),
            overall: rate(self.overall_rate, 1),
        }
    }
}

impl ClaimSettings {
    pub fn expected(&self) -> Expected {
        Expected { issuer: self.token_issuer.clone(), audience: self.token_audience.clone() }
    }
}

fn range(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "must be an address, or a range such as 192.0.2.0/24")
}

/// Written as a browser sends it: lower case, with no default port and no trailing slash.
fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let is_bare = |url: &Url| url.origin().is_tuple() && url.path() == "/" && url.query().is_none();
    let origin = match text.trim() {
        "*" => Some("*".to_owned()),
        text => text.parse().ok().filter(is_bare).map(|url| url.origin().ascii_serialization()),
    };
    let origin = origin.filter(|origin| origin == "*" || !origin.contains('*'));
    origin.and_then(|origin| origin.parse().ok()).ok_or("must be `*`, or a whole origin such as https://shop.example")
}
