//! Gives committed events their positions in one feed, and remembers how far each consumer has come.
//!
//! An auto-increment id would skip a row that commits late. Here positions are handed out only to rows that have
//! committed, under the lock of [`Topic::Feed`], whose version is the last position given.

use std::collections::BTreeMap;

use doorbuster_core::{Moment, SaleId};

use super::topics;
use crate::{
    Fault, Ledger, Topic,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, list, values},
};

pub(super) const FEED: Table = Table {
    name: "feed",
    columns: &["last_position", "sale_id", "sale_version"],
    key: "last_position",
    changeable: &[],
};

pub(super) const MARKS: Table =
    Table { name: "feed_marks", columns: &["sale_id", "sale_version"], key: "sale_id", changeable: &["sale_version"] };

pub(super) const CURSORS: Table =
    Table { name: "feed_cursors", columns: &["name", "last_position"], key: "name", changeable: &["last_position"] };

/// Of one sale in one transaction, which on SQLite keeps the writer waiting.
const ROWS_PER_SALE_MAX: usize = 1024;

/// A version of each of some sales.
pub type Marks = BTreeMap<SaleId, i64>;

/// A row of `events`. The fields are in the order in which such rows enter the feed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Unplaced<'a> {
    happened_at: Moment,
    sale: &'a SaleId,
    version: i64,
    event_count: i64,
}

impl Ledger {
    /// Adds these sales' events to the feed, up to versions that are known to have committed. Gives the versions
    /// reached, which fall short where a sale had very many. Any number of nodes may call it at once.
    pub async fn extend_feed(&self, committed: Marks) -> Result<Marks, Fault> {
        let asked = committed.clone();
        let marks = on_link!(self, Follow, |link| marks(link, &asked).await)?;
        if committed.iter().all(|(sale, version)| marks[sale] >= *version) {
            return Ok(marks);
        }
        in_transaction!(self, committed, |link| extend(link, committed).await)
    }

    /// The position of the last event, or 0.
    pub async fn feed_end(&self) -> Result<i64, Fault> {
        on_link!(self, Read, |link| end(link).await)
    }

    /// How far the named consumer has come. A new one starts at the end, so ask before the node takes orders.
    pub async fn feed_cursor(&self, name: &'static str) -> Result<i64, Fault> {
        in_transaction!(self, name, |link| {
            let end = topics::advance_by(link, Topic::Feed, 0).await?;
            let statement = "SELECT last_position FROM feed_cursors WHERE name = ?";
            match link.all(statement, values![*name], |row| row.next()).await?.pop() {
                Some(position) => Ok(position),
                None => move_cursor(link, name, end).await.map(|()| end),
            }
        })
    }

    pub async fn move_feed_cursor(&self, name: &'static str, position: i64) -> Result<(), Fault> {
        in_transaction!(self, name, |link| move_cursor(link, name, position).await)
    }
}

pub(crate) async fn end(link: &mut Link) -> Result<i64, Fault> {
    link.one("SELECT COALESCE(MAX(last_position), 0) FROM feed", values![], |row| row.next()).await
}

/// A node that has lost its lease can move a cursor back, which repeats events and skips none.
pub(crate) async fn move_cursor(link: &mut Link, name: &str, position: i64) -> Result<(), Fault> {
    link.upsert(&CURSORS, values![name, position]).await
}

async fn marks(link: &mut Link, sales: &Marks) -> Result<Marks, Fault> {
    let read = |row: &mut Columns<'_>| Ok((row.next()?, row.next()?));
    let stored = link.all(&MARKS.select("sale_id IN ?"), vec![list(sales.keys())], read).await?;
    let mut marks: Marks = sales.keys().map(|sale| (sale.clone(), 0)).collect();
    marks.extend(stored);
    Ok(marks)
}

/// One sale's versions commit in order, so nothing can appear below a mark later.
async fn extend(link: &mut Link, committed: &Marks) -> Result<Marks, Fault> {
    let mut position = topics::advance_by(link, Topic::Feed, 0).await?;
    let (began_at, mut marks) = (position, marks(link, committed).await?);
    let mut unplaced = Vec::new();
    for ((sale, until), mark) in committed.iter().zip(marks.values_mut()) {
        if *mark >= *until {
            continue;
        }
        let statement = "SELECT happened_at, sale_version, event_count FROM events \
                         WHERE sale_id = ? AND sale_version > ? AND sale_version <= ? ORDER BY sale_version LIMIT ?";
        let read = |row: &mut Columns<'_>| {
            Ok(Unplaced { happened_at: row.next()?, sale, version: row.next()?, event_count: row.next()? })
        };
        let mut rows = link.all(statement, values![sale, *mark, *until, ROWS_PER_SALE_MAX], read).await?;
        *mark = rows.get(ROWS_PER_SALE_MAX - 1).map_or(*until, |last| last.version);
        unplaced.append(&mut rows);
    }
    // A sale's time never runs backwards, so this keeps each sale's own order.
    unplaced.sort_unstable();
    let mut cells = Vec::new();
    for row in unplaced {
        position += row.event_count;
        cells.extend(values![position, row.sale, row.version]);
    }
    link.insert(&FEED, cells).await?;
    link.upsert(&MARKS, marks.iter().flat_map(|(sale, version)| values![sale, *version]).collect()).await?;
    topics::advance_by(link, Topic::Feed, position - began_at).await?;
    Ok(marks)
}
