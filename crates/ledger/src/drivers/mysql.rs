//! MySQL and MariaDB.

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, ConnectOptions, MySql, MySqlConnection, Row as _,
    mysql::{MySqlArguments, MySqlConnectOptions, MySqlDatabaseError, MySqlRow},
    query::Query,
};

use crate::{
    Fault, FaultKind,
    sql::{Columns, Dialect, EachRow, Link, Row, Sql, Value, values},
};

pub(super) const PARAMETERS: &[&str] = &["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket"];
/// The first to enforce CHECK constraints.
const MYSQL_VERSION_MIN: [u32; 3] = [8, 0, 16];
const MARIADB_VERSION_MIN: [u32; 3] = [10, 5, 0];

/// A lax `sql_mode` would cut long values short in silence, and the default isolation would read from before the
/// wait for a lock.
const SETTINGS: &str = "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, \
    innodb_lock_wait_timeout = 2; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";

/// A table, a column or an index that exists. Each change of schema commits at once, so a migration that was
/// interrupted meets its own earlier work when it is run again.
const ALREADY_DEFINED: [u16; 3] = [1050, 1060, 1061];

pub(super) async fn connect(options: &MySqlConnectOptions) -> Result<MySqlConnection, Fault> {
    if options.get_database().is_none() {
        return Err(Fault::rejected("the URL names no database"));
    }
    // So as not to reveal which users exist, MySQL answers an unknown one with a way of signing in that it picks at
    // random. That may be one which it or the driver lacks, and the error then says nothing of the user.
    let as_user = |fault: Fault| Fault::new(fault.kind(), format!("as {}: {}", options.get_username(), fault.reason()));
    let mut connection = options.clone().connect().await.map_err(|error| as_user(error.into()))?;
    let link: &mut Link = &mut connection;
    let read = |row: &mut Columns<'_>| Ok((row.next::<String>()?, row.next::<String>()?));
    let (version, read_only) = link.one("SELECT VERSION(), CAST(@@read_only AS CHAR)", values![], read).await?;
    check_version(&version)?;
    if !["0", "OFF"].contains(&read_only.as_str()) {
        return Err(Fault::rejected("this server is read-only, and the primary is needed"));
    }
    link.command(SETTINGS).await?;
    Ok(connection)
}

fn check_version(version: &str) -> Result<(), Fault> {
    let (name, min) =
        if version.contains("MariaDB") { ("MariaDB", MARIADB_VERSION_MIN) } else { ("MySQL", MYSQL_VERSION_MIN) };
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    if numbers[..] < min[..] {
        let [major, minor, patch] = min;
        return Err(Fault::rejected(format!(
            "this is {name} {version}, and {major}.{minor}.{patch} or later is needed"
        )));
    }
    Ok(())
}

pub(super) fn kind_of(error: &MySqlDatabaseError) -> FaultKind {
    match error.number() {
        // A deadlock, and a row that another transaction inserted first.
        1213 | 1062 => FaultKind::Conflict,
        1205 => FaultKind::Locked,
        1021 | 1114 => FaultKind::Full,
        // MySQL's broken CHECK, which has no class of its own.
        3819 => FaultKind::Rejected,
        // Bad data, a broken constraint, and a bad statement.
        _ if ["22", "23", "42"].iter().any(|class| error.code().is_some_and(|state| state.starts_with(class))) => {
            FaultKind::Rejected
        }
        _ => FaultKind::Unavailable,
    }
}

#[async_trait]
impl Sql for MySqlConnection {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    async fn command(&mut self, text: &str) -> Result<(), Fault> {
        let is_done_already = |error: &sqlx::Error| {
            let refusal = error.as_database_error().and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>());
            refusal.is_some_and(|refusal| ALREADY_DEFINED.contains(&refusal.number()))
        };
        match sqlx::raw_sql(AssertSqlSafe(text)).execute(self).await {
            Err(error) if !is_done_already(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn execute(&mut self, text: &str, values: &[Value<'_>]) -> Result<u64, Fault> {
        Ok(bind(text, values).execute(self).await?.rows_affected())
    }

    async fn query(&mut self, text: &str, values: &[Value<'_>], each: &mut EachRow<'_>) -> Result<(), Fault> {
        let mut rows = bind(text, values).fetch(self);
        while let Some(row) = rows.try_next().await? {
            each(&row)?;
        }
        Ok(())
    }
}

fn bind<'a>(text: &str, values: &[Value<'_>]) -> Query<'a, MySql, MySqlArguments> {
    values.iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Int(int) => query.bind(int),
        // As bytes, so that no collation has a say in a comparison.
        Value::Text(text) => query.bind(text.map(str::as_bytes)),
        Value::List(_) => unreachable!("lists are spelled out for MySQL"),
    })
}

// The driver's own check of types refuses binary columns as text, and unsigned ones as signed.
impl Row for MySqlRow {
    fn int(&self, column: usize) -> Result<Option<i64>, Fault> {
        Ok(self.try_get_unchecked(column)?)
    }

    fn text(&self, column: usize) -> Result<Option<&str>, Fault> {
        Ok(self.try_get_unchecked(column)?)
    }
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn servers_too_old_are_refused_by_name() {
        for current in ["8.0.16", "8.4.2-log", "10.11.6-MariaDB-0+deb12u1", "11.4.0-MariaDB"] {
            assert!(check_version(current).is_ok(), "{current}");
        }
        assert_eq!(
            check_version("5.7.44").unwrap_err().to_string(),
            "this is MySQL 5.7.44, and 8.0.16 or later is needed"
        );
        assert!(check_version("10.4.9-MariaDB").unwrap_err().to_string().contains("10.5.0"));
    }
}
