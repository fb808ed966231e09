//! Parses what a request carries, and names the field when it cannot.

use std::{str::FromStr, time::Duration};

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{HeaderMap, HeaderName, request::Parts},
};
use bytes::Bytes;
use doorbuster_core::{IdempotencyKey, OrderId, Refusal, SaleId};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use serde::de::DeserializeOwned;

use super::problem::Problem;

/// Room for a sale of 1,000 items.
const OPERATOR_BODY_BYTES_MAX: usize = 1 << 20;
/// Room for the largest metadata, however it is spaced.
const BUYER_BODY_BYTES_MAX: usize = 16 * 1024;
pub(super) const BODY_TIME_MAX: Duration = Duration::from_secs(10);
const UPLOAD_TIME_MAX: Duration = Duration::from_secs(120);
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// An operator's JSON body.
pub(super) struct JsonBody<T>(pub T);

/// A buyer's JSON body, which may be left out.
pub(super) struct BuyerBody<T>(pub T);

/// A file, which is the whole body.
pub(super) struct Upload<const BYTES_MAX: usize>(pub Bytes);

/// The one parameter in the route's path.
pub(super) struct Id<T>(pub T);

pub(super) struct Query<T>(pub T);

/// A buyer's JSON body that must be there.
pub(super) struct SmallJson<T>(pub T);

pub(super) trait Named: FromStr {
    const NOUN: &str;
}

impl Named for SaleId {
    const NOUN: &str = "sale";
}

impl Named for OrderId {
    const NOUN: &str = "order";
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Ok(Self(parse_json(&read_body(request.into_body(), OPERATOR_BODY_BYTES_MAX).await?)?))
    }
}

impl<T: DeserializeOwned + Default, S: Sync> FromRequest<S> for BuyerBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Self::read(request.into_body()).await
    }
}

impl<T: DeserializeOwned + Default> BuyerBody<T> {
    pub async fn read(body: impl Body<Error: std::error::Error + Send + Sync + 'static>) -> Result<Self, Problem> {
        let json = read_body(body, BUYER_BODY_BYTES_MAX).await?;
        Ok(Self(if json.trim_ascii().is_empty() { T::default() } else { parse_json(&json)? }))
    }
}

impl<const BYTES_MAX: usize, S: Sync> FromRequest<S> for Upload<BYTES_MAX> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Ok(Self(read_within(request.into_body(), BYTES_MAX, UPLOAD_TIME_MAX).await?))
    }
}

impl<T: Named, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let text = Path::<String>::from_request_parts(request, state).await;
        Ok(Self(text.ok().and_then(|text| text.parse().ok()).ok_or(Refusal::NotFound(T::NOUN))?))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for SmallJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Ok(Self(parse_json(&read_body(request.into_body(), BUYER_BODY_BYTES_MAX).await?)?))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let parsed = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        Ok(Self(parsed.map_err(|error| invalid(&error.path().to_string(), &error.inner().to_string()))?))
    }
}

pub(super) async fn read_body<B>(body: B, bytes_max: usize) -> Result<Bytes, Problem>
where
    B: Body<Error: std::error::Error + Send + Sync + 'static>,
{
    read_within(body, bytes_max, BODY_TIME_MAX).await
}

async fn read_within<B>(body: B, bytes_max: usize, time_max: Duration) -> Result<Bytes, Problem>
where
    B: Body<Error: std::error::Error + Send + Sync + 'static>,
{
    let too_large = Problem::TooLarge { bytes_max };
    if body.size_hint().lower() > bytes_max as u64 {
        return Err(too_large);
    }
    match tokio::time::timeout(time_max, Limited::new(body, bytes_max).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large),
        Ok(Err(_)) | Err(_) => Err(Problem::IncompleteBody),
    }
}

/// Parses a JSON object.
pub fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Refusal> {
    // Serde would take an array for a struct, field by field.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Refusal::invalid("body", "must be a JSON object"));
    }
    serde_json::from_slice(json).map_err(|error| {
        // Tracking the path costs time, so it is done only on a second reading of what has failed.
        let again = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json));
        match again.err().filter(|_| error.is_data() || error.to_string().starts_with("number out of range")) {
            Some(located) => {
                let reason = error.to_string();
                invalid(&located.path().to_string(), reason.rsplit_once(" at line ").map_or(&reason, |(text, _)| text))
            }
            None => Refusal::invalid("body", format!("is not JSON: {error}")),
        }
    })
}

/// Takes the value quoted, as the header's draft standard has it, or bare, as most clients send it.
pub(super) fn idempotency_key(headers: &HeaderMap) -> Result<Option<IdempotencyKey>, Refusal> {
    let invalid = |reason: String| Refusal::invalid("Idempotency-Key", reason);
    let mut values = headers.get_all(IDEMPOTENCY_KEY).into_iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.any(|other| other != value) {
        return Err(invalid("is given twice, with different values".to_owned()));
    }
    let text = str::from_utf8(value.as_bytes()).map_err(|_| invalid("must be UTF-8".to_owned()))?;
    let bare = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    bare.parse().map(Some).map_err(|rule| invalid(format!("{rule}")))
}

/// Serde reports a missing or repeated field at its parent, and names it only in the message.
fn invalid(path: &str, message: &str) -> Refusal {
    for (prefix, reason) in [("missing field `", "is required"), ("duplicate field `", "is given twice")] {
        if let Some(name) = message.strip_prefix(prefix).and_then(|rest| rest.strip_suffix('`')) {
            return Refusal::invalid(if path == "." { name.to_owned() } else { format!("{path}.{name}") }, reason);
        }
    }
    Refusal::invalid(path.to_owned(), message.to_owned())
}
