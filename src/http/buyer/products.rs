//! The public catalog: the same for everyone, and fit for a CDN.

use axum::{
    Json,
    http::{
        HeaderValue, Method, StatusCode,
        header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use doorbuster_core::Sku;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::{
    http::{
        Api, Routes, State,
        input::{Id, Named, Query},
        lists::{List, Paging},
        problem::{Problem, respond},
    },
    shop::{Category, ImageAddress, Product, ProductJson},
};

const FOR_A_SECOND: &str = "public, max-age=1, must-revalidate";
const FOR_GOOD: &str = "public, max-age=31536000, immutable";

impl Named for Sku {
    const NOUN: &str = "product";
}

impl Named for ImageAddress {
    const NOUN: &str = "image";
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Words, all of which must match. No character has a special meaning.
    #[param(max_length = 100)]
    q: Option<String>,
    /// Exactly as `/v1/categories` names it.
    category: Option<String>,
    /// 100 if left out.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The last page's `next_cursor`.
    cursor: Option<String>,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(find_products))
        .routes(routes!(view_product))
        .routes(routes!(list_categories))
        .routes(routes!(view_image))
}

/// The SKU, if this reads a product and its path needs no decoding.
pub fn sku_of_read(method: &Method, path: &str) -> Option<Sku> {
    let sku = path.strip_prefix("/v1/products/").filter(|sku| method == Method::GET && !sku.contains(['%', '/']));
    sku?.parse().ok()
}

/// The answer of [`view_product`], if the product is in memory. The router and its layers would cost more than this does.
pub async fn cached_product(api: &Api, sku: &Sku) -> Option<Response> {
    let product = api.catalog.product_in_memory(sku).await?;
    api.engine.metrics().cached_product_reads.inc();
    Some(product_response(&product))
}

/// Search or browse the products
///
/// With `q`, those that match by name or SKU come first, and shorter names before longer ones. Without it, all are
/// listed in the order of their SKUs.
#[utoipa::path(
    get, path = "/v1/products", tag = "buyers", params(Search),
    responses((status = OK, description = "A page of products", body = List<Product>)),
)]
async fn find_products(api: State, Query(search): Query<Search>) -> Result<Response, Problem> {
    let Search { q, category, limit, cursor } = search;
    let (paging, category) = (Paging::new(limit, cursor), category.filter(|name| !name.is_empty()));
    let page = api.catalog.search(&q.unwrap_or_default(), category, paging.cursor()?, paging.limit()?).await?;
    Ok(([(CACHE_CONTROL, FOR_A_SECOND)], Json(List::from(page))).into_response())
}

/// A product
#[utoipa::path(
    get, path = "/v1/products/{sku}", tag = "buyers", params(("sku" = Sku, Path)),
    responses((status = OK, description = "The product", body = Product)),
)]
async fn view_product(api: State, Id(sku): Id<Sku>) -> Result<Response, Problem> {
    Ok(product_response(&api.catalog.product(&sku).await?))
}

/// The categories that have products, in the order of their names
#[utoipa::path(
    get, path = "/v1/categories", tag = "buyers", params(Paging),
    responses((status = OK, description = "A page of categories", body = List<Category>)),
)]
async fn list_categories(api: State, Query(paging): Query<Paging>) -> Result<Response, Problem> {
    let page = api.catalog.categories(paging.cursor()?, paging.limit()?).await?;
    Ok(([(CACHE_CONTROL, FOR_A_SECOND)], Json(List::from(page))).into_response())
}

/// An image
///
/// Its name is the hash of its content, so a cache may keep it for good.
#[utoipa::path(
    get, path = "/v1/images/{name}", tag = "buyers", params(("name" = String, Path)),
    responses((status = OK, description = "The image, as it was uploaded", content_type = "image/*")),
)]
async fn view_image(api: State, Id(address): Id<ImageAddress>) -> Result<Response, Problem> {
    let image = respond(StatusCode::OK, address.media_type(), api.catalog.images.get(&address).await?);
    Ok(([(CACHE_CONTROL, FOR_GOOD), (X_CONTENT_TYPE_OPTIONS, "nosniff")], image).into_response())
}

fn product_response(product: &ProductJson) -> Response {
    let mut response = respond(StatusCode::OK, "application/json", Bytes::copy_from_slice(product.as_str().as_bytes()));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static(FOR_A_SECOND));
    response
}
