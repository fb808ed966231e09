//! One keep-alive connection to a node. A pooled client would cost more per request than the server does.

use std::{fmt, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, Response,
    client::conn::http1::{Builder, SendRequest},
    header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderMap, HeaderName, HeaderValue},
};
use hyper_util::rt::TokioIo;
use reqwest::Url;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::{TlsConnector, rustls::ClientConfig};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
/// Longer than a server takes by default to answer `timed_out`.
const ANSWER_TIME_MAX: Duration = Duration::from_secs(150);
const BODY_BYTES_MAX: usize = 1024 * 1024;
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

type Sender = SendRequest<Full<Bytes>>;

pub(super) struct Node {
    origin: String,
    /// The path under which a proxy serves the API, with no slash at its end.
    prefix: String,
    host: String,
    port: u16,
    host_header: HeaderValue,
    tls: Option<TlsConnector>,
}

pub(super) struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub pass: &'a HeaderValue,
    pub key: Option<&'a HeaderValue>,
    pub body: Bytes,
}

/// It connects when it is first used, and again after the connection is lost.
pub(super) struct Link {
    node: Arc<Node>,
    sender: Option<Sender>,
}

impl Node {
    pub fn new(url: &Url) -> anyhow::Result<Self> {
        let is_plain = url.username().is_empty() && url.password().is_none();
        ensure!(is_plain && url.query().or(url.fragment()).is_none(), "--url takes no user, query or fragment");
        let (host, port) = url.host_str().zip(url.port_or_known_default()).context("--url needs a host")?;
        let tls = (url.scheme() == "https").then(ClientConfig::with_platform_verifier).transpose();
        Ok(Self {
            origin: url.origin().ascii_serialization(),
            prefix: url.path().trim_end_matches('/').to_owned(),
            host: host.trim_matches(['[', ']']).to_owned(),
            port,
            host_header: url.authority().parse()?,
            tls: tls.context("cannot load the system's certificates")?.map(|config| Arc::new(config).into()),
        })
    }

    async fn connect(&self) -> anyhow::Result<Sender> {
        let connect = async {
            let stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
            stream.set_nodelay(true)?;
            match &self.tls {
                Some(tls) => speak_http(tls.connect(self.host.clone().try_into()?, stream).await?).await,
                None => speak_http(stream).await,
            }
        };
        let sender = timeout(CONNECT_TIME_MAX, connect).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        sender.with_context(|| format!("cannot connect to {self}"))
    }

    fn request(&self, call: &Call<'_>) -> anyhow::Result<Request<Full<Bytes>>> {
        let mut headers = HeaderMap::with_capacity(5);
        headers.insert(HOST, self.host_header.clone());
        headers.insert(AUTHORIZATION, call.pass.clone());
        if let Some(key) = call.key {
            headers.insert(IDEMPOTENCY_KEY, key.clone());
        }
        if !call.body.is_empty() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        } else if call.method == Method::POST {
            // Some proxies refuse a POST that states no length.
            headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        let mut request = Request::new(Full::new(call.body.clone()));
        *request.method_mut() = call.method.clone();
        *request.uri_mut() = [&self.prefix, call.path].concat().try_into()?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.origin, self.prefix)
    }
}

impl Link {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, sender: None }
    }

    pub async fn open(&mut self) -> anyhow::Result<()> {
        self.sender = Some(self.node.connect().await?);
        Ok(())
    }

    pub async fn send(&mut self, call: &Call<'_>) -> anyhow::Result<Response<Bytes>> {
        let mut kept = self.sender.take();
        // A server may close a connection between requests, and that is no failure.
        if let Some(sender) = &mut kept
            && sender.ready().await.is_err()
        {
            kept = None;
        }
        let mut sender = match kept {
            Some(sender) => sender,
            None => Box::pin(self.node.connect()).await?,
        };
        let exchange = async {
            let (head, body) = sender.send_request(self.node.request(call)?).await?.into_parts();
            let body = Limited::new(body, BODY_BYTES_MAX).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok(Response::from_parts(head, body.to_bytes()))
        };
        let answer = timeout(ANSWER_TIME_MAX, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let answer = answer.with_context(|| format!("no answer from {}", self.node))?;
        self.sender = Some(sender);
        Ok(answer)
    }

    /// The path to call for a `Location`. Its host is ignored, so that a token goes to no server but the named ones.
    pub fn path_of(&self, location: &str) -> Option<String> {
        let url = Url::parse(&self.node.origin).ok()?.join(location).ok()?;
        let path = url.path().strip_prefix(&self.node.prefix).filter(|rest| rest.starts_with("/v1/"));
        let path = path.unwrap_or(url.path());
        Some(url.query().map_or(path.to_owned(), |query| format!("{path}?{query}")))
    }
}

async fn speak_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> anyhow::Result<Sender> {
    let (sender, connection) = Builder::new().writev(false).handshake(TokioIo::new(stream)).await?;
    // It ends when the sender is dropped, and its errors reach the request in hand.
    tokio::spawn(connection);
    Ok(sender)
}
