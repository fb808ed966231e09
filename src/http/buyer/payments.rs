//! Starting a payment for a held order.

use std::collections::BTreeMap;

use axum::{Json, extract::Request};
use doorbuster_core::{Currency, Handoff, Moment, Money, OrderId, PaymentMethod, Reference};
use qrcode::{QrCode, render::svg};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    http::{
        Routes, State,
        auth::Peer,
        input::{Id, parse_json, read_body},
        problem::Problem,
    },
    payments::Started,
};

const BODY_BYTES_MAX: usize = 1024;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PaymentWish {
    /// If left out: the sale's `checkout_url` if it has one, and otherwise the first of its `payment_methods`.
    method: Option<PaymentMethod>,
}

/// It has one of `redirect_url`, `qr_code` and `parameters`.
#[derive(Serialize, ToSchema)]
struct WayToPay {
    /// `null` for the shop's own checkout.
    #[schema(required)]
    method: Option<PaymentMethod>,
    /// The charge's name at the provider.
    #[schema(required)]
    reference: Option<Reference>,
    amount: Money,
    currency: Currency,
    #[schema(required)]
    expires_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    redirect_url: Option<String>,
    /// The text to show as a QR code.
    #[serde(skip_serializing_if = "Option::is_none")]
    qr_code: Option<String>,
    /// That code, drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    qr_svg: Option<String>,
    /// For the provider's SDK in an app, or its bridge in a page.
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<BTreeMap<String, String>>,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(start_payment))
}

/// Start paying for one of my held orders
///
/// Asking again with the same method gives the same charge. Another method closes the earlier charge first.
#[utoipa::path(
    post, path = "/v1/orders/{id}/payments", tag = "buyers", security(("buyer" = [])), params(("id" = OrderId, Path)),
    request_body = Option<PaymentWish>, responses((status = OK, description = "How to pay", body = WayToPay)),
)]
async fn start_payment(
    api: State,
    peer: Peer,
    id: Result<Id<OrderId>, Problem>,
    request: Request,
) -> Result<Json<WayToPay>, Problem> {
    let identity = api.buyer(request.headers(), peer, api.engine.now())?;
    let (Id(id), address) = (id?, api.address(request.headers(), peer));
    let body = read_body(request.into_body(), BODY_BYTES_MAX).await?;
    let wish = if body.is_empty() { PaymentWish::default() } else { parse_json(&body)? };
    Ok(Json(api.payments.start(id, identity, address.into(), wish.method).await?.into()))
}

impl From<Started> for WayToPay {
    fn from(Started { handoff, sum, expires_at, charge }: Started) -> Self {
        let (redirect_url, qr_code, parameters) = match handoff {
            Handoff::Redirect(url) => (Some(url), None, None),
            Handoff::QrCode(text) => (None, Some(text), None),
            Handoff::Parameters(parameters) => (None, None, Some(parameters)),
        };
        Self {
            method: charge.as_ref().map(|charge| charge.method),
            reference: charge.map(|charge| charge.reference.to_reference()),
            amount: sum.amount,
            currency: sum.currency,
            expires_at,
            redirect_url,
            qr_svg: qr_code.as_ref().and_then(|text| Some(QrCode::new(text).ok()?.render::<svg::Color<'_>>().build())),
            qr_code,
            parameters,
        }
    }
}
