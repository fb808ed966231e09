//! What can be imported from a spreadsheet. Each import is all or nothing.

mod lists;
pub(super) mod products;
mod sales;

use doorbuster_core::Currency;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

pub use self::{lists::import_list, products::import_products, sales::import_sales};
use super::sheet::{Column, ReadOptions, Row, Table};

const SAMPLE_SIZE: usize = 20;

pub(super) const SKU: Column = Column::required(&[
    "sku",
    "sku code",
    "item code",
    "product code",
    "商品编码",
    "商品编号",
    "货号",
    "编码",
    "SKU编码",
]);
pub(super) const CURRENCY: Column = Column::optional(&["currency", "currency code", "币种", "货币"]);

/// What an import did, or with `preview` would do.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    /// If true, nothing was changed.
    pub preview: bool,
    /// The products, sales or entries in the file.
    pub imported: usize,
    /// For a list it also counts entries that replace others.
    pub created: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// The format that was found, for people.
    pub read_as: String,
    pub ignored_columns: Vec<String>,
    /// The first 20, as they were understood.
    #[schema(value_type = Vec<Object>)]
    pub sample: Vec<Value>,
}

impl ImportReport {
    /// With every record counted as created.
    pub fn of<T>(table: &Table<T>, options: &ReadOptions, records: impl ExactSizeIterator<Item: Serialize>) -> Self {
        Self {
            preview: options.preview,
            imported: records.len(),
            created: records.len(),
            updated: 0,
            unchanged: 0,
            read_as: table.read_as.clone(),
            ignored_columns: table.ignored_columns.clone(),
            sample: records.take(SAMPLE_SIZE).filter_map(|record| serde_json::to_value(record).ok()).collect(),
        }
    }
}

/// The row's own, or else that of the whole import.
fn currency(row: &mut Row<'_>) -> Option<Currency> {
    let found = row.optional(&CURRENCY, |cell| cell.currency())?.or(row.options().currency);
    found.or_else(|| row.refuse(&CURRENCY, "is missing: fill in the column, or set `currency`"))
}
