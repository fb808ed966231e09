//! Events, a row for each sale that a transaction changed.

use doorbuster_core::{Event, Moment, SaleChange, SaleId};

use crate::{
    Fault,
    sql::{Columns, Link, Table, values},
};

pub(super) const EVENTS: Table = Table {
    name: "events",
    columns: &["sale_id", "sale_version", "happened_at", "event_count", "changes"],
    key: "sale_id, sale_version",
    changeable: &[],
};

/// What one transaction did to one sale's orders, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct EventBatch {
    pub sale_version: i64,
    pub happened_at: Moment,
    pub events: Vec<Event>,
}

pub(crate) async fn of_sale(
    link: &mut Link,
    sale: &SaleId,
    after: i64,
    count: usize,
) -> Result<Vec<EventBatch>, Fault> {
    let statement = "SELECT sale_version, happened_at, changes FROM events WHERE sale_id = ? AND sale_version > ? \
                     ORDER BY sale_version LIMIT ?";
    let read = |row: &mut Columns<'_>| {
        let (sale_version, happened_at) = (row.next()?, row.next()?);
        let events = serde_json::from_str(&row.next::<String>()?).map_err(Fault::rejected)?;
        Ok(EventBatch { sale_version, happened_at, events })
    };
    link.all(statement, values![sale, after, count], read).await
}

pub(crate) async fn save(link: &mut Link, changes: &[SaleChange]) -> Result<(), Fault> {
    let eventful: Vec<_> = changes.iter().filter(|change| !change.events.is_empty()).collect();
    let documents: Result<Vec<_>, _> = eventful.iter().map(|change| serde_json::to_string(&change.events)).collect();
    let documents = documents.map_err(Fault::rejected)?;
    let mut cells = Vec::new();
    for (SaleChange { sale, events, .. }, document) in eventful.into_iter().zip(&documents) {
        cells.extend(values![&sale.id, sale.version, sale.changed_at, events.len(), document]);
    }
    link.insert(&EVENTS, cells).await
}
