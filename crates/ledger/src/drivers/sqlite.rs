//! One SQLite connection. Its futures never wait: they block, and are done when first polled.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use doorbuster_core::Clock;
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags, functions::FunctionFlags};

use crate::{
    Fault, FaultKind,
    sql::{Dialect, EachRow, Row, Sql, Value},
};

/// `synchronous = FULL` is what makes a yes durable: the log is synced before a commit returns. macOS needs
/// `fullfsync` for that. The rarer checkpoint writes a page that many batches touched only once. SQLite
/// walks its whole page cache at most commits, so a larger one is slower.
const WRITER_SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA wal_autocheckpoint = 4096;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA cache_size = -8192;
";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Creates the file if need be.
    ReadWrite,
    ReadOnly,
}

pub struct SqliteConnection(Connection);

impl SqliteConnection {
    /// SQLite runs in this process, so the ledger's time is the given clock's.
    pub fn open(path: &Path, access: Access, clock: Arc<dyn Clock>) -> Result<Self, Fault> {
        let flags = match access {
            Access::ReadWrite => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            Access::ReadOnly => OpenFlags::SQLITE_OPEN_READ_ONLY,
        };
        let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(Duration::from_secs(2))?;
        connection.set_prepared_statement_cache_capacity(256);
        connection
            .create_scalar_function("now_ms", 0, FunctionFlags::SQLITE_UTF8, move |_| Ok(clock.now().millis()))?;
        if access == Access::ReadWrite {
            connection.execute_batch(WRITER_SETTINGS)?;
        }
        Ok(Self(connection))
    }

    fn bind(&self, text: &str, values: &[Value<'_>]) -> rusqlite::Result<CachedStatement<'_>> {
        let mut statement = self.0.prepare_cached(text)?;
        for (index, value) in values.iter().enumerate() {
            match value {
                // A statement comes from the cache with every value null.
                Value::Int(None) | Value::Text(None) => {}
                Value::Int(Some(int)) => statement.raw_bind_parameter(index + 1, int)?,
                Value::Text(Some(text)) => statement.raw_bind_parameter(index + 1, text)?,
                Value::List(_) => unreachable!("lists are spelled out for SQLite"),
            }
        }
        Ok(statement)
    }
}

#[async_trait]
impl Sql for SqliteConnection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn command(&mut self, text: &str) -> Result<(), Fault> {
        Ok(self.0.execute_batch(text)?)
    }

    async fn execute(&mut self, text: &str, values: &[Value<'_>]) -> Result<u64, Fault> {
        Ok(self.bind(text, values)?.raw_execute()? as u64)
    }

    async fn query(&mut self, text: &str, values: &[Value<'_>], each: &mut EachRow<'_>) -> Result<(), Fault> {
        let mut statement = self.bind(text, values)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            each(row)?;
        }
        Ok(())
    }
}

impl Row for rusqlite::Row<'_> {
    fn int(&self, column: usize) -> Result<Option<i64>, Fault> {
        self.get_ref(column)?.as_i64_or_null().map_err(Fault::rejected)
    }

    fn text(&self, column: usize) -> Result<Option<&str>, Fault> {
        self.get_ref(column)?.as_str_or_null().map_err(Fault::rejected)
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => FaultKind::Full,
            None | Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig | ErrorCode::Unknown) => FaultKind::Rejected,
            Some(_) => FaultKind::Unavailable,
        };
        Self::new(kind, error.to_string())
    }
}
