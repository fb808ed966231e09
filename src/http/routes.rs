//! Puts the routes together, and the OpenAPI document with them.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{MatchedPath, Request},
    http::{
        Method,
        header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue},
    },
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;
use doorbuster_core::Refusal;
use hyper::body::Incoming;
use tower::ServiceExt;
use utoipa::{
    OpenApi,
    openapi::{
        self, ContentBuilder, Ref, ResponseBuilder,
        security::{HttpAuthScheme, HttpBuilder, SecurityScheme},
    },
};

use super::{
    Api, Routes, State, admin,
    auth::Peer,
    buyer,
    cors::Crossing,
    problem::{self, Problem, ProblemDocument},
    providers, recording, status,
};

/// Sells scarce stock to a crowd that arrives all at once. Money is in minor units, and times are RFC 3339.
#[derive(OpenApi)]
#[openapi(info(title = "Doorbuster"), components(schemas(ProblemDocument)))]
struct Document;

/// Answers requests: a crowd's directly, since the router would add a sixth to their cost, and the rest through it.
pub(super) struct Front {
    pub api: Arc<Api>,
    router: Router,
}

impl Front {
    pub fn new(api: Arc<Api>) -> Self {
        let document = Bytes::from(serde_json::to_vec(&openapi()).expect("the document is JSON"));
        let router = Router::from(if api.serves_api { routes() } else { status::routes() })
            .route("/openapi.json", get(|| async { ([(CONTENT_TYPE, "application/json")], document) }))
            .fallback(|| async { Problem::from(Refusal::NotFound("route")) })
            .method_not_allowed_fallback(|| async { Problem::MethodNotAllowed })
            .layer(middleware::from_fn_with_state(api.clone(), recording::record))
            .layer(middleware::from_fn_with_state(api.clone(), finish))
            .with_state(api.clone());
        Self { api, router }
    }

    pub async fn answer(&self, mut request: hyper::Request<Incoming>, peer: Peer) -> Response {
        let crossing = self.api.cors.crossing(&request);
        // Any other spelling of these paths reaches the same code through the router.
        let sale_of = |method, last_part| {
            let sale = request.uri().path().strip_prefix("/v1/sales/")?.strip_suffix(last_part)?;
            (request.method() == method && self.api.serves_api).then(|| sale.parse().ok())?
        };
        let mut response = if let Some(sale) = sale_of(Method::POST, "/orders") {
            buyer::purchase(&self.api, Some(sale), None, request, peer).await
        } else if let Some(sale) = sale_of(Method::GET, "/line") {
            buyer::place_ahead_of_router(&self.api, &sale, request.headers(), peer).await
        } else if let Some(preflight) = crossing.as_ref().and_then(Crossing::preflight) {
            preflight
        } else if let Some(sku) = buyer::sku_of_read(request.method(), request.uri().path())
            && let Some(product) = buyer::cached_product(&self.api, &sku).await
        {
            product
        } else {
            request.extensions_mut().insert(peer);
            Box::pin(self.router.clone().oneshot(request.map(Body::new))).await.into_response()
        };
        if let Some(crossing) = crossing {
            crossing.mark(response.headers_mut());
        }
        response
    }
}

/// The API's description, made from the routes that serve it.
pub fn openapi() -> openapi::OpenApi {
    let mut document = routes().into_openapi();
    let bearer = |description| {
        SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(description)).build())
    };
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("buyer", bearer("A JWT from the shop, with `sub` and `exp`, or a sign-in's token"));
    components.add_security_scheme("account", bearer("The token of a sign-in to a built-in account"));
    components.add_security_scheme("operator", bearer("The admin key, or an issued key"));

    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("ProblemDocument"))).build();
    let problem =
        ResponseBuilder::new().description("A refusal or a failure").content(problem::MEDIA_TYPE, content).build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
        }
    }
    document
}

fn routes() -> Routes {
    Routes::with_openapi(Document::openapi())
        .merge(status::routes())
        .merge(buyer::routes())
        .merge(admin::routes())
        .merge(providers::routes())
}

/// Counts the answer, and keeps it out of caches unless its handler has said otherwise.
async fn finish(api: State, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let method = ["GET", "POST", "PATCH", "DELETE"].into_iter().find(|known| request.method() == *known);
    let mut response = next.run(request).await;
    let status = response.status().as_str().to_owned();
    let labels = [("route", route), ("method", method.unwrap_or("other").to_owned()), ("status", status)];
    api.engine.metrics().responses.get_or_create(&labels).inc();
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
