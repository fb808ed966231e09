//! The small contract between the ledger's statements and a database driver.

mod dialect;
mod values;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

pub use self::{
    dialect::Dialect,
    values::{Row, Value},
};
pub(crate) use self::{
    dialect::Table,
    values::{Columns, json_unless_default, list, values},
};
use crate::{Fault, FaultKind};

/// One connection. Statements arrive in its dialect, with their values in order.
#[async_trait]
pub trait Sql: Send {
    fn dialect(&self) -> Dialect;

    /// Runs one statement that takes no values and is not worth preparing.
    async fn command(&mut self, text: &str) -> Result<(), Fault>;

    /// Gives the number of rows that the statement matched.
    async fn execute(&mut self, text: &str, values: &[Value<'_>]) -> Result<u64, Fault>;

    async fn query(&mut self, text: &str, values: &[Value<'_>], each: &mut EachRow<'_>) -> Result<(), Fault>;
}

pub type EachRow<'a> = dyn FnMut(&dyn Row) -> Result<(), Fault> + Send + 'a;

/// A source of connections to one database.
#[async_trait]
pub trait Connections: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// Whether other nodes may write to it too.
    fn is_shared(&self) -> bool;

    /// Runs the work on a connection, to its end even if the caller goes away. It may return before the work does.
    async fn lend(&self, purpose: Purpose, work: Work) -> Result<(), Fault>;
}

pub type Work = Box<dyn for<'a> FnOnce(&'a mut Link) -> BoxFuture<'a, ()> + Send>;

pub type Link = dyn Sql;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Write,
    /// A read that keeps a node up to date, and so must not wait behind those of clients.
    Follow,
    Read,
    /// A read that may take long, such as an audit.
    Scan,
    /// A write that may take long, such as a change of schema.
    Migrate,
}

const TRANSACTION_TRIES_MAX: u32 = 4;

// Templates use `?` for a value, `IN ?` for a list, and the words in braces that `Dialect` spells out.
impl Link {
    pub(crate) async fn run(&mut self, template: &str, values: Vec<Value<'_>>) -> Result<u64, Fault> {
        let (text, values) = self.dialect().render(template, values);
        self.execute(&text, &values).await
    }

    pub(crate) async fn each(
        &mut self,
        template: &str,
        values: Vec<Value<'_>>,
        mut read: impl FnMut(&mut Columns<'_>) -> Result<(), Fault> + Send,
    ) -> Result<(), Fault> {
        if values.iter().any(Value::is_empty_list) {
            return Ok(());
        }
        let (text, values) = self.dialect().render(template, values);
        self.query(&text, &values, &mut |row| read(&mut Columns::of(row))).await
    }

    /// A query with an empty list is not sent, and finds nothing.
    pub(crate) async fn all<T: Send>(
        &mut self,
        template: &str,
        values: Vec<Value<'_>>,
        read: impl Fn(&mut Columns<'_>) -> Result<T, Fault> + Send + Sync,
    ) -> Result<Vec<T>, Fault> {
        let mut found = Vec::new();
        self.each(template, values, |row| read(row).map(|value| found.push(value))).await?;
        Ok(found)
    }

    pub(crate) async fn one<T: Send>(
        &mut self,
        template: &str,
        values: Vec<Value<'_>>,
        read: impl Fn(&mut Columns<'_>) -> Result<T, Fault> + Send + Sync,
    ) -> Result<T, Fault> {
        let found = self.all(template, values, read).await?.pop();
        found.ok_or_else(|| Fault::rejected(format!("no row came of {template}")))
    }

    /// `cells` holds whole rows, one after another.
    pub(crate) async fn insert(&mut self, table: &Table, cells: Vec<Value<'_>>) -> Result<(), Fault> {
        self.write_rows(table, cells, false).await
    }

    /// Like `insert`, but a row that exists has its changeable columns overwritten.
    pub(crate) async fn upsert(&mut self, table: &Table, cells: Vec<Value<'_>>) -> Result<(), Fault> {
        self.write_rows(table, cells, true).await
    }

    /// Ends committed, rolled back or unknown. Work that met a conflict is run again from its start.
    pub(crate) async fn transaction<I: Sync, T>(
        &mut self,
        purpose: Purpose,
        input: &I,
        work: impl for<'a> Fn(&'a mut Link, &'a I) -> BoxFuture<'a, Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let [begin, commit, rollback] = self.dialect().transaction(purpose);
        let mut tries = 0;
        loop {
            tries += 1;
            let attempt = async {
                self.command(begin).await?;
                let output = work(self, input).await?;
                let is_on_server = self.dialect() != Dialect::Sqlite;
                self.command(commit).await.map_err(|fault| fault.during_commit(is_on_server))?;
                Ok::<_, Fault>(output)
            };
            let fault = match attempt.await {
                Ok(output) => return Ok(output),
                Err(fault) => fault,
            };
            // This fails where the database has already rolled back or hung up, which serves as well.
            let _ = self.command(rollback).await;
            if fault.kind() != FaultKind::Conflict || tries == TRANSACTION_TRIES_MAX {
                return Err(fault);
            }
        }
    }

    async fn write_rows(&mut self, table: &Table, cells: Vec<Value<'_>>, overwrite: bool) -> Result<(), Fault> {
        let dialect = self.dialect();
        let width = table.columns.len();
        if dialect == Dialect::Postgres && !cells.is_empty() {
            let text = dialect.insert(table, cells.len() / width, overwrite);
            return self.execute(&text, &values::transpose(cells, width)).await.map(drop);
        }
        let mut rest = &cells[..];
        while !rest.is_empty() {
            let rows = dialect.rows_per_insert(rest.len() / width);
            let (now, later) = rest.split_at(rows * width);
            self.execute(&dialect.insert(table, rows, overwrite), now).await?;
            rest = later;
        }
        Ok(())
    }
}
