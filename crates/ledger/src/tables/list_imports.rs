//! Imports of lists that are too long for one transaction.
//!
//! Entries are staged where nobody sees them, and one row then commits the import. From then on any node can move them
//! into their list, a part at a time, so a crash leaves none of the file or all of it.

use doorbuster_core::{ListEntry, ListName};

use super::{
    lists::{self, Rows},
    products, topics,
};
use crate::{
    Edition, Fault, Ledger, Topic,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, Value, values},
};

pub(super) const LIST_IMPORTS: Table =
    Table { name: "list_imports", columns: &["edition", "list", "version"], key: "edition", changeable: &[] };

pub(super) const STAGED_ENTRIES: Table = Table {
    name: "staged_list_entries",
    columns: &["edition", "kind", "name", "expires_at", "note"],
    key: "edition, kind, name",
    changeable: &["expires_at", "note"],
};

impl Ledger {
    /// An edition may name each member once.
    pub async fn stage_list_entries(&self, edition: Edition, entries: Vec<ListEntry>) -> Result<(), Fault> {
        let rows: Vec<_> = entries.into_iter().map(|entry| (lists::key(&entry.member), entry)).collect();
        in_transaction!(self, rows, |link| {
            link.insert(&STAGED_ENTRIES, rows.iter().flat_map(|(key, entry)| cells(edition.id, key, entry)).collect())
                .await
        })
    }

    pub async fn commit_list_import(&self, edition: Edition, list: ListName) -> Result<(), Fault> {
        in_transaction!(self, list, |link| {
            let version = topics::advance(link, Topic::Lists).await?;
            edition.check_age(link).await?;
            link.insert(&LIST_IMPORTS, values![edition.id, list, version]).await
        })
    }

    /// Moves up to `count` entries of the earliest committed import, or else drops as many of one that was abandoned.
    /// False if nothing was left to do.
    pub async fn advance_list_imports(&self, count: usize) -> Result<bool, Fault> {
        if on_link!(self, Read, |link| unfinished(link).await)?.is_none() {
            return Ok(false);
        }
        in_transaction!(self, count, |link| advance(link, *count).await)
    }
}

/// A change that is made after an import was committed must not be undone by the rest of that import. The caller holds
/// the topic's lock.
pub(super) async fn supersede(link: &mut Link, rows: &Rows) -> Result<(), Fault> {
    for (edition, name) in committed(link).await? {
        let same = rows.iter().filter(|((list, _), _)| *list == name);
        link.upsert(&STAGED_ENTRIES, same.flat_map(|((_, key), entry)| cells(edition, key, entry)).collect()).await?;
    }
    Ok(())
}

async fn committed(link: &mut Link) -> Result<Vec<(i64, ListName)>, Fault> {
    let statement = "SELECT edition, list FROM list_imports ORDER BY version";
    link.all(statement, values![], |row| Ok((row.next()?, row.next()?))).await
}

/// An edition, and its list unless it was abandoned.
async fn unfinished(link: &mut Link) -> Result<Option<(i64, Option<ListName>)>, Fault> {
    if let Some((edition, list)) = committed(link).await?.into_iter().next() {
        return Ok(Some((edition, Some(list))));
    }
    let bound = products::abandoned_below(link).await?;
    let oldest =
        link.one("SELECT MIN(edition) FROM staged_list_entries", values![], |row| row.optional::<i64>()).await?;
    Ok(oldest.filter(|edition| *edition < bound).map(|edition| (edition, None)))
}

async fn advance(link: &mut Link, count: usize) -> Result<bool, Fault> {
    topics::advance_by(link, Topic::Lists, 0).await?;
    let Some((edition, list)) = unfinished(link).await? else { return Ok(false) };
    let statement = "SELECT kind, name, expires_at, note FROM staged_list_entries WHERE edition = ? \
                     ORDER BY kind, name LIMIT ?";
    let read = |row: &mut Columns<'_>| lists::read_entry(row).map(|entry| (lists::key(&entry.member), entry));
    let part = link.all(statement, values![edition, count], read).await?;
    // By a range: given a list of names, PostgreSQL would test each of the edition's rows against it.
    for ((kind, name), _) in part.chunk_by(|a, b| a.0.0 == b.0.0).filter_map(<[_]>::last) {
        let statement = "DELETE FROM staged_list_entries WHERE edition = ? AND kind = ? AND name <= ?";
        link.run(statement, values![edition, kind, name]).await?;
    }
    if part.len() < count {
        link.run("DELETE FROM list_imports WHERE edition = ?", values![edition]).await?;
    }
    if let Some(list) = list {
        lists::put(link, &part.into_iter().map(|(key, entry)| ((list.clone(), key), entry)).collect()).await?;
    }
    Ok(true)
}

fn cells<'a>(edition: i64, (kind, name): &'a lists::Key, entry: &'a ListEntry) -> Vec<Value<'a>> {
    values![edition, kind, name, entry.expires_at, entry.note.as_ref()]
}
