//! Who is calling, and whether too often: a handler that takes one of these runs for nobody else.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};
use doorbuster_core::{BuyerId, Moment, Refusal};
use doorbuster_ledger::Scope;

use super::{Api, problem::Problem};
use crate::{
    accounts::{Keyholder, SignIn, TOKEN_PREFIX},
    guard::{Address, Identity, Origin},
};

pub(super) struct Buyer(pub BuyerId);

/// A buyer, on a route where a sale's rules ask how they came.
pub(super) struct Visitor(pub BuyerId, pub Origin);

/// Anyone, on a route that costs enough to be limited by address.
pub(super) struct Stranger;

/// A full key, or on a route that only reads, a read-only key too.
pub(super) struct Operator;

/// An operator, on a route that a key for payments alone may call too.
pub(super) struct Cashier;

/// A buyer who has signed in to a built-in account.
pub(super) struct AccountHolder(pub SignIn);

/// Anyone, by the address that limits go by.
pub(super) struct Client(pub Address);

/// The other end of the connection, which may be a proxy.
#[derive(Clone, Copy)]
pub(super) struct Peer(pub IpAddr);

impl<S: Sync> FromRequestParts<S> for Peer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(*request.extensions.get().expect("every request is given its peer before the router"))
    }
}

impl FromRequestParts<Arc<Api>> for Client {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let peer = Peer::from_request_parts(request, api).await?;
        Ok(Self(api.address(&request.headers, peer)))
    }
}

impl FromRequestParts<Arc<Api>> for AccountHolder {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        Buyer::from_request_parts(request, api).await?;
        Ok(Self(api.accounts.check(bearer(&request.headers)?, api.engine.now())?))
    }
}

impl FromRequestParts<Arc<Api>> for Buyer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let peer = Peer::from_request_parts(request, api).await?;
        Ok(Self(api.buyer(&request.headers, peer, api.engine.now())?.buyer))
    }
}

impl FromRequestParts<Arc<Api>> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let peer = Peer::from_request_parts(request, api).await?;
        Ok(api.visitor(&request.headers, peer, api.engine.now())?)
    }
}

impl FromRequestParts<Arc<Api>> for Stranger {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let peer = Peer::from_request_parts(request, api).await?;
        api.rate_limits.check_stranger(api.address(&request.headers, peer), api.engine.now())?;
        Ok(Self)
    }
}

impl FromRequestParts<Arc<Api>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        match scope(request, api).await? {
            Scope::Payments => Err(Refusal::Forbidden("this key is only for payments and refunds").into()),
            Scope::Full | Scope::ReadOnly => Ok(Self),
        }
    }
}

impl FromRequestParts<Arc<Api>> for Cashier {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        scope(request, api).await.map(|_| Self)
    }
}

/// That of the request's key, unless it is read-only and the request is not.
async fn scope(request: &mut Parts, api: &Arc<Api>) -> Result<Scope, Problem> {
    let peer = Peer::from_request_parts(request, api).await?;
    let holder = api.keyholder(&request.headers).map_err(|refusal| api.turn_away(&request.headers, peer, refusal))?;
    if holder.scope == Scope::ReadOnly && !request.method.is_safe() {
        return Err(Refusal::Forbidden("this key may only read").into());
    }
    Ok(holder.scope)
}

impl Api {
    pub(super) fn buyer(&self, headers: &HeaderMap, peer: Peer, now: Moment) -> Result<Identity, Refusal> {
        let verified = bearer(headers).and_then(|token| {
            if token.starts_with(TOKEN_PREFIX.as_bytes()) {
                Ok(Identity { buyer: self.accounts.check(token, now)?.account.buyer(), is_in_app: false, openid: None })
            } else {
                self.tokens.verify(token, now)
            }
        });
        let identity = verified.map_err(|refusal| self.turn_away(headers, peer, refusal))?;
        self.rate_limits.check_buyer(&identity.buyer, now)?;
        Ok(identity)
    }

    pub(super) fn visitor(&self, headers: &HeaderMap, peer: Peer, now: Moment) -> Result<Visitor, Refusal> {
        let Identity { buyer, is_in_app, .. } = self.buyer(headers, peer, now)?;
        Ok(Visitor(buyer, Origin { address: Some(self.address(headers, peer)), is_in_app, pass: None }))
    }

    pub(super) fn keyholder(&self, headers: &HeaderMap) -> Result<Keyholder, Refusal> {
        self.operator_keys.check(bearer(headers)?)
    }

    pub(super) fn address(&self, headers: &HeaderMap, Peer(peer): Peer) -> Address {
        self.proxies.client(peer, headers.get_all("x-forwarded-for").into_iter().map(|list| list.as_bytes()))
    }

    /// The refusal itself, or `rate_limited` if this address has earned too many.
    fn turn_away(&self, headers: &HeaderMap, peer: Peer, refusal: Refusal) -> Refusal {
        self.rate_limits.check_stranger(self.address(headers, peer), self.engine.now()).err().unwrap_or(refusal)
    }
}

fn bearer(headers: &HeaderMap) -> Result<&[u8], Refusal> {
    let parts = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
    match parts {
        Some((scheme, credentials)) if scheme.eq_ignore_ascii_case(b"Bearer ") => Ok(credentials.trim_ascii()),
        _ => Err(Refusal::Unauthorized("the request has no `Authorization: Bearer` header")),
    }
}
