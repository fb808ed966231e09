//! Lets the shop's own pages call the buyers' routes from a browser.

use axum::{
    http::{
        HeaderMap, HeaderValue, Method, Request, StatusCode,
        header::{
            ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
            ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ORIGIN, VARY,
        },
    },
    response::{IntoResponse, Response},
};

/// The origins that are allowed. A router's layer would do this too, but purchases do not pass the router.
pub struct Cors(Vec<HeaderValue>);

/// What the answer to one request must carry.
pub(super) struct Crossing {
    allowed_origin: Option<HeaderValue>,
    is_preflight: bool,
}

impl Cors {
    pub fn new(origins: &[HeaderValue]) -> Self {
        Self(origins.to_vec())
    }

    /// `None` where no origin can be allowed. The admin key does not belong in another site's page.
    pub(super) fn crossing<B>(&self, request: &Request<B>) -> Option<Crossing> {
        let path = request.uri().path();
        if self.0.is_empty() || !path.starts_with("/v1/") || path.starts_with("/v1/admin") {
            return None;
        }
        let origin = request.headers().get(ORIGIN);
        let allowed_origin = self.0.iter().find(|allowed| *allowed == "*" || Some(*allowed) == origin).cloned();
        Some(Crossing { allowed_origin, is_preflight: request.method() == Method::OPTIONS })
    }
}

impl Crossing {
    pub fn preflight(&self) -> Option<Response> {
        // A preflight doubles the requests of a rush, so browsers may keep it as long as any will.
        let terms = [
            (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
            (ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, idempotency-key, if-none-match"),
            (ACCESS_CONTROL_MAX_AGE, "86400"),
        ];
        self.is_preflight.then(|| (StatusCode::NO_CONTENT, terms).into_response())
    }

    pub fn mark(self, headers: &mut HeaderMap) {
        // Also where none was sent, or a CDN would hand that copy to a page that needs the permission.
        headers.append(VARY, HeaderValue::from_static("origin"));
        if let Some(origin) = self.allowed_origin {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("etag, location, retry-after"));
        }
    }
}
