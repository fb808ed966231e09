//! Where payment providers call, and send buyers back to. The sandbox's page is here too.

use askama::Template;
use axum::{
    extract::{Path, Request},
    http::{HeaderMap, header::CONTENT_SECURITY_POLICY},
    response::{Html, IntoResponse, Redirect, Response},
};
use doorbuster_core::{OrderId, ProviderName, Refusal, SaleId};
use utoipa_axum::routes;

use super::{
    Routes, State,
    input::{Id, Named, read_body},
    problem::Problem,
};
use crate::payments::with_order;

const NOTIFICATION_BYTES_MAX: usize = 256 << 10;

#[derive(Template)]
#[template(path = "payment.html")]
struct Page {
    /// What the sandbox asks for. `None` for a buyer who is back from a provider.
    bill: Option<String>,
}

/// The last part of a sandbox page's address.
struct Token(String);

impl std::str::FromStr for Token {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_owned()))
    }
}

impl Named for Token {
    const NOUN: &str = "payment";
}

impl Named for ProviderName {
    const NOUN: &str = "provider";
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(notify)).routes(routes!(come_back)).routes(routes!(show_sandbox, confirm_sandbox))
}

/// A provider's notification
///
/// It carries the provider's signature, and is answered only once its effect is on disk.
#[utoipa::path(
    post, path = "/v1/payments/{provider}/notifications", tag = "providers",
    params(("provider" = inline(ProviderName), Path)),
    responses((status = OK, description = "Taken", body = String, content_type = "text/plain")),
)]
async fn notify(api: State, Id(provider): Id<ProviderName>, request: Request) -> Result<&'static str, Problem> {
    let (head, body) = request.into_parts();
    api.payments.hear(provider, &head.headers, &read_body(body, NOTIFICATION_BYTES_MAX).await?).await?;
    // Alipay takes no other word, and the others read only the status.
    Ok("success")
}

/// Where a provider sends the buyer afterwards
///
/// It proves nothing and changes nothing.
#[utoipa::path(
    get, path = "/pay/return/{sale}/{id}", tag = "providers", params(("sale" = SaleId, Path), ("id" = OrderId, Path)),
    responses(
        (status = SEE_OTHER, description = "On to the sale's `return_url`"),
        (status = OK, description = "A plain page, where the sale has none", body = String, content_type = "text/html"),
    ),
)]
async fn come_back(
    api: State,
    path: Result<Path<(SaleId, OrderId)>, axum::extract::rejection::PathRejection>,
) -> Result<Response, Problem> {
    let Path((sale, order)) = path.map_err(|_| Refusal::NotFound("order"))?;
    Ok(match &api.engine.view_sale(&sale).await?.rules.return_url {
        Some(address) => Redirect::to(&with_order(address, order)).into_response(),
        None => Page { bill: None }.show(),
    })
}

/// The sandbox's page
#[utoipa::path(
    get, path = "/pay/sandbox/{token}", tag = "providers", params(("token" = String, Path)),
    responses((status = OK, description = "A page with one button", body = String, content_type = "text/html")),
)]
async fn show_sandbox(api: State, Id(Token(token)): Id<Token>) -> Result<Response, Problem> {
    let sum = api.sandbox.bill(token.as_bytes())?.sum;
    Ok(Page { bill: Some(sum.currency.display(sum.amount)) }.show())
}

/// Pay in the sandbox
///
/// Only an order of a rehearsal or of the demo has such an address.
#[utoipa::path(
    post, path = "/pay/sandbox/{token}", tag = "providers", params(("token" = String, Path)),
    responses((status = SEE_OTHER, description = "The payment is on disk")),
)]
async fn confirm_sandbox(api: State, Id(Token(token)): Id<Token>) -> Result<Redirect, Problem> {
    api.payments.hear(ProviderName::Sandbox, &HeaderMap::new(), token.as_bytes()).await?;
    Ok(Redirect::to(&api.sandbox.bill(token.as_bytes())?.way_back))
}

impl Page {
    fn show(&self) -> Response {
        let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
        ([(CONTENT_SECURITY_POLICY, policy)], Html(self.to_string())).into_response()
    }
}
