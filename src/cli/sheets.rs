//! `doorbuster import`, `export` and `reindex`.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand, ValueEnum};
use doorbuster_core::ListName;

use super::{Server, print, print_json};
use crate::shop::{
    exports::ExportOptions,
    imports::ImportReport,
    sheet::{FILE_BYTES_MAX, Format, ReadOptions},
};

#[derive(Args)]
pub(super) struct Import {
    #[command(subcommand)]
    what: Imported,
}

#[derive(Subcommand)]
enum Imported {
    /// Create and change products: sku, name, price, currency, and perhaps title, description, category, images
    Products(Sheet),
    /// Create sales, with a row for each item: id, name, currency, sku, price, stock, and perhaps the other terms
    Sales(Sheet),
    /// Record shipments: order, tracking_number, and perhaps carrier
    Shipments(Sheet),
    /// Add to an allow list or a deny list: buyer or address, and perhaps expires_at, note
    List {
        name: ListName,
        #[command(flatten)]
        sheet: Sheet,
    },
}

#[derive(Args)]
struct Sheet {
    /// A CSV or xlsx file
    file: PathBuf,
    #[command(flatten)]
    options: ReadOptions,
    #[command(flatten)]
    server: Server,
}

#[derive(Args)]
pub(super) struct Export {
    what: Exported,
    /// Where to write it; CSV goes to standard output if this is left out
    file: Option<PathBuf>,
    #[command(flatten)]
    options: ExportOptions,
    #[command(flatten)]
    server: Server,
}

#[derive(Clone, Copy, ValueEnum)]
enum Exported {
    Orders,
    Payments,
    Products,
    /// Paid orders that wait to be shipped, with their addresses
    Unshipped,
}

pub(super) async fn import(Import { what }: Import) -> anyhow::Result<()> {
    let (path, Sheet { file, options, server }) = match what {
        Imported::Products(sheet) => ("/v1/admin/products/import".to_owned(), sheet),
        Imported::Sales(sheet) => ("/v1/admin/imports/sales".to_owned(), sheet),
        Imported::Shipments(sheet) => ("/v1/admin/imports/shipments".to_owned(), sheet),
        Imported::List { name, sheet } => (format!("/v1/admin/lists/{name}/import"), sheet),
    };
    let mut bytes = Vec::new();
    File::open(&file)
        .and_then(|opened| opened.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(
        bytes.len() <= FILE_BYTES_MAX,
        "{} is larger than the limit of {} MiB",
        file.display(),
        FILE_BYTES_MAX >> 20
    );
    let report = server.client()?.import(&path, &options, bytes).await?;
    if server.json { print_json(&report) } else { Ok(print(describe(&report))?) }
}

pub(super) async fn export(Export { what, file, mut options, server }: Export) -> anyhow::Result<()> {
    let is_workbook =
        file.as_deref().and_then(Path::extension).is_some_and(|ending| ending.eq_ignore_ascii_case("xlsx"));
    options.format = options.format.or(is_workbook.then_some(Format::Xlsx));
    let name = what.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    let Some(file) = file else {
        return server.client()?.export(&name, &options, &mut std::io::stdout()).await;
    };
    // An export that is cut short must not pass for a whole one, or replace one.
    let cannot_write = || format!("cannot write {}", file.display());
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file)).with_context(cannot_write)?;
    server.client()?.export(&name, &options, &mut draft).await?;
    draft.persist(&file).with_context(cannot_write).map(drop)
}

#[derive(Args)]
pub(super) struct Reindex {
    #[command(flatten)]
    server: Server,
}

pub(super) async fn reindex(Reindex { server }: Reindex) -> anyhow::Result<()> {
    let done = server.client()?.reindex().await?;
    if server.json { print_json(&done) } else { Ok(print(format_args!("Indexed {} products.", done.products))?) }
}

fn describe(report: &ImportReport) -> String {
    let ImportReport { imported, created, updated, unchanged, read_as, ignored_columns, .. } = report;
    let mut lines = vec![format!("Read as {read_as}.")];
    if !ignored_columns.is_empty() {
        lines.push(format!("Ignored columns: {ignored_columns:?}"));
    }
    let verb = if report.preview { "Would import" } else { "Imported" };
    lines.extend(report.sample.iter().filter(|_| report.preview).map(ToString::to_string));
    lines.push(format!("{verb} {imported}: {created} created, {updated} updated, {unchanged} unchanged."));
    lines.join("\n")
}
