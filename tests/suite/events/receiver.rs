//! A shop's endpoint on loopback, which answers as a case tells it to, and the operator's calls on its webhook.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use http_body_util::{BodyExt, Empty};
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use crate::harness::{Call, Operator, Site, eventually};

pub struct Receiver {
    pub url: String,
    shared: Arc<Shared>,
    _serving: JoinSet<()>,
}

struct Shared {
    rule: Mutex<Rule>,
    seen: Mutex<Vec<Seen>>,
}

type Rule = Box<dyn FnMut(&Value) -> Reaction + Send>;

#[derive(Clone, Debug, PartialEq)]
pub enum Reaction {
    Status(u16),
    WithHeader(u16, &'static str, String),
    Hang,
    HangUp,
}

pub const TAKE: Reaction = Reaction::Status(204);

#[derive(Clone, Debug)]
pub struct Seen {
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub reaction: Reaction,
}

pub struct Hook {
    operator: Operator,
    pub created: Value,
}

impl Receiver {
    pub async fn start(rule: impl FnMut(&Value) -> Reaction + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { rule: Mutex::new(Box::new(rule)), seen: Mutex::default() });
        let mut serving = JoinSet::new();
        serving.spawn(serve(listener, shared.clone()));
        Self { url, shared, _serving: serving }
    }

    pub fn mend(&self) {
        *self.shared.rule.lock() = Box::new(|_| TAKE);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().clone()
    }

    /// The distinct events that it took, once there are so many.
    pub async fn until_taken(&self, count: usize) -> Vec<Value> {
        let mut bodies = BTreeSet::new();
        eventually(&format!("{count} events are taken"), async || {
            bodies = self.seen().into_iter().filter(|seen| seen.reaction == TAKE).map(|seen| seen.body).collect();
            bodies.len() >= count
        })
        .await;
        sorted(bodies.iter().map(|body| serde_json::from_str(body).unwrap()).collect())
    }

    pub async fn until_seen(&self, count: usize) -> Vec<Seen> {
        eventually(&format!("{count} requests have come"), async || self.shared.seen.lock().len() >= count).await;
        self.seen()
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let (socket, shared) = (TokioIo::new(listener.accept().await.unwrap().0), shared.clone());
        let service = service_fn(move |request| answer(shared.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(socket, service));
    }
}

async fn answer(shared: Arc<Shared>, request: Request<Incoming>) -> anyhow::Result<Response<Empty<bytes::Bytes>>> {
    let (head, body) = request.into_parts();
    let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect();
    let reaction = shared.rule.lock()(&serde_json::from_str(&body).unwrap_or_default());
    shared.seen.lock().push(Seen { headers, body, reaction: reaction.clone() });
    let response = match reaction {
        Reaction::Status(status) => Response::builder().status(status),
        Reaction::WithHeader(status, name, value) => Response::builder().status(status).header(name, value),
        Reaction::Hang => std::future::pending().await,
        Reaction::HangUp => anyhow::bail!("hanging up"),
    };
    Ok(response.body(Empty::new())?)
}

impl Hook {
    pub async fn to(site: &Site, receiver: &Receiver) -> Self {
        Self::create(site, json!({"url": receiver.url})).await
    }

    pub async fn create(site: &Site, terms: Value) -> Self {
        let operator = site.operator();
        Self { created: operator.post("/v1/admin/webhooks").body(terms).await.created(), operator }
    }

    pub fn id(&self) -> &str {
        self.created["id"].as_str().unwrap()
    }

    pub fn call(&self, method: Method, rest: &str) -> Call {
        self.operator.call(method, &format!("/v1/admin/webhooks/{}{rest}", self.id()))
    }

    pub async fn view(&self) -> Value {
        self.call(Method::GET, "").await.ok()
    }

    pub fn edit(&self, edit: Value) -> Call {
        self.call(Method::PATCH, "").body(edit)
    }

    /// `replay`, `rotate-secret` or `test`.
    pub fn ask(&self, action: &str, body: Value) -> Call {
        self.call(Method::POST, &format!("/{action}")).body(body)
    }

    /// The deliveries with this status, once there are just so many.
    pub async fn until_logged(&self, status: &str, count: usize) -> Vec<Value> {
        let mut rows = Vec::new();
        eventually(&format!("{count} deliveries are {status}"), async || {
            let page = self.call(Method::GET, &format!("/deliveries?status={status}&limit=1000")).await.ok();
            rows = page["data"].as_array().unwrap().clone();
            rows.len() == count
        })
        .await;
        rows
    }
}

/// By id, as a receiver gives them.
pub fn sorted(mut events: Vec<Value>) -> Vec<Value> {
    events.sort_by_key(|event| event["id"].to_string());
    events
}
