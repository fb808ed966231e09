//! The entries of deny lists and allow lists.

use std::collections::BTreeMap;

use doorbuster_core::{ListEntry, ListMember, ListName, Moment};

use super::{list_imports, topics};
use crate::{
    Fault, Ledger, Page, Topic,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, values},
};

pub(super) const LIST_ENTRIES: Table = Table {
    name: "list_entries",
    columns: &["list", "kind", "name", "expires_at", "note", "last_change"],
    key: "list, kind, name",
    changeable: &["expires_at", "note", "last_change"],
};

/// A change is numbered by the topic's version, over this many bits for its place in the transaction.
const PLACE_BITS: u32 = 24;

/// A member's kind and name, by which a list is sorted.
pub(super) type Key = (String, String);
pub(super) type Rows = BTreeMap<(ListName, Key), ListEntry>;

#[derive(Clone, Debug)]
pub struct ListChange {
    pub number: i64,
    pub list: ListName,
    pub entry: ListEntry,
}

impl Ledger {
    /// Adds or replaces them all, or none. Of two for one member, the later counts.
    pub async fn put_list_entries(&self, entries: Vec<(ListName, ListEntry)>) -> Result<(), Fault> {
        assert!(entries.len() < 1 << PLACE_BITS, "the caller limits the entries");
        let rows: Rows = entries.into_iter().map(|(list, entry)| ((list, key(&entry.member)), entry)).collect();
        in_transaction!(self, rows, |link| {
            put(link, rows).await?;
            list_imports::supersede(link, rows).await
        })
    }

    /// The earliest since the change `after`, over all lists.
    pub async fn list_changes(&self, after: i64, count: usize) -> Result<Vec<ListChange>, Fault> {
        let statement = LIST_ENTRIES.select("last_change > ? ORDER BY last_change LIMIT ?");
        on_link!(self, Follow, |link| link.all(&statement, values![after, count], read).await)
    }

    /// Those in force at `now`: addresses, then buyers.
    pub async fn list_entries(
        &self,
        list: ListName,
        now: Moment,
        after: Option<Key>,
        count: usize,
    ) -> Result<Page<ListEntry, Key>, Fault> {
        let statement = LIST_ENTRIES.select(
            "list = ? AND kind = ? AND name > ? AND (expires_at IS NULL OR expires_at > ?) ORDER BY name LIMIT ?",
        );
        let (after_kind, after_name) = after.unwrap_or_default();
        let found = on_link!(self, Read, |link| {
            let mut found = Vec::new();
            // A statement for each kind, since MySQL would not seek to a pair of values.
            for kind in ["address", "buyer"].into_iter().filter(|kind| **kind >= *after_kind) {
                let name = if kind == after_kind { after_name.as_str() } else { "" };
                found.append(&mut link.all(&statement, values![&list, kind, name, now, count + 1], read).await?);
            }
            Ok(found)
        })?;
        Ok(Page::of(found.into_iter().map(|change| change.entry).collect(), count, |entry| key(&entry.member)))
    }
}

pub(super) async fn put(link: &mut Link, rows: &Rows) -> Result<(), Fault> {
    let first = topics::advance(link, Topic::Lists).await? << PLACE_BITS;
    let cells = rows.iter().zip(first..).flat_map(|(((list, (kind, name)), entry), change)| {
        values![list, kind, name, entry.expires_at, entry.note.as_ref(), change]
    });
    link.upsert(&LIST_ENTRIES, cells.collect()).await
}

pub(super) fn key(member: &ListMember) -> Key {
    match member {
        ListMember::Buyer(buyer) => ("buyer".to_owned(), buyer.to_string()),
        ListMember::Address(range) => ("address".to_owned(), range.to_string()),
    }
}

fn read(row: &mut Columns<'_>) -> Result<ListChange, Fault> {
    Ok(ListChange { list: row.next()?, entry: read_entry(row)?, number: row.next()? })
}

pub(super) fn read_entry(row: &mut Columns<'_>) -> Result<ListEntry, Fault> {
    let member = match row.next::<String>()?.as_str() {
        "buyer" => ListMember::Buyer(row.next()?),
        _ => ListMember::Address(row.next::<String>()?.parse().map_err(Fault::rejected)?),
    };
    Ok(ListEntry { member, expires_at: row.optional()?, note: row.optional()? })
}
