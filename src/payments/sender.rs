//! The one piece that talks to providers.

use std::time::Duration;

use async_trait::async_trait;
use doorbuster_core::Trouble;
use reqwest::{Client, redirect::Policy};
use url::Url;

use super::{Reply, Request, Sender};
use crate::trusted_url;

const CALL_TIME_MAX: Duration = Duration::from_secs(10);
const REPLY_BYTES_MAX: usize = 1 << 20;

pub struct HttpSender(Client);

impl HttpSender {
    pub fn to(base: &Url) -> anyhow::Result<Self> {
        let client = Client::builder().redirect(Policy::none()).timeout(CALL_TIME_MAX);
        // WeChat Pay refuses a request that has none.
        let client = client.user_agent(concat!("doorbuster/", env!("CARGO_PKG_VERSION")));
        Ok(Self(trusted_url::client_for(base, client)?))
    }
}

#[async_trait]
impl Sender for HttpSender {
    async fn send(&self, request: Request) -> Result<Reply, Trouble> {
        let silent = |error: reqwest::Error| {
            Trouble::Silent(format!("the provider did not answer: {:#}", anyhow::Error::from(error.without_url())))
        };
        let mut call = self.0.request(request.method, request.url).body(request.body);
        for (name, value) in request.headers {
            call = call.header(name, value);
        }
        let mut answer = call.send().await.map_err(silent)?;
        let mut reply = Reply { status: answer.status(), headers: answer.headers().clone(), body: Vec::new() };
        while let Some(chunk) = answer.chunk().await.map_err(silent)? {
            reply.body.extend(chunk);
            if reply.body.len() > REPLY_BYTES_MAX {
                return Err(Trouble::Silent("the provider's answer is larger than the limit of 1 MiB".to_owned()));
            }
        }
        Ok(reply)
    }
}
