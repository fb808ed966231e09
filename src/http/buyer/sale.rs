//! The public view of a sale: the same for everyone, from memory, and fit for a CDN.

use std::time::Duration;

use axum::{
    Json,
    http::{
        HeaderMap, StatusCode,
        header::{CACHE_CONTROL, ETAG, IF_NONE_MATCH},
    },
    response::{IntoResponse, Response},
};
use doorbuster_core::{
    BuyerLimit, Currency, HoldSeconds, Moment, Money, PaymentMethod, Phase, Sale, SaleId, SaleName, Sku, Stock,
    WebAddress,
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::rules_view::RulesView;
use crate::{
    http::{Routes, State, input::Id, problem::Problem},
    shop::{Product, ProductJson},
};

/// Caches count in whole seconds, so a copy that is good for one may be served for nearly two.
const CACHE_LIFE_MAX: Duration = Duration::from_secs(2);

#[derive(Serialize, ToSchema)]
struct SaleView<'a> {
    id: &'a SaleId,
    name: &'a SaleName,
    currency: Currency,
    status: Phase,
    starts_at: Moment,
    #[schema(required)]
    ends_at: Option<Moment>,
    #[schema(required)]
    per_buyer_limit: Option<BuyerLimit>,
    hold_seconds: HoldSeconds,
    rules: RulesView<'a>,
    /// What `POST /v1/orders/{id}/payments` takes.
    payment_methods: Vec<PaymentMethod>,
    /// The shop's own checkout, to which winners go with `order=<id>` in the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout_url: Option<&'a WebAddress>,
    items: Vec<ItemView<'a>>,
}

#[derive(Serialize, ToSchema)]
struct ItemView<'a> {
    sku: &'a Sku,
    price: Money,
    /// `null` where it is unlimited.
    #[schema(required)]
    stock: Option<Stock>,
    /// `null` where stock is unlimited.
    #[schema(required)]
    available: Option<i64>,
    /// Where the catalog has one with this SKU.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Product>, nullable = false)]
    product: Option<&'a ProductJson>,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(view_sale))
}

/// A sale as buyers see it
///
/// A cache may hold it for a second, but never across the sale's start or end.
#[utoipa::path(get, path = "/v1/sales/{sale}", tag = "buyers", params(("sale" = SaleId, Path)), responses(
    (status = OK, description = "The sale", body = SaleView),
    (status = NOT_MODIFIED, description = "The copy named in `If-None-Match` is current"),
))]
async fn view_sale(api: State, Id(id): Id<SaleId>, request: HeaderMap) -> Result<Response, Problem> {
    let sale = api.engine.view_sale(&id).await?;
    let shown = api.catalog.products_of(&sale).await;
    let (products, print) = shown.as_ref().map_or((&[][..], 0), |shown| (&shown.products, shown.print));
    let now = api.engine.now();
    let status = sale.phase(now);
    // The phase changes with the time alone, so the version would not do.
    let tag = format!("\"{:x}-{}-{print:x}-{}\"", sale.created_at.millis(), sale.version, <&str>::from(status));
    let turns_soon = sale.next_turn(now).is_some_and(|turn| turn.since(now) <= CACHE_LIFE_MAX);
    let caching = if turns_soon { "public, max-age=0, must-revalidate" } else { "public, max-age=1, must-revalidate" };
    let is_unchanged = names_tag(&request, &tag);
    let headers = ([(CACHE_CONTROL, caching)], [(ETAG, tag)]);
    Ok(if is_unchanged {
        (StatusCode::NOT_MODIFIED, headers, ()).into_response()
    } else {
        (headers, Json(SaleView::of(&sale, status, api.payments.methods(&sale), products))).into_response()
    })
}

/// A proxy that compresses the body makes its tag weak.
fn names_tag(request: &HeaderMap, tag: &str) -> bool {
    let lists = request.get_all(IF_NONE_MATCH).into_iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|named| [tag, "*"].contains(&named.trim().trim_start_matches("W/")))
}

impl<'a> SaleView<'a> {
    fn of(
        sale: &'a Sale,
        status: Phase,
        payment_methods: Vec<PaymentMethod>,
        products: &'a [Option<ProductJson>],
    ) -> Self {
        let items = sale.items.iter().enumerate();
        Self {
            id: &sale.id,
            name: &sale.name,
            currency: sale.currency,
            status,
            starts_at: sale.starts_at,
            ends_at: sale.ends_at,
            per_buyer_limit: sale.per_buyer_limit,
            hold_seconds: sale.hold_seconds,
            rules: RulesView::of(sale, status),
            payment_methods,
            checkout_url: sale.rules.checkout_url.as_ref(),
            items: items
                .map(|(position, item)| ItemView {
                    sku: &item.sku,
                    price: item.price,
                    stock: item.stock,
                    available: item.available(),
                    product: products.get(position).and_then(Option::as_ref),
                })
                .collect(),
        }
    }
}
