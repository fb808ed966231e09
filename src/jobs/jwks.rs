//! Fetches the shop's public keys, and keeps them current.

use std::time::Duration;

use anyhow::ensure;
use reqwest::{Client, redirect::Policy};
use tokio::time::{sleep, timeout};
use url::Url;

use crate::{
    guard::{PublicKeys, Tokens},
    trusted_url,
};

/// Bounds how long a withdrawn key is still honoured.
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
/// Anyone can send a token that names an unknown key, and must not be able to flood the shop through us.
const REFRESH_GAP_MIN: Duration = Duration::from_secs(5);
const FETCH_TIME_MAX: Duration = Duration::from_secs(10);
const DOCUMENT_BYTES_MAX: usize = 1 << 20;

pub struct Jwks {
    http: Client,
    url: Url,
}

impl Jwks {
    /// Fails unless the address gives usable keys.
    pub async fn start(url: Url, tokens: &Tokens) -> anyhow::Result<Self> {
        let http = Client::builder().redirect(Policy::none()).timeout(FETCH_TIME_MAX);
        let jwks = Self { http: trusted_url::client_for(&url, http)?, url };
        tokens.set_public_keys(jwks.fetch().await?);
        Ok(jwks)
    }

    /// Runs until it is dropped. While the address fails, the last keys stay.
    pub async fn keep_current(&self, tokens: &Tokens) {
        loop {
            let _ = timeout(REFRESH_INTERVAL, tokens.unknown_key_seen()).await;
            match self.fetch().await {
                Ok(keys) => tokens.set_public_keys(keys),
                Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot refresh the JWKS keys"),
            }
            sleep(REFRESH_GAP_MIN).await;
        }
    }

    async fn fetch(&self) -> anyhow::Result<PublicKeys> {
        let mut answer = self.http.get(self.url.clone()).send().await.map_err(reqwest::Error::without_url)?;
        ensure!(answer.status().is_success(), "it answered {}", answer.status());
        let mut document = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(reqwest::Error::without_url)? {
            document.extend(chunk);
            ensure!(document.len() <= DOCUMENT_BYTES_MAX, "its answer is larger than the limit of 1 MiB");
        }
        PublicKeys::parse(&document)
    }
}
