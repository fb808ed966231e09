//! Spreadsheets in and out.

use axum::{
    Json,
    body::Body,
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use doorbuster_core::ListName;
use futures_util::StreamExt;
use utoipa_axum::routes;

use crate::{
    engine::Failure,
    http::{
        Api, Routes, State,
        auth::Operator,
        input::{Id, Query, Upload},
        problem::Problem,
    },
    shop::{
        exports::{self, ExportOptions, FileStream},
        imports::{self, ImportReport},
        sheet::{FILE_BYTES_MAX, Format, ReadOptions},
        shipments,
    },
};

const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

type Imported = Result<Json<ImportReport>, Problem>;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(import_products))
        .routes(routes!(import_sales))
        .routes(routes!(import_list))
        .routes(routes!(import_shipments))
        .routes(routes!(export_unshipped))
        .routes(routes!(export_products))
        .routes(routes!(export_orders))
        .routes(routes!(export_payments))
}

/// Import products
///
/// All or nothing. A row creates a product, or changes it in the columns that the file has.
#[utoipa::path(
    post, path = "/v1/admin/products/import", tag = "operators", security(("operator" = [])), params(ReadOptions),
    request_body(description = "A CSV or xlsx file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    )),
    responses((status = OK, description = "What was imported", body = ImportReport)),
)]
async fn import_products(
    _: Operator,
    api: State,
    Query(options): Query<ReadOptions>,
    Upload(file): Upload<FILE_BYTES_MAX>,
) -> Imported {
    let _turn = api.sheet_turns.import().await?;
    Ok(Json(imports::import_products(&api.catalog, file, &options).await?))
}

/// Import sales
///
/// All or nothing. A row is an item, and the rows with one id make a new sale.
#[utoipa::path(
    post, path = "/v1/admin/imports/sales", tag = "operators", security(("operator" = [])), params(ReadOptions),
    request_body(description = "A CSV or xlsx file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    )),
    responses((status = OK, description = "What was imported", body = ImportReport)),
)]
async fn import_sales(
    _: Operator,
    api: State,
    Query(options): Query<ReadOptions>,
    Upload(file): Upload<FILE_BYTES_MAX>,
) -> Imported {
    let _turn = api.sheet_turns.import().await?;
    Ok(Json(imports::import_sales(&api.payments, file, &options).await?))
}

/// Import entries into an allow list or a deny list
///
/// All or nothing. A row adds a buyer or an address, or replaces its entry.
#[utoipa::path(
    post, path = "/v1/admin/lists/{list}/import", tag = "operators", security(("operator" = [])),
    params(("list" = ListName, Path), ReadOptions),
    request_body(description = "A CSV or xlsx file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    )),
    responses((status = OK, description = "What was imported", body = ImportReport)),
)]
async fn import_list(
    _: Operator,
    api: State,
    Id(list): Id<ListName>,
    Query(options): Query<ReadOptions>,
    Upload(file): Upload<FILE_BYTES_MAX>,
) -> Imported {
    let _turn = api.sheet_turns.import().await?;
    Ok(Json(imports::import_list(&api.engine, list, file, &options).await?))
}

/// Import tracking numbers
///
/// A row reports that a paid order was shipped. If any row is wrong, none is recorded.
#[utoipa::path(
    post, path = "/v1/admin/imports/shipments", tag = "operators", security(("operator" = [])), params(ReadOptions),
    request_body(description = "A CSV or xlsx file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    )),
    responses((status = OK, description = "What was imported", body = ImportReport)),
)]
async fn import_shipments(
    _: Operator,
    api: State,
    Query(options): Query<ReadOptions>,
    Upload(file): Upload<FILE_BYTES_MAX>,
) -> Imported {
    let _turn = api.sheet_turns.import().await?;
    Ok(Json(shipments::import_shipments(api.engine.clone(), file, &options).await?))
}

/// Export the paid orders that wait to be shipped
///
/// With its tracking numbers filled in, the file can be imported.
#[utoipa::path(
    get, path = "/v1/admin/exports/unshipped", tag = "operators", security(("operator" = [])), params(ExportOptions),
    responses((status = OK, description = "The file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    ))),
)]
async fn export_unshipped(_: Operator, api: State, Query(options): Query<ExportOptions>) -> Result<Response, Problem> {
    download(&api, "unshipped", options.format, shipments::export_unshipped(api.engine.ledger().clone(), &options))
        .await
}

/// Export products
///
/// The file can be imported as it is.
#[utoipa::path(
    get, path = "/v1/admin/exports/products", tag = "operators", security(("operator" = [])), params(ExportOptions),
    responses((status = OK, description = "The file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    ))),
)]
async fn export_products(_: Operator, api: State, Query(options): Query<ExportOptions>) -> Result<Response, Problem> {
    download(&api, "products", options.format, exports::export_products(api.engine.ledger().clone(), &options)).await
}

/// Export orders
#[utoipa::path(
    get, path = "/v1/admin/exports/orders", tag = "operators", security(("operator" = [])), params(ExportOptions),
    responses((status = OK, description = "The file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    ))),
)]
async fn export_orders(_: Operator, api: State, Query(options): Query<ExportOptions>) -> Result<Response, Problem> {
    download(&api, "orders", options.format, exports::export_orders(api.engine.ledger().clone(), &options)).await
}

/// Export payments
#[utoipa::path(
    get, path = "/v1/admin/exports/payments", tag = "operators", security(("operator" = [])), params(ExportOptions),
    responses((status = OK, description = "The file", content(
        ("text/csv"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    ))),
)]
async fn export_payments(_: Operator, api: State, Query(options): Query<ExportOptions>) -> Result<Response, Problem> {
    download(&api, "payments", options.format, exports::export_payments(api.engine.ledger().clone(), &options)).await
}

/// A failure part of the way through breaks the connection, so that no client takes a part for the whole.
pub(super) async fn download(
    api: &Api,
    name: &str,
    format: Option<Format>,
    export: impl Future<Output = Result<FileStream, Failure>>,
) -> Result<Response, Problem> {
    let turn = api.sheet_turns.export().await?;
    let body = Body::from_stream(export.await?.inspect(move |_| {
        let _held_to_the_end = &turn;
    }));
    let (media_type, ending) =
        if format == Some(Format::Xlsx) { (XLSX, "xlsx") } else { ("text/csv; charset=utf-8", "csv") };
    let disposition = format!("attachment; filename=\"{name}.{ending}\"");
    Ok(([(CONTENT_TYPE, media_type)], [(CONTENT_DISPOSITION, disposition)], body).into_response())
}
