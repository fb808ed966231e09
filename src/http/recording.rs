//! Puts every operator's change in the log, so that no route needs code of its own for that.

use axum::{
    body::Body,
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use bytes::Bytes;
use doorbuster_ledger::Scope;
use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::body::Body as _;

use super::{State, auth::Peer, input::BODY_TIME_MAX, problem::Problem};
use crate::accounts::Change;

const COPIED_BYTES_MAX: usize = 16 * 1024;

/// It lets nobody in or out: the route's own extractor does.
pub(super) async fn record(api: State, peer: Peer, request: Request, next: Next) -> Result<Response, Problem> {
    let route = request.extensions().get::<MatchedPath>();
    let is_change = !request.method().is_safe() && route.is_some_and(|route| route.as_str().starts_with("/v1/admin/"));
    let holder = is_change.then(|| api.keyholder(request.headers()).ok()).flatten();
    let Some(holder) =
        holder.filter(|holder| holder.scope != Scope::ReadOnly || api.operator_log.count_refusal(&holder.name))
    else {
        return Ok(next.run(request).await);
    };
    let (head, body) = request.into_parts();
    let (copy, body) = match holder.scope {
        Scope::ReadOnly => (Bytes::new(), body),
        _ => tokio::time::timeout(BODY_TIME_MAX, peek(body)).await.map_err(|_| Problem::IncompleteBody)??,
    };
    let address = api.address(&head.headers, peer);
    let change = Change { key: holder.name, address, method: &head.method, uri: &head.uri, body: &copy };
    let entry = api.operator_log.open(change).await?;
    let response = next.run(Request::from_parts(head, body)).await;
    api.operator_log.complete(entry, response.status());
    Ok(response)
}

/// The bytes of a small body, or none of a large one, and the body as if it had not been read.
async fn peek(body: Body) -> Result<(Bytes, Body), Problem> {
    if body.size_hint().lower() > COPIED_BYTES_MAX as u64 {
        return Ok((Bytes::new(), body));
    }
    let (mut start, mut rest) = (Vec::new(), body.into_data_stream());
    while let Some(chunk) = rest.try_next().await.map_err(|_| Problem::IncompleteBody)? {
        if start.len() + chunk.len() > COPIED_BYTES_MAX {
            return Ok((Bytes::new(), Body::from_stream(stream::iter([Ok(start.into()), Ok(chunk)]).chain(rest))));
        }
        start.extend_from_slice(&chunk);
    }
    let whole = Bytes::from(start);
    Ok((whole.clone(), whole.into()))
}
