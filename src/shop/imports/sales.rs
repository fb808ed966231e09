//! Imports sales: a row is an item, and the rows with one id make a sale.

use bytes::Bytes;
use doorbuster_core::{BuyerLimit, ItemTerms, Refusal, SaleId, SaleTerms};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{CURRENCY, ImportReport, SKU, currency};
use crate::{
    payments::Payments,
    shop::sheet::{self, Cell, Column, Flaws, ImportError, ReadOptions, Row},
};

/// They are created in one transaction, which orders must wait for on an embedded ledger.
const ROWS_MAX: usize = 5000;
const SALES_MAX: usize = 1000;

const ID: Column = Column::required(&["id", "sale", "sale id", "活动编号", "活动ID", "场次编号"]);
const NAME: Column = Column::required(&["name", "sale name", "活动名称", "名称"]);
const STARTS_AT: Column =
    Column::optional(&["starts_at", "start", "starts", "start time", "start date", "开始时间", "开抢时间"]);
const ENDS_AT: Column = Column::optional(&["ends_at", "end", "ends", "end time", "end date", "结束时间"]);
const LIMIT: Column = Column::optional(&["per_buyer_limit", "limit", "限购", "每人限购", "限购数量"]);
const HOLD_SECONDS: Column = Column::optional(&["hold_seconds", "保留秒数", "支付时限（秒）"]);
const RULES: Column = Column::optional(&["rules", "规则"]);
const PRICE: Column = Column::required(&[
    "price",
    "sale price",
    "价格",
    "秒杀价",
    "活动价",
    "售价",
    "单价",
    "价格（元）",
    "秒杀价（元）",
]);
const STOCK: Column = Column::required(&["stock", "quantity", "库存", "库存数量", "数量"]);
const COLUMNS: &[Column] = &[ID, NAME, CURRENCY, STARTS_AT, ENDS_AT, LIMIT, HOLD_SECONDS, RULES, SKU, PRICE, STOCK];

pub async fn import_sales(
    payments: &Payments,
    file: Bytes,
    options: &ReadOptions,
) -> Result<ImportReport, ImportError> {
    let mut firsts = HashMap::default();
    let mut table = sheet::read(file, options, COLUMNS, ROWS_MAX, move |row| parse(row, &mut firsts)).await?;
    let mut by_id: IndexMap<SaleId, (Vec<usize>, SaleTerms)> = IndexMap::new();
    for (row, (terms, item)) in std::mem::take(&mut table.rows) {
        let (rows, terms) = by_id.entry(terms.id.clone()).or_insert((Vec::new(), terms));
        rows.push(row);
        terms.items.push(item);
    }
    if by_id.len() > SALES_MAX {
        return Err(Refusal::invalid("body", format!("has more sales than the limit of {SALES_MAX}: split it")).into());
    }
    let (rows, sales): (Vec<_>, Vec<_>) = by_id.into_values().unzip();
    let report = ImportReport::of(&table, options, sales.iter());
    let unpayable =
        sales.iter().enumerate().filter_map(|(position, terms)| Some((position, payments.check_terms(terms).err()?)));
    let (engine, mut refusals) = (payments.engine(), unpayable.collect::<Vec<_>>());
    if options.preview || !refusals.is_empty() {
        refusals.extend(engine.ledger().check_sales(sales).await?);
    } else {
        refusals = engine.create_sales(sales).await?;
    }
    let mut flaws = Flaws::default();
    for (position, refusal) in refusals {
        let rows = &rows[position];
        let (field, reason) = match &refusal {
            Refusal::Invalid { field, reason } => (field.as_ref(), reason.to_string()),
            _ => (ID.name(), refusal.to_string()),
        };
        // The core names a field of an item as `items[3].sku`.
        let of_item = field.strip_prefix("items[").and_then(|rest| rest.split_once("]."));
        let row = of_item.and_then(|(index, _)| rows.get(index.parse::<usize>().ok()?)).unwrap_or(&rows[0]);
        let field = of_item.map_or(field, |(_, field)| field);
        let column = COLUMNS.iter().find(|column| field.starts_with(column.name())).unwrap_or(&ID);
        flaws.add(table.flaw(*row, column, reason));
    }
    flaws.into_result().map(|()| report)
}

/// A sale's first row sets its terms. A later one may leave them blank, or repeat them.
fn parse(row: &mut Row<'_>, firsts: &mut HashMap<SaleId, Option<SaleTerms>>) -> Option<(SaleTerms, ItemTerms)> {
    let id: SaleId = row.required(&ID, |cell| cell.id())?;
    let first = firsts.entry(id.clone()).or_insert_with(|| parse_terms(row, id)).clone();
    let (sku, stock) = (row.required(&SKU, |cell| cell.id()), row.required(&STOCK, |cell| cell.limit()));
    let first = first?;
    let agrees = [
        agrees(row, &NAME, &first.name, |cell| cell.text()),
        agrees(row, &CURRENCY, &first.currency, |cell| cell.currency()),
        agrees(row, &STARTS_AT, &first.starts_at, |cell| cell.moment().map(Some)),
        agrees(row, &ENDS_AT, &first.ends_at, |cell| cell.moment().map(Some)),
        agrees(row, &LIMIT, &first.per_buyer_limit, |cell| cell.limit()),
        agrees(row, &HOLD_SECONDS, &first.hold_seconds, |cell| cell.whole()),
        agrees(row, &RULES, &first.rules, |cell| cell.json()),
    ];
    let item = ItemTerms { price: row.required(&PRICE, |cell| cell.money(first.currency))?, sku: sku?, stock: stock? };
    (!agrees.contains(&false)).then_some((first, item))
}

fn parse_terms(row: &mut Row<'_>, id: SaleId) -> Option<SaleTerms> {
    let (name, currency) = (row.required(&NAME, |cell| cell.text()), currency(row));
    let [starts_at, ends_at] = [STARTS_AT, ENDS_AT].map(|column| row.optional(&column, |cell| cell.moment()));
    let limit = row.optional(&LIMIT, |cell| cell.limit());
    let hold_seconds = row.optional(&HOLD_SECONDS, |cell| cell.whole());
    let rules = row.optional(&RULES, |cell| cell.json());
    Some(SaleTerms {
        id,
        name: name?,
        currency: currency?,
        starts_at: starts_at?,
        ends_at: ends_at?,
        per_buyer_limit: limit?.unwrap_or(Some(BuyerLimit::default())),
        hold_seconds: hold_seconds?.unwrap_or_default(),
        rehearsal: false,
        rules: rules?.unwrap_or_default(),
        items: Vec::new(),
    })
}

fn agrees<T: PartialEq>(
    row: &mut Row<'_>,
    column: &Column,
    first: &T,
    parse: impl FnOnce(&Cell<'_>) -> Result<T, String>,
) -> bool {
    let same = |value: T| (value == *first).then_some(()).ok_or("differs from the sale's first row".to_owned());
    row.optional(column, |cell| parse(cell).and_then(same)).is_some()
}
