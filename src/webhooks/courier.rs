//! Signs a message as Standard Webhooks has it, and makes one attempt to deliver it.

use std::time::Duration;

use anyhow::Context;
use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::STANDARD};
use doorbuster_core::Moment;
use doorbuster_ledger::Webhook;
use reqwest::{
    Client, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
    redirect,
};
use serde::Serialize;
use tokio::sync::OnceCell;

use super::address::CheckingResolver;

const SECRET_PREFIX: &str = "whsec_";
/// An answer's body is read only so that its connection can be used again, and is never kept.
const ANSWER_BYTES_MAX: usize = 64 << 10;
const RETRY_AFTER_MAX: Duration = Duration::from_secs(86_400);
const FAILURE_CHARACTERS_MAX: usize = 300;

pub(super) struct Courier {
    timeout: Duration,
    /// Made at first use, since it reads every certificate of the system.
    http: OnceCell<Client>,
}

pub enum Reply {
    Answered {
        status: StatusCode,
        retry_after: Duration,
    },
    /// With the reason.
    Unanswered(String),
}

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", STANDARD.encode(rand::random::<[u8; 32]>()))
}

impl Courier {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, http: OnceCell::new() }
    }

    pub async fn send(&self, to: &Webhook, id: &str, message: &impl Serialize, now: Moment) -> Reply {
        let body = serde_json::to_vec(message).expect("an event is JSON");
        self.post(to, id, body, now).await.unwrap_or_else(|error| {
            let reason = format!("{error:#}");
            Reply::Unanswered(reason.chars().filter(|each| !each.is_control()).take(FAILURE_CHARACTERS_MAX).collect())
        })
    }

    async fn post(&self, to: &Webhook, id: &str, body: Vec<u8>, now: Moment) -> anyhow::Result<Reply> {
        let timestamp = now.millis() / 1000;
        let signed = [format!("{id}.{timestamp}.").as_bytes(), &body].concat();
        let old_secret = to.old_secret.as_ref().filter(|(_, until)| now < *until).map(|(secret, _)| secret);
        let signatures = [&to.secret].into_iter().chain(old_secret).map(|secret| sign(secret, &signed));
        let signatures = signatures.collect::<anyhow::Result<Vec<_>>>()?.join(" ");
        let request = (self.client().await?.post(&to.url))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures);
        let mut answer = request.body(body).send().await.map_err(reqwest::Error::without_url)?;
        let seconds = answer.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let mut bytes_read = 0;
        while bytes_read < ANSWER_BYTES_MAX
            && let Ok(Some(chunk)) = answer.chunk().await
        {
            bytes_read += chunk.len();
        }
        let retry_after = Duration::from_secs(seconds.unwrap_or(0)).min(RETRY_AFTER_MAX);
        Ok(Reply::Answered { status: answer.status(), retry_after })
    }

    /// A redirect or a proxy would lead past the check of the address.
    async fn client(&self) -> anyhow::Result<&Client> {
        let build = async || {
            let http = Client::builder().redirect(redirect::Policy::none()).no_proxy().dns_resolver(CheckingResolver);
            let http = http.timeout(self.timeout).user_agent(concat!("doorbuster/", env!("CARGO_PKG_VERSION")));
            Ok(tokio::task::spawn_blocking(|| http.build()).await??)
        };
        self.http.get_or_try_init(build).await
    }
}

impl Reply {
    pub fn status(&self) -> Option<StatusCode> {
        if let Self::Answered { status, .. } = self { Some(*status) } else { None }
    }

    pub fn is_success(&self) -> bool {
        self.status().is_some_and(|status| status.is_success())
    }

    pub fn into_failure(self) -> Option<String> {
        if let Self::Unanswered(reason) = self { Some(reason) } else { None }
    }
}

fn sign(secret: &str, signed: &[u8]) -> anyhow::Result<String> {
    let key = secret.strip_prefix(SECRET_PREFIX).and_then(|encoded| STANDARD.decode(encoded).ok());
    let key = hmac::Key::new(hmac::HMAC_SHA256, &key.context("the stored secret is damaged: rotate it")?);
    Ok(format!("v1,{}", STANDARD.encode(hmac::sign(&key, signed))))
}
