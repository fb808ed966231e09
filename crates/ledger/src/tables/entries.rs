//! The entries of lines.

use doorbuster_core::{Entry, SaleChange, SaleId};

use crate::{
    Fault, Ledger, Page,
    ledger::on_link,
    sql::{Columns, Link, Table, Value, list, values},
};

pub(super) const ENTRIES: Table = Table {
    name: "line_entries",
    columns: &[
        "sale_id",
        "number",
        "buyer",
        "item",
        "quantity",
        "status",
        "attempt",
        "joined_at",
        "turn",
        "turn_ends_at",
        "note",
        "last_change",
    ],
    key: "sale_id, number",
    changeable: &["quantity", "status", "turn", "turn_ends_at", "note", "last_change"],
};

/// Well under every database's limit on the values of one statement.
const NUMBERS_PER_STATEMENT_MAX: usize = 4096;

/// Up to the line's change `changes`, the latest entries of this batch's buyers are those with these numbers.
#[derive(Clone, Debug, Default)]
pub struct KnownEntries {
    pub changes: i64,
    pub numbers: Vec<i64>,
}

/// The entries that have changed since the line's change `after`, or the earliest of them, in that order.
#[derive(Clone, Debug, Default)]
pub struct EntryChanges {
    pub after: i64,
    pub entries: Vec<Entry>,
}

impl Ledger {
    pub async fn changed_entries(&self, sale: SaleId, after: i64, count: usize) -> Result<EntryChanges, Fault> {
        on_link!(self, Follow, |link| changed(link, &sale, after, count).await)
    }

    /// In the order of their numbers.
    pub async fn entries(&self, sale: SaleId, after: i64, count: usize) -> Result<Page<Entry, i64>, Fault> {
        let statement = ENTRIES.select("sale_id = ? AND number > ? ORDER BY number LIMIT ?");
        let entries = on_link!(self, Read, |link| link.all(&statement, values![&sale, after, count + 1], read).await)?;
        Ok(Page::of(entries, count, |entry| entry.number))
    }
}

pub(crate) async fn changed(link: &mut Link, sale: &SaleId, after: i64, count: usize) -> Result<EntryChanges, Fault> {
    let statement = ENTRIES.select("sale_id = ? AND last_change > ? ORDER BY last_change LIMIT ?");
    Ok(EntryChanges { after, entries: link.all(&statement, values![sale, after, count], read).await? })
}

pub(crate) async fn by_numbers(link: &mut Link, sale: &SaleId, numbers: &[i64]) -> Result<Vec<Entry>, Fault> {
    let (statement, mut entries) = (ENTRIES.select("sale_id = ? AND number IN ?"), Vec::new());
    for some in numbers.chunks(NUMBERS_PER_STATEMENT_MAX) {
        entries.append(&mut link.all(&statement, values![sale, list(some.iter().copied())], read).await?);
    }
    Ok(entries)
}

pub(crate) async fn save(link: &mut Link, changes: &[SaleChange]) -> Result<(), Fault> {
    let (mut new, mut updated) = (Vec::new(), Vec::new());
    for change in changes {
        let stored = change.stored.as_ref().map_or(0, |sale| sale.line.entries);
        for entry in &change.entries {
            if entry.number > stored { &mut new } else { &mut updated }.extend(cells(entry));
        }
    }
    link.insert(&ENTRIES, new).await?;
    link.upsert(&ENTRIES, updated).await
}

fn cells(entry: &Entry) -> Vec<Value<'_>> {
    values![
        &entry.sale,
        entry.number,
        &entry.buyer,
        entry.item,
        entry.quantity,
        &entry.status,
        entry.attempt,
        entry.joined_at,
        entry.turn,
        entry.turn_ends_at,
        entry.note.as_ref(),
        entry.change,
    ]
}

fn read(row: &mut Columns<'_>) -> Result<Entry, Fault> {
    Ok(Entry {
        sale: row.next()?,
        number: row.next()?,
        buyer: row.next()?,
        item: row.next()?,
        quantity: row.next()?,
        status: row.next()?,
        attempt: row.next()?,
        joined_at: row.next()?,
        turn: row.optional()?,
        turn_ends_at: row.optional()?,
        note: row.optional()?,
        change: row.next()?,
    })
}
