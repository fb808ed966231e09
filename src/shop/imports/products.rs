//! Imports products: a row creates the product with its SKU, or changes it in the columns that the file has.

use std::collections::BTreeMap;

use bytes::Bytes;
use doorbuster_core::Sku;
use doorbuster_ledger::StoredProduct;
use foldhash::HashMap;

use super::{CURRENCY, ImportReport, SKU, currency};
use crate::{
    engine::Failure,
    shop::{
        Catalog, ImageAddress, Product,
        catalog::Revision,
        off_thread,
        product::{self, TextRule, check_image_count},
        sheet::{self, Cell, Column, Flaws, ImportError, ReadOptions, Row},
    },
};

const ROWS_MAX: usize = 200_000;
const SKUS_PER_READ: usize = 1024;

const NAME: Column = Column::required(&["name", "product name", "名称", "商品名称", "商品名", "产品名称", "品名"]);
const TITLE: Column = Column::optional(&["title", "subtitle", "标题", "商品标题", "副标题"]);
const DESCRIPTION: Column = Column::optional(&["description", "描述", "商品描述", "详情", "商品详情", "简介"]);
const CATEGORY: Column = Column::optional(&["category", "分类", "商品分类", "类目", "类别"]);
const PRICE: Column = Column::required(&[
    "price",
    "list price",
    "unit price",
    "价格",
    "商品价格",
    "单价",
    "售价",
    "原价",
    "标价",
    "价格（元）",
    "单价（元）",
    "售价（元）",
]);
const IMAGES: Column = Column::optional(&["images", "图片", "商品图片"]);

/// In the order in which they are exported.
pub(in crate::shop) const COLUMNS: &[Column] = &[SKU, NAME, TITLE, DESCRIPTION, CATEGORY, PRICE, CURRENCY, IMAGES];

/// The file's products, set against those that are stored.
#[derive(Default)]
struct Comparison {
    /// Whether the file has titles, descriptions, categories and images.
    has_columns: [bool; 4],
    revision: Revision,
    updated: usize,
    unchanged: usize,
}

pub async fn import_products(
    catalog: &Catalog,
    file: Bytes,
    options: &ReadOptions,
) -> Result<ImportReport, ImportError> {
    let mut rows_by_sku = HashMap::default();
    let table = sheet::read(file, options, COLUMNS, ROWS_MAX, move |row| parse(row, &mut rows_by_sku)).await?;
    let images = || table.rows.iter().flat_map(|(row, product)| product.images.iter().map(move |image| (*row, image)));
    let missing = catalog.images.missing(images().map(|(_, image)| image.clone()).collect()).await?;
    let mut flaws = Flaws::default();
    for (row, image) in images().filter(|(_, image)| missing.contains(image)) {
        flaws.add(table.flaw(row, &IMAGES, format!("{} has not been uploaded", image.as_str())));
    }
    flaws.into_result()?;

    let report = ImportReport::of(&table, options, table.rows.iter().map(|(_, product)| product));
    let has_columns = [TITLE, DESCRIPTION, CATEGORY, IMAGES].map(|column| table.has(&column));
    let mut products = off_thread(|| {
        let mut rows = table.rows;
        // In the order of the ledger's keys, a transaction touches few pages.
        rows.sort_unstable_by(|a, b| a.1.sku.cmp(&b.1.sku));
        rows.into_iter().map(|(_, product)| product)
    })
    .await;
    let ledger = catalog.engine.ledger();
    let edition = ledger.begin_edition(rand::random()).await?;
    let mut comparison = Comparison { has_columns, ..Comparison::default() };
    while products.len() > 0 {
        let some: Vec<_> = products.by_ref().take(SKUS_PER_READ).collect();
        let stored = ledger.products(some.iter().map(|product| product.sku.clone()).collect()).await?;
        comparison = off_thread(|| comparison.with(some, stored)).await?;
    }
    let Comparison { revision, updated, unchanged, .. } = comparison;
    let edition = revision.fit(edition)?;
    if !options.preview {
        catalog.publish(edition, revision).await?;
        let _ = catalog.sweep().await;
    }
    Ok(ImportReport { created: report.imported - updated - unchanged, updated, unchanged, ..report })
}

fn parse(row: &mut Row<'_>, rows_by_sku: &mut HashMap<Sku, usize>) -> Option<Product> {
    let text = |rule: TextRule| move |cell: &Cell<'_>| rule.apply(&cell.text::<String>()?);
    let number = row.number();
    let sku = row.required(&SKU, |cell| {
        let sku: Sku = cell.id::<String>()?.trim().parse().map_err(|rule| format!("{rule}"))?;
        match *rows_by_sku.entry(sku.clone()).or_insert(number) {
            first if first == number => Ok(sku),
            first => Err(format!("is also in row {first}")),
        }
    });
    let name = row.required(&NAME, |cell| {
        Some(text(product::NAME)(cell)?).filter(|name| !name.is_empty()).ok_or("is empty".to_owned())
    });
    let [title, description, category] =
        [(TITLE, product::TITLE), (DESCRIPTION, product::DESCRIPTION), (CATEGORY, product::CATEGORY)]
            .map(|(column, rule)| Some(row.optional(&column, text(rule))?.filter(|text| !text.is_empty())));
    let currency = currency(row);
    let price = currency.and_then(|currency| row.required(&PRICE, |cell| cell.money(currency)));
    let images = row.optional(&IMAGES, |cell| {
        let images: Result<Vec<ImageAddress>, _> = cell.text::<String>()?.split_whitespace().map(str::parse).collect();
        let images = images.map_err(|rule| rule.to_string())?;
        check_image_count(&images).map(|()| images)
    });
    Some(Product {
        sku: sku?,
        name: name?,
        title: title?,
        description: description?,
        category: category?,
        price: price?,
        currency: currency?,
        images: images?.unwrap_or_default(),
    })
}

impl Comparison {
    fn with(mut self, products: Vec<Product>, mut stored: BTreeMap<Sku, StoredProduct>) -> Result<Self, Failure> {
        let [has_title, has_description, has_category, has_images] = self.has_columns;
        for mut product in products {
            let stored = stored.remove(&product.sku).unwrap_or_default();
            if let Some(old) = stored.json.as_deref().map(Product::from_stored).transpose()? {
                product = Product {
                    title: if has_title { product.title } else { old.title.clone() },
                    description: if has_description { product.description } else { old.description.clone() },
                    category: if has_category { product.category } else { old.category.clone() },
                    images: if has_images { product.images } else { old.images.clone() },
                    ..product
                };
                if product == old {
                    self.unchanged += 1;
                    continue;
                }
                self.updated += 1;
            }
            let json = product.to_json();
            self.revision.add(product.sku, Some(json), &stored);
        }
        Ok(self)
    }
}
