//! Everything that differs between the databases' SQL.

use std::fmt::Write;

use super::{Purpose, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    /// MySQL and MariaDB.
    MySql,
}

/// What is needed to read and write a table's rows whole.
pub(crate) struct Table {
    pub name: &'static str,
    pub columns: &'static [&'static str],
    /// The first of the columns, one or more.
    pub key: &'static str,
    pub changeable: &'static [&'static str],
}

impl Table {
    /// A template that reads every column, in order.
    pub fn select(&self, condition: &str) -> String {
        format!("SELECT {} FROM {} WHERE {condition}", self.columns.join(", "), self.name)
    }
}

/// A word in braces, as SQLite, PostgreSQL and MySQL spell it.
const WORDS: &[(&str, [&str; 3])] = &[
    ("INT", ["INTEGER", "BIGINT", "BIGINT"]),
    // MySQL's text collations ignore case or trailing spaces, and ids are exact.
    ("TEXT", ["TEXT", "TEXT COLLATE \"C\"", "VARBINARY(255)"]),
    ("LONG_TEXT", ["TEXT", "TEXT", "MEDIUMBLOB"]),
    ("TABLE", ["STRICT", "", "ENGINE=InnoDB"]),
    ("CLUSTERED", ["STRICT, WITHOUT ROWID", "", "ENGINE=InnoDB"]),
    // MySQL has no partial indexes.
    ("HOLD_END_INDEX", [HELD_ONLY, HELD_ONLY, "(status, expires_at)"]),
    ("CHECKOUT_INDEX", [CHECKOUTS_ONLY, CHECKOUTS_ONLY, "(checkout_id)"]),
    ("DUE_INDEX", [DUE_ONLY, DUE_ONLY, "(status, checkout_id, reference)"]),
    // A sum of integers is a decimal on both servers.
    ("AS_INT", ["AS INTEGER", "AS BIGINT", "AS SIGNED"]),
    // SQLite's write transaction already holds the whole database.
    ("FOR_UPDATE", ["", "FOR UPDATE", "FOR UPDATE"]),
    (
        "NOW",
        [
            "now_ms()",
            "CAST(FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000) AS BIGINT)",
            "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
        ],
    ),
    (
        "UNFLUSHED_BY",
        [
            "NULL",
            "CASE WHEN current_setting('fsync') = 'off' THEN 'fsync' END",
            "CASE WHEN @@innodb_flush_log_at_trx_commit IN (0, 2) THEN 'innodb_flush_log_at_trx_commit' END",
        ],
    ),
    // PostgreSQL's lock is per database, and its number is arbitrary; MySQL's is per server, so it is named for one.
    (
        "TRY_MIGRATION_LOCK",
        [
            "1",
            "CAST(CAST(pg_try_advisory_lock(618618618) AS INTEGER) AS BIGINT)",
            "GET_LOCK(LEFT(CONCAT('doorbuster.', DATABASE()), 64), 0)",
        ],
    ),
    (
        "MIGRATION_UNLOCK",
        ["1", "pg_advisory_unlock(618618618)", "RELEASE_LOCK(LEFT(CONCAT('doorbuster.', DATABASE()), 64))"],
    ),
    (
        "TABLE_NAMES",
        [
            "SELECT name FROM sqlite_schema WHERE type = 'table'",
            "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()",
            "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()",
        ],
    ),
];
const HELD_ONLY: &str = "(expires_at) WHERE status = 'held'";
const CHECKOUTS_ONLY: &str = "(checkout_id) WHERE checkout_id IS NOT NULL";
const DUE_ONLY: &str = "(checkout_id, reference) WHERE status = 'refund_due'";

impl Dialect {
    /// The commands that begin, commit and roll back. A writer reads what was committed before it got the lock; a
    /// reader sees one instant throughout.
    pub(super) fn transaction(self, purpose: Purpose) -> [&'static str; 3] {
        let writes = matches!(purpose, Purpose::Write | Purpose::Migrate);
        let begin = match (self, writes) {
            // MySQL has no limit on an idle transaction, only on an idle connection.
            (Self::MySql, true) if purpose == Purpose::Write => {
                return [
                    "SET SESSION wait_timeout = 2; BEGIN",
                    "COMMIT; SET SESSION wait_timeout = DEFAULT",
                    "ROLLBACK; SET SESSION wait_timeout = DEFAULT",
                ];
            }
            (Self::Sqlite, true) => "BEGIN IMMEDIATE",
            (Self::Sqlite, false) | (Self::MySql, true) => "BEGIN",
            (Self::Postgres, true) => "BEGIN ISOLATION LEVEL READ COMMITTED",
            (Self::Postgres, false) => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            (Self::MySql, false) => "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY",
        };
        [begin, "COMMIT", "ROLLBACK"]
    }

    /// What a database needs once, outside any transaction, and then remembers.
    pub(crate) fn setup(self) -> Option<&'static str> {
        (self == Self::Sqlite).then_some("PRAGMA journal_mode = WAL")
    }

    /// SQLite writes every page that a commit touches, whole; the servers log only the rows.
    pub(crate) fn pays_per_page(self) -> bool {
        self == Self::Sqlite
    }

    pub(crate) fn spell(self, template: &str) -> String {
        let mut pieces = template.split(['{', '}']);
        let mut text = String::with_capacity(template.len() + 64);
        while let Some(plain) = pieces.next() {
            text.push_str(plain);
            if let Some(word) = pieces.next() {
                let (_, spellings) = WORDS.iter().find(|(known, _)| *known == word).expect("the word is in WORDS");
                text.push_str(spellings[self as usize]);
            }
        }
        text
    }

    pub(super) fn render<'a>(self, template: &str, values: Vec<Value<'a>>) -> (String, Vec<Value<'a>>) {
        let spelled = self.spell(template);
        let mut pieces = spelled.split('?');
        let (mut text, mut bound) = (String::with_capacity(spelled.len() + 64), Vec::with_capacity(values.len()));
        for (value, before) in values.into_iter().zip(&mut pieces) {
            text.push_str(before);
            match (self, value) {
                (Self::Postgres, value) => {
                    let number = bound.len() + 1;
                    let _ = if let Value::List(_) = value {
                        text.truncate(text.len() - "IN ".len());
                        write!(text, "= ANY(${number})")
                    } else {
                        write!(text, "${number}")
                    };
                    bound.push(value);
                }
                (_, Value::List(mut members)) => {
                    // Repeating a member changes no answer, and keeps the prepared statements few.
                    members.resize(members.len().next_power_of_two(), members[0].clone());
                    text.push_str(&placeholders(members.len()));
                    bound.append(&mut members);
                }
                (_, value) => {
                    text.push('?');
                    bound.push(value);
                }
            }
        }
        text.extend(pieces);
        (text, bound)
    }

    /// Powers of two keep the prepared statements few.
    pub(super) fn rows_per_insert(self, rows_left: usize) -> usize {
        (1 << rows_left.ilog2()).min(if self == Self::Sqlite { 64 } else { 1024 })
    }

    /// PostgreSQL takes an array per column, so its text is the same for any number of rows.
    pub(super) fn insert(self, table: &Table, rows: usize, overwrite: bool) -> String {
        let width = table.columns.len();
        // OR FAIL spares SQLite a journal for undoing the statement: the whole transaction is undone instead.
        let verb = if self == Self::Sqlite { "INSERT OR FAIL" } else { "INSERT" };
        let mut text = format!("{verb} INTO {} ({}) ", table.name, table.columns.join(", "));
        if self == Self::Postgres {
            let arrays: Vec<_> = (1..=width).map(|number| format!("${number}")).collect();
            let _ = write!(text, "SELECT * FROM unnest({})", arrays.join(", "));
        } else {
            let _ = write!(text, "VALUES {}", (placeholders(width) + ",").repeat(rows));
            text.pop();
        }
        if overwrite {
            let assign = |column| match self {
                Self::MySql => format!("{column} = VALUES({column})"),
                _ => format!("{column} = excluded.{column}"),
            };
            let assignments = table.changeable.iter().map(assign).collect::<Vec<_>>().join(", ");
            let _ = match self {
                Self::MySql => write!(text, " ON DUPLICATE KEY UPDATE {assignments}"),
                _ => write!(text, " ON CONFLICT ({}) DO UPDATE SET {assignments}", table.key),
            };
        }
        text
    }
}

fn placeholders(count: usize) -> String {
    format!("({}?)", "?,".repeat(count - 1))
}
