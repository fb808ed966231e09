//! Restocks that came with an idempotency key.

use doorbuster_core::{IdempotencyKey, Restock, SaleId};

use crate::{
    Fault,
    sql::{Link, Table, values},
};

pub(super) const RESTOCKS: Table = Table {
    name: "restocks",
    columns: &["sale_id", "idempotency_key", "sku", "added"],
    key: "sale_id, idempotency_key",
    changeable: &[],
};

pub(crate) async fn by_key(link: &mut Link, sale: &SaleId, key: &IdempotencyKey) -> Result<Option<Restock>, Fault> {
    let statement = "SELECT sku, added FROM restocks WHERE sale_id = ? AND idempotency_key = ?";
    let mut found =
        link.all(statement, values![sale, key], |row| Ok(Restock { sku: row.next()?, add: row.next()? })).await?;
    Ok(found.pop())
}

pub(crate) async fn save(link: &mut Link, restocks: &[(SaleId, IdempotencyKey, Restock)]) -> Result<(), Fault> {
    let mut cells = Vec::new();
    for (sale, key, restock) in restocks {
        cells.extend(values![sale, key, &restock.sku, restock.add]);
    }
    link.insert(&RESTOCKS, cells).await
}
