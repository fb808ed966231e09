//! Products, in editions: an import is staged in many short transactions, and one small row then publishes it whole.
//!
//! The rows, read in the order of their editions' versions, are also the outbox for caches and search.

use std::collections::BTreeMap;

use doorbuster_core::{Moment, Sku};
use serde::{Deserialize, Serialize};

use super::{sales, topics};
use crate::{
    Fault, FaultKind, Ledger, Page, Topic,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, list, values},
};

pub(super) const EDITIONS: Table =
    Table { name: "product_editions", columns: &["id", "version", "size"], key: "id", changeable: &[] };

pub(super) const PRODUCTS: Table =
    Table { name: "products", columns: &["edition", "sku", "body"], key: "edition, sku", changeable: &[] };

/// What a node's Bloom filter is sized for.
pub const PRODUCTS_MAX: i64 = 1_000_000;
const EDITIONS_PER_READ: usize = 256;
/// So many of the newest editions are shown to search with each page of a large one.
const EDITIONS_AHEAD: usize = 32;
/// An edition that is not published in this time never will be, and after twice this time its rows are removed.
const STAGING_TIME_MAX_MS: i64 = 30 * 60 * 1000;
const EDITION_RANDOM_BITS: u32 = 20;

/// One edit or import. Its id starts with the time at which it began.
#[derive(Clone, Copy, Debug)]
pub struct Edition {
    pub id: i64,
    /// The catalog's version before anything was read for this edition.
    based_on: i64,
    /// The number of products at that version.
    size_before: i64,
    /// The products that it creates, less those that it deletes.
    pub growth: i64,
}

#[derive(Clone, Debug)]
pub struct ProductRow {
    pub sku: Sku,
    /// `None` for one that is deleted.
    pub json: Option<String>,
}

#[derive(Debug, Default)]
pub struct StoredProduct {
    pub json: Option<String>,
    /// The published editions that have a row for it.
    pub editions: Vec<i64>,
    version: i64,
}

/// How far the outbox has been read. The default is its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutboxPosition {
    pub version: i64,
    edition: i64,
    sku: String,
}

#[derive(Debug)]
pub struct ProductChange {
    pub row: ProductRow,
    pub edition: i64,
    pub version: i64,
}

#[derive(Debug)]
pub struct ProductChanges {
    pub changes: Vec<ProductChange>,
    pub reached: OutboxPosition,
    pub is_last: bool,
}

impl Edition {
    pub fn overfills_catalog(&self) -> bool {
        self.size_before + self.growth > PRODUCTS_MAX
    }

    pub(super) async fn check_age(&self, link: &mut Link) -> Result<(), Fault> {
        if sales::now(link).await?.millis() - (self.id >> EDITION_RANDOM_BITS) > STAGING_TIME_MAX_MS {
            return Err(Fault::new(FaultKind::Locked, "the import took too long"));
        }
        Ok(())
    }
}

impl Ledger {
    /// Writes nothing.
    pub async fn begin_edition(&self, random: u32) -> Result<Edition, Fault> {
        on_link!(self, Read, |link| {
            let id = first_id_at(sales::now(link).await?) | i64::from(random >> (u32::BITS - EDITION_RANDOM_BITS));
            let (based_on, size_before) = version_and_size(link).await?;
            Ok(Edition { id, based_on, size_before, growth: 0 })
        })
    }

    pub async fn stage_products(&self, edition: Edition, rows: Vec<ProductRow>) -> Result<(), Fault> {
        in_transaction!(self, rows, |link| stage(link, edition, rows).await)
    }

    /// Stages the last rows, and gives the catalog's new version. It fails as `Locked` if one of the edition's products
    /// has changed since it began, because that change would be lost.
    pub async fn publish_products(&self, edition: Edition, rows: Vec<ProductRow>) -> Result<i64, Fault> {
        in_transaction!(self, rows, |link| publish(link, edition, rows).await)
    }

    /// Removes rows, each named by its edition and SKU, that were replaced or abandoned.
    pub async fn discard_products(&self, rows: Vec<(i64, Sku)>) -> Result<(), Fault> {
        in_transaction!(self, rows, |link| {
            for same in rows.chunk_by(|a, b| a.0 == b.0) {
                let skus = list(same.iter().map(|(_, sku)| sku));
                link.run("DELETE FROM products WHERE edition = ? AND sku IN ?", values![same[0].0, skus]).await?;
            }
            Ok(())
        })
    }

    /// The rows of imports that were cut short.
    pub async fn abandoned_products(&self, count: usize) -> Result<Vec<(i64, Sku)>, Fault> {
        on_link!(self, Scan, |link| {
            let bound = abandoned_below(link).await?;
            let statement = "SELECT edition, sku FROM products WHERE edition < ? \
                             AND NOT EXISTS (SELECT 1 FROM product_editions WHERE id = edition) LIMIT ?";
            link.all(statement, values![bound, count], |row| Ok((row.next()?, row.next()?))).await
        })
    }

    /// Of up to some thousands of SKUs, those that were ever published.
    pub async fn products(&self, skus: Vec<Sku>) -> Result<BTreeMap<Sku, StoredProduct>, Fault> {
        on_link!(self, Read, |link| by_skus(link, &skus).await)
    }

    /// Each as JSON, in the order of their SKUs. A page may be short, or even empty, and yet not the last.
    pub async fn products_after(&self, after: Option<Sku>, count: usize) -> Result<Page<String, Sku>, Fault> {
        on_link!(self, Read, |link| {
            let statement = "SELECT DISTINCT sku FROM products WHERE sku > ? ORDER BY sku LIMIT ?";
            let bounds = values![after.as_ref().map_or("", Sku::as_str), count + 1];
            let skus = Page::of(link.all(statement, bounds, |row| row.next()).await?, count, Sku::clone);
            let rows = by_skus(link, &skus.rows).await?.into_values().filter_map(|stored| stored.json).collect();
            Ok(Page { rows, next: skus.next })
        })
    }

    /// The next part of the outbox. `None` if this ledger never was at that position, as after a restore from a backup.
    ///
    /// Search, which reads it with JSON, is slow to get through an import. A full page therefore ends with the newest
    /// edits, which come again in their turn.
    pub async fn product_changes(
        &self,
        after: OutboxPosition,
        with_json: bool,
        count: usize,
    ) -> Result<Option<ProductChanges>, Fault> {
        on_link!(self, Read, |link| changes(link, after, with_json, count).await)
    }
}

fn first_id_at(time: Moment) -> i64 {
    time.millis() << EDITION_RANDOM_BITS
}

/// An edition with a lower id that has not been published never will be.
pub(super) async fn abandoned_below(link: &mut Link) -> Result<i64, Fault> {
    Ok(first_id_at(Moment::from_millis(sales::now(link).await?.millis() - 2 * STAGING_TIME_MAX_MS)))
}

async fn version_and_size(link: &mut Link) -> Result<(i64, i64), Fault> {
    let statement = "SELECT version, size FROM product_editions ORDER BY version DESC LIMIT 1";
    Ok(link.all(statement, values![], |row| Ok((row.next()?, row.next()?))).await?.pop().unwrap_or_default())
}

async fn stage(link: &mut Link, edition: Edition, rows: &[ProductRow]) -> Result<(), Fault> {
    link.insert(&PRODUCTS, rows.iter().flat_map(|row| values![edition.id, &row.sku, row.json.as_ref()]).collect()).await
}

async fn publish(link: &mut Link, edition: Edition, rows: &[ProductRow]) -> Result<i64, Fault> {
    stage(link, edition, rows).await?;
    let version = topics::advance(link, Topic::Products).await?;
    edition.check_age(link).await?;
    let size = version_and_size(link).await?.1 + edition.growth;
    if size > PRODUCTS_MAX {
        return Err(Fault::new(FaultKind::Locked, "the catalog has filled up meanwhile"));
    }
    let statement = "SELECT id FROM product_editions WHERE version > ? AND EXISTS (\
                         SELECT 1 FROM products theirs WHERE theirs.edition = id AND EXISTS (\
                             SELECT 1 FROM products ours WHERE ours.edition = ? AND ours.sku = theirs.sku))";
    if !link.all(statement, values![edition.based_on, edition.id], |row| row.next::<i64>()).await?.is_empty() {
        return Err(Fault::new(FaultKind::Locked, "one of the products was changed meanwhile"));
    }
    link.insert(&EDITIONS, values![edition.id, version, size]).await?;
    Ok(version)
}

async fn by_skus(link: &mut Link, skus: &[Sku]) -> Result<BTreeMap<Sku, StoredProduct>, Fault> {
    let statement = "SELECT (SELECT version FROM product_editions WHERE id = edition), sku, edition, body \
                     FROM products WHERE sku IN ?";
    let mut found: BTreeMap<Sku, StoredProduct> = BTreeMap::new();
    let read = |row: &mut Columns<'_>| {
        let Some(version) = row.optional()? else { return Ok(()) };
        let stored = found.entry(row.next()?).or_default();
        stored.editions.push(row.next()?);
        if version > stored.version {
            (stored.version, stored.json) = (version, row.optional()?);
        }
        Ok(())
    };
    link.each(statement, vec![list(skus)], read).await?;
    Ok(found)
}

async fn changes(
    link: &mut Link,
    after: OutboxPosition,
    with_json: bool,
    count: usize,
) -> Result<Option<ProductChanges>, Fault> {
    let statement = "SELECT version, id FROM product_editions WHERE version >= ? ORDER BY version LIMIT ?";
    let editions: Vec<(i64, i64)> =
        link.all(statement, values![after.version, EDITIONS_PER_READ], |row| Ok((row.next()?, row.next()?))).await?;
    if after.version > 0 && editions.first() != Some(&(after.version, after.edition)) {
        return Ok(None);
    }
    let mut page = ProductChanges { changes: Vec::new(), reached: after, is_last: editions.len() < EDITIONS_PER_READ };
    for (version, edition) in editions {
        if version != page.reached.version {
            page.reached = OutboxPosition { version, edition, sku: String::new() };
        }
        let found = rows_after(link, &page.reached, with_json, count - page.changes.len()).await?;
        if let Some(last) = found.last() {
            page.reached.sku = last.row.sku.to_string();
        }
        page.changes.extend(found);
        if page.changes.len() == count {
            page.is_last = false;
            break;
        }
    }
    if with_json && page.changes.len() == count {
        let statement = "SELECT version, id FROM product_editions WHERE version > ? ORDER BY version DESC LIMIT ?";
        let read = |row: &mut Columns<'_>| {
            Ok(OutboxPosition { version: row.next()?, edition: row.next()?, sku: String::new() })
        };
        for start in link.all(statement, values![page.reached.version, EDITIONS_AHEAD], read).await?.iter().rev() {
            page.changes.extend(rows_after(link, start, with_json, 1).await?);
        }
    }
    Ok(Some(page))
}

/// Of the position's own edition.
async fn rows_after(
    link: &mut Link,
    after: &OutboxPosition,
    with_json: bool,
    count: usize,
) -> Result<Vec<ProductChange>, Fault> {
    let columns = if with_json { "sku, body" } else { "sku" };
    let statement = format!("SELECT {columns} FROM products WHERE edition = ? AND sku > ? ORDER BY sku LIMIT ?");
    let read = |row: &mut Columns<'_>| {
        let row = ProductRow { sku: row.next()?, json: if with_json { row.optional()? } else { None } };
        Ok(ProductChange { row, edition: after.edition, version: after.version })
    };
    link.all(&statement, values![after.edition, &after.sku, count], read).await
}
