//! Spreadsheets, as CSV and as xlsx: [`read`] gives typed rows or errors by row and column, and [`write`] streams them.

mod amounts;
mod cell;
mod quoting;
mod reading;
mod source;
mod times;
mod writing;

use std::{fmt, sync::Arc, time::Duration};

use doorbuster_core::{Currency, Refusal};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use utoipa::{IntoParams, ToSchema};

pub use self::{
    cell::Cell,
    reading::{Column, Row, Table, read},
    times::Zone,
    writing::{Format, Value, write},
};
use crate::engine::Failure;

pub const FILE_BYTES_MAX: usize = 32 << 20;
const FLAWS_MAX: usize = 100;
const TURN_WAIT_MAX: Duration = Duration::from_secs(20);

/// How to read a file. None is needed unless an error asks for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ReadOptions {
    /// Check the file and show what it would do, but change nothing
    #[arg(long)]
    #[serde(default)]
    pub preview: bool,
    /// For times that name none, such as Asia/Shanghai or +08:00
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    #[param(value_type = Option<String>)]
    pub time_zone: Option<Zone>,
    /// For rows that name none
    #[arg(long, value_name = "CODE")]
    pub currency: Option<Currency>,
    /// The decimal mark of the file's numbers
    #[arg(long, value_enum, value_name = "MARK")]
    #[param(inline)]
    pub decimal: Option<DecimalMark>,
    /// Of a CSV file, such as gbk or utf-16le
    #[arg(long)]
    pub encoding: Option<String>,
    /// Of a CSV file
    #[arg(long, value_enum)]
    #[param(inline)]
    pub delimiter: Option<Delimiter>,
    /// Of a workbook, by name
    #[arg(long)]
    pub sheet: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum Delimiter {
    Comma = b',',
    Semicolon = b';',
    Tab = b'\t',
    Bar = b'|',
}

/// What is wrong with one cell or row.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Flaw {
    /// As a spreadsheet numbers it.
    pub row: usize,
    /// As the file's header writes it; `null` where the whole row is at fault.
    #[schema(required)]
    pub column: Option<String>,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Flaws {
    /// At most 100.
    pub first: Vec<Flaw>,
    count: usize,
}

/// Nothing was imported, unless the failure is an unknown outcome.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Failed(Failure),
    #[error("{0}")]
    Rows(Flaws),
}

impl<T: Into<Failure>> From<T> for ImportError {
    fn from(failure: T) -> Self {
        Self::Failed(failure.into())
    }
}

impl Flaws {
    pub fn add(&mut self, flaw: Flaw) {
        self.count += 1;
        if self.first.len() < FLAWS_MAX {
            self.first.push(flaw);
        }
    }

    pub fn into_result(self) -> Result<(), ImportError> {
        if self.count == 0 { Ok(()) } else { Err(ImportError::Rows(self)) }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = self.column.as_ref().map(|column| format!(", column {column}")).unwrap_or_default();
        write!(out, "row {}{column}: {}", self.row, self.reason)
    }
}

impl fmt::Display for Flaws {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = if self.count == 1 { "error" } else { "errors" };
        write!(out, "the file has {} {errors}, and nothing was imported", self.count)?;
        self.first.first().map_or(Ok(()), |first| write!(out, "; {first}"))
    }
}

/// A node works on one import and two exports at a time, which bounds what they can take from a sale.
pub struct Turns {
    imports: Arc<Semaphore>,
    exports: Arc<Semaphore>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { imports: Arc::new(Semaphore::new(1)), exports: Arc::new(Semaphore::new(2)) }
    }
}

impl Turns {
    pub async fn import(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        take_turn(&self.imports).await
    }

    pub async fn export(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        take_turn(&self.exports).await
    }
}

async fn take_turn(turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Refusal> {
    timeout(TURN_WAIT_MAX, turns.clone().acquire_owned()).await.ok().and_then(Result::ok).ok_or(Refusal::Busy)
}

fn bad_file(reason: impl Into<String>) -> Refusal {
    Refusal::invalid("body", reason.into())
}
