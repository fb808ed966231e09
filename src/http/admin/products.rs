//! Keeping the catalog.

use axum::{Json, http::StatusCode};
use doorbuster_core::Sku;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    http::{
        Routes, State,
        auth::Operator,
        input::{Id, JsonBody, Upload},
        problem::Problem,
    },
    shop::{IMAGE_BYTES_MAX, ImageAddress, Product, ProductEdit},
};

#[derive(Serialize, ToSchema)]
struct Image {
    /// For a product's `images`.
    address: ImageAddress,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reindexed {
    pub products: i64,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_product))
        .routes(routes!(edit_product, delete_product))
        .routes(routes!(upload_image))
        .routes(routes!(reindex))
}

/// Create a product
#[utoipa::path(
    post, path = "/v1/admin/products", tag = "operators", security(("operator" = [])), request_body = Product,
    responses((status = CREATED, description = "The product", body = Product)),
)]
async fn create_product(
    _: Operator,
    api: State,
    JsonBody(product): JsonBody<Product>,
) -> Result<(StatusCode, Json<Product>), Problem> {
    Ok((StatusCode::CREATED, Json(api.catalog.create(product).await?)))
}

/// Edit a product
#[utoipa::path(
    patch, path = "/v1/admin/products/{sku}", tag = "operators", security(("operator" = [])), request_body = ProductEdit,
    params(("sku" = Sku, Path)), responses((status = OK, description = "The product", body = Product)),
)]
async fn edit_product(
    _: Operator,
    api: State,
    Id(sku): Id<Sku>,
    JsonBody(edit): JsonBody<ProductEdit>,
) -> Result<Json<Product>, Problem> {
    Ok(Json(api.catalog.edit(&sku, edit).await?))
}

/// Delete a product
///
/// Sales and orders with its SKU stay as they are.
#[utoipa::path(
    delete, path = "/v1/admin/products/{sku}", tag = "operators", security(("operator" = [])),
    params(("sku" = Sku, Path)), responses((status = OK, description = "The product as it was", body = Product)),
)]
async fn delete_product(_: Operator, api: State, Id(sku): Id<Sku>) -> Result<Json<Product>, Problem> {
    Ok(Json(api.catalog.delete(&sku).await?))
}

/// Upload an image
///
/// The same image always gets the same address.
#[utoipa::path(
    post, path = "/v1/admin/images", tag = "operators", security(("operator" = [])),
    request_body(description = "A PNG, JPEG, WebP or GIF of at most 4 MiB", content(("image/*"))),
    responses((status = CREATED, description = "Where it is served", body = Image)),
)]
async fn upload_image(
    _: Operator,
    api: State,
    Upload(image): Upload<IMAGE_BYTES_MAX>,
) -> Result<(StatusCode, Json<Image>), Problem> {
    Ok((StatusCode::CREATED, Json(Image { address: api.catalog.images.save(image).await? })))
}

/// Rebuild the search server's index, and this node's own
///
/// The old ones answer until the new ones are whole.
#[utoipa::path(
    post, path = "/v1/admin/reindex", tag = "operators", security(("operator" = [])),
    responses((status = OK, description = "It is done", body = Reindexed)),
)]
async fn reindex(_: Operator, api: State) -> Result<Json<Reindexed>, Problem> {
    Ok(Json(Reindexed { products: api.catalog.reindex().await? }))
}
