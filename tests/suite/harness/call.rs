//! One HTTP request, and its answer.

use std::time::Duration;

use futures_util::{FutureExt, future::BoxFuture};
use reqwest::{Method, header::HeaderMap};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{PATIENCE, Site, eventually};

const PAUSE: Duration = Duration::from_millis(20);

/// Awaiting it gives the final answer, as a client that follows the protocol would: `busy` is tried again, and a
/// ticket is polled.
#[derive(Clone)]
#[must_use]
pub struct Call {
    site: Site,
    method: Method,
    path: String,
    headers: Vec<(&'static str, String)>,
    body: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub bytes: Vec<u8>,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
    headers: HeaderMap,
}

impl Call {
    pub fn new(site: &Site, method: Method, path: &str) -> Self {
        Self { site: site.clone(), method, path: path.to_owned(), headers: Vec::new(), body: None }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn bearer(self, credential: &str) -> Self {
        self.header("authorization", &format!("Bearer {credential}"))
    }

    pub fn key(self, key: &str) -> Self {
        self.header("idempotency-key", key)
    }

    pub fn body(self, body: impl std::fmt::Display) -> Self {
        self.file(body.to_string())
    }

    pub fn file(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.body = Some(bytes.into());
        self
    }

    /// One exchange, whatever comes of it.
    pub async fn once(&self) -> reqwest::Result<Answer> {
        let mut request = self.site.http.request(self.method.clone(), self.site.url() + &self.path);
        for (name, value) in &self.headers {
            request = request.header(*name, value.as_bytes());
        }
        if let Some(body) = &self.body {
            request = request.header("content-type", "application/json").body(body.clone());
        }
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let bytes = response.bytes().await?.to_vec();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Answer { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text, bytes })
    }

    /// For a unit that is on its way back, or a sale that is about to open.
    pub async fn until_won(self) -> Value {
        let mut order = None;
        eventually("the purchase wins", async || {
            let answer = self.clone().await;
            assert!([201, 409].contains(&answer.status), "{}", answer.text);
            order = (answer.status == 201).then_some(answer.json);
            order.is_some()
        })
        .await;
        order.unwrap()
    }

    async fn final_answer(self) -> Answer {
        loop {
            let mut answer = self.once().await.unwrap();
            if answer.status == 202 {
                answer = self.follow(answer.header("location")).await;
            }
            if answer.code() != "busy" {
                return answer;
            }
            sleep(PAUSE).await;
        }
    }

    /// A ticket's 200 becomes the 201 that a node with no broker would have given.
    async fn follow(&self, location: &str) -> Answer {
        let mut poll = Self::new(&self.site, Method::GET, location.trim_start_matches(&self.site.url()));
        poll.headers.extend(self.headers.iter().filter(|(name, _)| *name == "authorization").cloned());
        loop {
            let answer = poll.once().await.unwrap();
            match answer.status {
                // A poll that fails says nothing of the claim.
                202 | 429 | 503 => sleep(PAUSE).await,
                200 => return Answer { status: 201, ..answer },
                _ => return answer,
            }
        }
    }
}

impl IntoFuture for Call {
    type Output = Answer;
    type IntoFuture = BoxFuture<'static, Answer>;

    fn into_future(self) -> Self::IntoFuture {
        timeout(PATIENCE, self.final_answer()).map(|answer| answer.expect("no final answer came")).boxed()
    }
}

impl Answer {
    /// Empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Empty unless the answer is a problem document.
    pub fn code(&self) -> &str {
        self.json["code"].as_str().unwrap_or_default()
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn created(self) -> Value {
        assert_eq!(self.status, 201, "{}", self.text);
        self.json
    }

    /// Also checks the status that goes with the code, and the document's form.
    #[track_caller]
    pub fn refused(self, code: &str) -> Value {
        let status = match code {
            "unauthorized" => 401,
            "forbidden" | "denied" | "members_only" | "app_only" | "pass_required" | "challenge_failed" => 403,
            "not_found" => 404,
            "method_not_allowed" => 405,
            "too_large" => 413,
            "invalid" | "key_reused" => 422,
            "busy" | "outcome_unknown" | "provider_failed" => 503,
            _ => 409,
        };
        assert_eq!((self.status, self.code()), (status, code), "{}", self.text);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert!(self.json["status"] == status && self.json["title"].is_string(), "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn invalid(self, field: &str) {
        let problem = self.refused("invalid");
        assert_eq!(problem["field"], field, "{problem}");
    }
}
