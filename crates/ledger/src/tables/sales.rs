//! Sales and their items.

use doorbuster_core::{Item, Moment, Sale, SaleChange, SaleId};

use crate::{
    Fault, Topic,
    sql::{Columns, Link, Table, Value, json_unless_default, list, values},
};

pub(super) const SALES: Table = Table {
    name: "sales",
    columns: &[
        "id",
        "name",
        "currency",
        "starts_at",
        "ends_at",
        "per_buyer_limit",
        "hold_seconds",
        "switch",
        "rehearsal",
        "orders_placed",
        "verdicts",
        "version",
        "created_at",
        "changed_at",
        "rules",
        "seed",
        "admission",
        "line_state",
        "changed_period",
    ],
    key: "id",
    changeable: &[
        "name",
        "starts_at",
        "ends_at",
        "per_buyer_limit",
        "hold_seconds",
        "switch",
        "orders_placed",
        "verdicts",
        "version",
        "changed_at",
        "rules",
        "seed",
        "admission",
        "line_state",
        "changed_period",
    ],
};

pub(super) const ITEMS: Table = Table {
    name: "items",
    columns: &["sale_id", "ordinal", "sku", "price", "stock", "held", "sold"],
    key: "sale_id, ordinal",
    changeable: &["price", "stock", "held", "sold"],
};

/// Which sales a poll asks about: those that changed since a time or a little before it, and those that it names.
#[derive(Clone, Debug)]
pub struct VersionQuery {
    pub changed_since: Moment,
    pub named: Vec<SaleId>,
}

#[derive(Debug)]
pub struct SaleVersions {
    pub now: Moment,
    pub versions: Vec<(SaleId, i64)>,
    pub topics: Vec<(Topic, i64)>,
}

pub(crate) async fn now(link: &mut Link) -> Result<Moment, Fault> {
    link.one("SELECT {NOW}", values![], |row| row.next()).await
}

/// The one place where sales are locked. Taking them in order keeps writers from deadlocking.
/// Gives those that exist: one that is created a moment later is not locked, and so must not be loaded.
pub(crate) async fn lock(link: &mut Link, ids: &[&SaleId]) -> Result<Vec<SaleId>, Fault> {
    let statement = "SELECT id FROM sales WHERE id IN ? ORDER BY id {FOR_UPDATE}";
    link.all(statement, vec![list(ids.iter().copied())], |row| row.next()).await
}

/// One statement, so that a sale and its items are of one instant even with no lock.
pub(crate) async fn by_ids(link: &mut Link, ids: &[&SaleId]) -> Result<Vec<Sale>, Fault> {
    let statement = format!(
        "SELECT sku, price, stock, held, sold, ordinal, {} FROM sales JOIN items ON sale_id = id \
         WHERE id IN ? ORDER BY id, ordinal",
        SALES.columns.join(", ")
    );
    let mut sales: Vec<Sale> = Vec::new();
    let read = |row: &mut Columns<'_>| {
        let item =
            Item { sku: row.next()?, price: row.next()?, stock: row.optional()?, held: row.next()?, sold: row.next()? };
        if row.next::<i64>()? == 0 {
            sales.push(read_sale(row)?);
        }
        sales.last_mut().map(|sale| sale.items.push(item)).ok_or_else(|| Fault::rejected("a sale lacks its first item"))
    };
    link.each(&statement, vec![list(ids.iter().copied())], read).await?;
    Ok(sales)
}

pub(crate) async fn ids_after(
    link: &mut Link,
    after: Option<&SaleId>,
    with_rehearsals: bool,
    count: usize,
) -> Result<Vec<SaleId>, Fault> {
    let statement = "SELECT id FROM sales WHERE id > ? AND rehearsal <= ? ORDER BY id LIMIT ?";
    link.all(statement, values![after.map_or("", SaleId::as_str), with_rehearsals, count], |row| row.next()).await
}

/// One statement gives the time as well, since this is what a node asks most often.
pub(crate) async fn versions(link: &mut Link, query: &VersionQuery) -> Result<SaleVersions, Fault> {
    let statement = "SELECT id, version FROM sales WHERE changed_period >= ? \
                     UNION ALL SELECT id, version FROM sales WHERE changed_period < ? AND id IN ? \
                     UNION ALL SELECT name, version FROM topics UNION ALL SELECT NULL, {NOW}";
    let since = period(query.changed_since);
    let named = list(query.named.iter().map(SaleId::as_str).chain([""]));
    let mut found = SaleVersions { now: Moment::EPOCH, versions: Vec::new(), topics: Vec::new() };
    let read = |row: &mut Columns<'_>| {
        match row.optional::<String>()? {
            Some(name) => match name.parse() {
                Ok(topic) => found.topics.push((topic, row.next()?)),
                Err(_) => found.versions.push((name.parse().map_err(Fault::rejected)?, row.next()?)),
            },
            None => found.now = row.next()?,
        }
        Ok(())
    };
    link.each(statement, values![since, since, named], read).await?;
    Ok(found)
}

pub(crate) async fn save(link: &mut Link, changes: &[SaleChange]) -> Result<(), Fault> {
    let (mut created, mut changed, mut items) = (Vec::new(), Vec::new(), Vec::new());
    let documents: Vec<_> = changes.iter().map(|change| documents(&change.sale)).collect::<Result<_, _>>()?;
    for (SaleChange { stored, sale, .. }, documents) in changes.iter().zip(&documents) {
        match stored {
            None => created.extend(sale_cells(sale, documents)),
            Some(stored) if stored.version != sale.version => changed.extend(sale_cells(sale, documents)),
            Some(_) => continue,
        }
        for (ordinal, item) in sale.items.iter().enumerate() {
            if stored.as_ref().and_then(|stored| stored.items.get(ordinal)) != Some(item) {
                items.extend(values![&sale.id, ordinal, &item.sku, item.price, item.stock, item.held, item.sold]);
            }
        }
    }
    // A new sale has no row to lock, so two nodes that create it at once meet on this insert.
    link.insert(&SALES, created).await?;
    link.upsert(&SALES, changed).await?;
    link.upsert(&ITEMS, items).await
}

fn period(time: Moment) -> i64 {
    time.millis() / 10_000
}

fn documents(sale: &Sale) -> Result<[Option<String>; 3], Fault> {
    Ok([json_unless_default(&sale.rules)?, json_unless_default(&sale.admission)?, json_unless_default(&sale.line)?])
}

fn sale_cells<'a>(sale: &'a Sale, [rules, admission, line]: &'a [Option<String>; 3]) -> Vec<Value<'a>> {
    values![
        &sale.id,
        &sale.name,
        &sale.currency,
        sale.starts_at,
        sale.ends_at,
        sale.per_buyer_limit,
        sale.hold_seconds,
        &sale.switch,
        sale.rehearsal,
        sale.orders_placed,
        sale.verdicts,
        sale.version,
        sale.created_at,
        sale.changed_at,
        rules.as_ref(),
        sale.seed.as_ref(),
        admission.as_ref(),
        line.as_ref(),
        period(sale.changed_at),
    ]
}

fn read_sale(row: &mut Columns<'_>) -> Result<Sale, Fault> {
    Ok(Sale {
        id: row.next()?,
        name: row.next()?,
        currency: row.next()?,
        starts_at: row.next()?,
        ends_at: row.optional()?,
        per_buyer_limit: row.optional()?,
        hold_seconds: row.next()?,
        switch: row.next()?,
        rehearsal: row.next()?,
        orders_placed: row.next()?,
        verdicts: row.next()?,
        version: row.next()?,
        created_at: row.next()?,
        changed_at: row.next()?,
        rules: row.optional_json()?.unwrap_or_default(),
        seed: row.optional()?,
        admission: row.optional_json()?,
        line: row.optional_json()?.unwrap_or_default(),
        items: Vec::new(),
    })
}
