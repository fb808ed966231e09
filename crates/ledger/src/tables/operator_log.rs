//! The log of what operators asked to change.

use doorbuster_core::{KeyName, Moment};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    Fault, Ledger, Page,
    ledger::{in_transaction, on_link},
    sql::{Columns, Table, Value, values},
};

pub(super) const OPERATOR_LOG: Table = Table {
    name: "operator_log",
    columns: &["made_at", "serial_number", "key_name", "address", "method", "path", "body", "status"],
    key: "made_at, serial_number",
    changeable: &["body", "status"],
};

/// One request to change something.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LogEntry {
    pub at: Moment,
    #[serde(skip)]
    pub serial: i64,
    pub key: KeyName,
    pub address: String,
    pub method: String,
    pub path: String,
    /// With its secrets hidden. `null` unless it was a JSON object of at most 16 KiB that was not refused as invalid.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub body: Option<Box<RawValue>>,
    /// The answer's. `null` if none is recorded, in which case the change may or may not have been made.
    pub status: Option<i64>,
}

impl Ledger {
    /// Adds the entries that are new, and completes the others.
    pub async fn write_log(&self, entries: Vec<LogEntry>) -> Result<(), Fault> {
        in_transaction!(self, entries, |link| {
            let mut cells = Vec::new();
            for LogEntry { at, serial, key, address, method, path, body, status } in entries {
                let body = Value::Text(body.as_deref().map(RawValue::get));
                cells.extend(values![*at, *serial, key, address, method, path, body, *status]);
            }
            link.upsert(&OPERATOR_LOG, cells).await
        })
    }

    /// The newest first, of one key or of all.
    pub async fn operator_log(
        &self,
        key: Option<KeyName>,
        before: Option<(Moment, i64)>,
        count: usize,
    ) -> Result<Page<LogEntry, (Moment, i64)>, Fault> {
        let (at, serial) = before.unwrap_or((Moment::from_millis(i64::MAX), 0));
        let entries = on_link!(self, Read, |link| {
            let of_key = if key.is_some() { "key_name = ? AND" } else { "" };
            // MySQL would not use the index for a comparison of two rows.
            let statement = OPERATOR_LOG.select(&format!(
                "{of_key} made_at <= ? AND (made_at < ? OR serial_number < ?) \
                 ORDER BY made_at DESC, serial_number DESC LIMIT ?"
            ));
            let bounds = key.iter().map(Value::from).chain(values![at, at, serial, count + 1]).collect();
            link.all(&statement, bounds, read).await
        })?;
        Ok(Page::of(entries, count, |entry| (entry.at, entry.serial)))
    }
}

fn read(row: &mut Columns<'_>) -> Result<LogEntry, Fault> {
    Ok(LogEntry {
        at: row.next()?,
        serial: row.next()?,
        key: row.next()?,
        address: row.next()?,
        method: row.next()?,
        path: row.next()?,
        body: row.optional_json()?,
        status: row.optional()?,
    })
}
