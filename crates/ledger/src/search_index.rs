//! The embedded search index: FTS5 in a temporary database of its own, so that it never waits for the ledger's writer.
//!
//! Every call blocks.

use std::collections::BTreeMap;

use doorbuster_core::Sku;
use rusqlite::{Connection, OptionalExtension, params};

use crate::Fault;

const SCHEMA: &str = "
    PRAGMA journal_mode = MEMORY;
    PRAGMA cache_size = -16384;
    CREATE TABLE entries (sort_key INTEGER PRIMARY KEY, sku TEXT NOT NULL UNIQUE, category TEXT);
    CREATE INDEX entries_by_category ON entries (category, sku);
    CREATE TABLE categories (name TEXT PRIMARY KEY, products INTEGER NOT NULL) WITHOUT ROWID;
    CREATE VIRTUAL TABLE terms USING fts5 (text, tokenize = ascii, detail = none, content = '', contentless_delete = 1);
";

pub struct SearchIndex(Connection);

/// A product as search sees it.
#[derive(Debug)]
pub struct SearchEntry {
    /// Matches come in the order of this number, which no other product has.
    pub sort_key: i64,
    pub category: Option<String>,
    /// Of letters and digits, with spaces between them.
    pub terms: String,
}

/// An entry meets a list of clauses if it has a term of each.
#[derive(Clone, Debug, PartialEq)]
pub struct TermFilter {
    pub must: Vec<Vec<String>>,
    /// An empty list rules nothing out.
    pub must_not: Vec<Vec<String>>,
}

impl SearchIndex {
    /// SQLite keeps it in memory while it is small, and then in a file that no other process can open.
    pub fn new() -> Result<Self, Fault> {
        let connection = Connection::open("")?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self(connection))
    }

    /// `None` removes a product.
    pub fn put(&mut self, entries: &BTreeMap<Sku, Option<SearchEntry>>) -> Result<(), Fault> {
        let transaction = self.0.transaction()?;
        let (mut old_keys, mut new, mut counts) = (Vec::new(), Vec::new(), BTreeMap::<_, i64>::new());
        for (sku, entry) in entries {
            let old: Option<(i64, Option<String>)> = transaction
                .prepare_cached("SELECT sort_key, category FROM entries WHERE sku = ?")?
                .query_one([sku.as_str()], |row| row.try_into())
                .optional()?;
            if let Some((sort_key, category)) = old {
                old_keys.push(sort_key);
                *counts.entry(category).or_default() -= 1;
            }
            new.extend(entry.as_ref().map(|entry| (sku.as_str(), entry)));
        }
        // FTS5 writes a new segment whenever a key is lower than the last.
        old_keys.sort_unstable();
        new.sort_unstable_by_key(|(_, entry)| entry.sort_key);
        for sort_key in old_keys {
            transaction.prepare_cached("DELETE FROM entries WHERE sort_key = ?")?.execute([sort_key])?;
            transaction.prepare_cached("DELETE FROM terms WHERE rowid = ?")?.execute([sort_key])?;
        }
        for (sku, SearchEntry { sort_key, category, terms }) in new {
            let mut insert = transaction.prepare_cached("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)")?;
            if insert.execute(params![sort_key, sku, category])? == 1 {
                let mut insert = transaction.prepare_cached("INSERT INTO terms (rowid, text) VALUES (?, ?)")?;
                insert.execute(params![sort_key, terms])?;
                *counts.entry(category.clone()).or_default() += 1;
            }
        }
        for (category, added) in counts.iter().filter(|(category, _)| category.is_some()) {
            let statement = "INSERT INTO categories VALUES (?1, ?2) ON CONFLICT DO UPDATE SET products = products + ?2";
            transaction.prepare_cached(statement)?.execute(params![category, added])?;
        }
        Ok(transaction.commit()?)
    }

    pub fn find(&self, filter: &TermFilter, after: i64, count: usize) -> Result<Vec<(i64, Sku)>, Fault> {
        let mut expression = expression(&filter.must);
        if !filter.must_not.is_empty() {
            expression = format!("({expression}) NOT ({})", self::expression(&filter.must_not));
        }
        let statement = "SELECT rowid, (SELECT sku FROM entries WHERE sort_key = terms.rowid) FROM terms \
                         WHERE terms MATCH ? AND rowid > ? ORDER BY rowid LIMIT ?";
        self.numbered(statement, params![expression, after, count as i64])
    }

    /// In the order of their SKUs.
    pub fn browse(&self, category: Option<&str>, after: &str, count: usize) -> Result<Vec<Sku>, Fault> {
        let condition = if category.is_some() { "category = ?" } else { "? IS NULL" };
        let statement = format!("SELECT sort_key, sku FROM entries WHERE {condition} AND sku > ? ORDER BY sku LIMIT ?");
        Ok(self.numbered(&statement, params![category, after, count as i64])?.into_iter().map(|(_, sku)| sku).collect())
    }

    /// Each after its number of products, in the order of their names.
    pub fn categories(&self, after: &str, count: usize) -> Result<Vec<(i64, String)>, Fault> {
        let statement = "SELECT products, name FROM categories WHERE name > ? AND products > 0 ORDER BY name LIMIT ?";
        self.numbered(statement, params![after, count as i64])
    }

    pub fn count(&self) -> Result<i64, Fault> {
        Ok(self.0.query_one("SELECT COUNT(*) FROM entries", [], |row| row.get(0))?)
    }

    fn numbered<T>(&self, statement: &str, values: impl rusqlite::Params) -> Result<Vec<(i64, T)>, Fault>
    where
        T: std::str::FromStr<Err: std::error::Error + Send + Sync + 'static>,
    {
        let read =
            |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get::<_, String>(1)?.parse().map_err(Fault::rejected)?));
        self.0.prepare_cached(statement)?.query_and_then(values, read)?.collect()
    }
}

fn expression(clauses: &[Vec<String>]) -> String {
    let any = |terms: &Vec<String>| {
        let quoted: Vec<_> = terms.iter().map(|term| format!("\"{}\"", term.replace('"', "\"\""))).collect();
        format!("({})", quoted.join(" OR "))
    };
    clauses.iter().map(any).collect::<Vec<_>>().join(" AND ")
}
