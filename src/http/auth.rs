//! Who is calling: a handler that takes one of these runs for nobody else.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};
use doorbuster_core::{BuyerId, Refusal};

use super::{Api, problem::Problem};

pub(super) struct Buyer(pub BuyerId);

pub(super) struct Operator;

impl FromRequestParts<Arc<Api>> for Buyer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        Ok(Self(api.tokens.verify(bearer(&request.headers)?, api.engine.now())?))
    }
}

impl FromRequestParts<Arc<Api>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        api.admin_key.check(bearer(&request.headers)?)?;
        Ok(Self)
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Result<&[u8], Refusal> {
    let parts = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
    match parts {
        Some((scheme, credentials)) if scheme.eq_ignore_ascii_case(b"Bearer ") => Ok(credentials.trim_ascii()),
        _ => Err(Refusal::Unauthorized("the request has no `Authorization: Bearer` header")),
    }
}
