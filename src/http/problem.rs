//! Failures as RFC 9457 problem documents.

use std::sync::LazyLock;

use axum::{
    body::Body,
    http::{
        StatusCode,
        header::{CONNECTION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use doorbuster_core::{Moment, Order, Refusal, WebAddress};
use doorbuster_ledger::Fault;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    engine::Failure,
    shop::sheet::{Flaw, Flaws, ImportError},
};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// Nearly every answer of a flash sale is this one.
static SOLD_OUT: LazyLock<Vec<u8>> = LazyLock::new(|| Problem::from(Refusal::SoldOut).render());

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error(transparent)]
    Engine(#[from] Failure),
    #[error("body: is larger than the limit of {bytes_max} bytes")]
    TooLarge { bytes_max: usize },
    #[error("{0}")]
    BadRows(Flaws),
    #[error("body: did not arrive whole and in time")]
    IncompleteBody,
    #[error("this route does not take that method")]
    MethodNotAllowed,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ProblemDocument<'a> {
    title: &'static str,
    status: u16,
    /// Stable, for programs to act on.
    code: &'static str,
    /// For people; its wording may change.
    detail: String,
    /// The field, header or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
    /// With `limit_reached`: the buyer's latest held and paid orders in the sale, at most 20.
    #[serde(skip_serializing_if = "Option::is_none")]
    orders: Option<&'a [Order]>,
    /// With a file that is `invalid`: its first 100 errors.
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<&'a [Flaw]>,
    /// With `not_started`.
    #[serde(skip_serializing_if = "Option::is_none")]
    starts_at: Option<Moment>,
    /// With `members_only`, if the pre-sale ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Moment>,
    /// With `app_only`.
    #[serde(skip_serializing_if = "Option::is_none")]
    download_url: Option<&'a WebAddress>,
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Engine(refusal.into())
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::Engine(fault.into())
    }
}

impl From<ImportError> for Problem {
    fn from(error: ImportError) -> Self {
        match error {
            ImportError::Failed(failure) => failure.into(),
            ImportError::Rows(flaws) => Self::BadRows(flaws),
        }
    }
}

impl Problem {
    fn status_and_code(&self) -> (StatusCode, &'static str) {
        match self {
            Self::Engine(Failure::Refused(refusal)) => {
                let status = match refusal {
                    Refusal::Unauthorized(_) => StatusCode::UNAUTHORIZED,
                    Refusal::Forbidden(_)
                    | Refusal::Denied
                    | Refusal::MembersOnly { .. }
                    | Refusal::AppOnly { .. }
                    | Refusal::PassRequired
                    | Refusal::ChallengeFailed(_) => StatusCode::FORBIDDEN,
                    Refusal::NotFound(_) => StatusCode::NOT_FOUND,
                    Refusal::Invalid { .. } | Refusal::KeyReused(_) => StatusCode::UNPROCESSABLE_ENTITY,
                    Refusal::RateLimited { .. } => StatusCode::TOO_MANY_REQUESTS,
                    Refusal::Busy | Refusal::ProviderFailed => StatusCode::SERVICE_UNAVAILABLE,
                    _ => StatusCode::CONFLICT,
                };
                (status, refusal.code().as_str())
            }
            Self::Engine(Failure::OutcomeUnknown) => (StatusCode::SERVICE_UNAVAILABLE, "outcome_unknown"),
            Self::Engine(Failure::Internal) => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
            Self::TooLarge { .. } => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::BadRows(_) => (StatusCode::UNPROCESSABLE_ENTITY, "invalid"),
            Self::IncompleteBody => (StatusCode::REQUEST_TIMEOUT, "incomplete_body"),
            Self::MethodNotAllowed => (StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed"),
        }
    }

    fn render(&self) -> Vec<u8> {
        let (status, code) = self.status_and_code();
        let mut document = ProblemDocument {
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code,
            detail: self.to_string(),
            field: None,
            orders: None,
            errors: None,
            starts_at: None,
            until: None,
            download_url: None,
        };
        match self {
            Self::Engine(Failure::Refused(Refusal::Invalid { field, .. })) => document.field = Some(field),
            Self::Engine(Failure::Refused(Refusal::KeyReused(field))) => document.field = Some(field),
            Self::Engine(Failure::Refused(Refusal::LimitReached { orders })) => document.orders = Some(orders),
            Self::Engine(Failure::Refused(Refusal::NotStarted { starts_at })) => document.starts_at = Some(*starts_at),
            Self::Engine(Failure::Refused(Refusal::MembersOnly { until })) => document.until = *until,
            Self::Engine(Failure::Refused(Refusal::AppOnly { download_url })) => {
                document.download_url = Some(download_url);
            }
            Self::BadRows(flaws) => (document.field, document.errors) = (Some("body"), Some(&flaws.first[..])),
            Self::TooLarge { .. } | Self::IncompleteBody => document.field = Some("body"),
            _ => {}
        }
        serde_json::to_vec(&document).expect("a problem is JSON")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, _) = self.status_and_code();
        let body = match self {
            Self::Engine(Failure::Refused(Refusal::SoldOut)) => Bytes::from_static(&SOLD_OUT),
            _ => self.render().into(),
        };
        let mut response = respond(status, MEDIA_TYPE, body);
        if let Self::Engine(Failure::Refused(
            Refusal::RateLimited { retry_after_seconds } | Refusal::NotAdmitted { retry_after_seconds },
        )) = self
        {
            response.headers_mut().insert(RETRY_AFTER, retry_after_seconds.into());
        }
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::REQUEST_TIMEOUT => (CONNECTION, "close"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

#[inline]
pub(super) fn respond(status: StatusCode, media_type: &'static str, body: Bytes) -> Response {
    let mut response = Response::new(Body::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
