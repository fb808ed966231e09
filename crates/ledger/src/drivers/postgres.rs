//! PostgreSQL.

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, ConnectOptions, PgConnection, Postgres, Row as _,
    postgres::{PgArguments, PgConnectOptions, PgRow},
    query::Query,
};

use crate::{
    Fault, FaultKind,
    sql::{Dialect, EachRow, Link, Row, Sql, Value, values},
};

pub(super) const PARAMETERS: &[&str] = &[
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];
const VERSION_MIN: i64 = 13;

/// JIT compiling fires on small statements whose cost is overestimated. A commit must wait for the disk whatever
/// the server's default is.
const SETTINGS: &str = "SET jit = off; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// The time-outs keep a frozen node from holding a sale. A plan is kept once made, perhaps while its table was
/// empty, so it must not be a scan.
const QUICK_SETTINGS: &str = "SET lock_timeout = '2s'; SET idle_in_transaction_session_timeout = '2s'; \
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET plan_cache_mode = force_generic_plan";

pub(super) async fn connect(options: &PgConnectOptions, may_be_slow: bool) -> Result<PgConnection, Fault> {
    let name = options.get_application_name().unwrap_or("doorbuster");
    let mut connection = options.clone().application_name(name).statement_cache_capacity(256).connect().await?;
    let link: &mut Link = &mut connection;
    let statement = "SELECT CAST(current_setting('server_version_num') AS BIGINT) / 10000, \
                     current_setting('server_encoding'), current_setting('transaction_read_only')";
    let (version, encoding, read_only): (i64, String, String) =
        link.one(statement, values![], |row| Ok((row.next()?, row.next()?, row.next()?))).await?;
    if version < VERSION_MIN {
        return Err(Fault::rejected(format!("this is PostgreSQL {version}, and {VERSION_MIN} or later is needed")));
    }
    if encoding != "UTF8" {
        return Err(Fault::rejected(format!("the database's encoding is {encoding}, and UTF8 is needed")));
    }
    if read_only == "on" {
        return Err(Fault::rejected("this server is read-only, and the primary is needed"));
    }
    link.command(SETTINGS).await?;
    if !may_be_slow {
        link.command(QUICK_SETTINGS).await?;
    }
    Ok(connection)
}

pub(super) fn kind_of(sql_state: &str) -> FaultKind {
    match sql_state {
        // Serialization, deadlock, and a row that another transaction inserted first.
        "40001" | "40P01" | "23505" => FaultKind::Conflict,
        "55P03" => FaultKind::Locked,
        "53100" => FaultKind::Full,
        // Bad data, a broken constraint, a bad statement, and a limit of the server's.
        _ if ["22", "23", "42", "54"].iter().any(|class| sql_state.starts_with(class)) => FaultKind::Rejected,
        _ => FaultKind::Unavailable,
    }
}

#[async_trait]
impl Sql for PgConnection {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn command(&mut self, text: &str) -> Result<(), Fault> {
        sqlx::raw_sql(AssertSqlSafe(text)).execute(self).await?;
        Ok(())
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

fn bind<'a>(text: &str, values: &[Value<'_>]) -> Query<'a, Postgres, PgArguments> {
    values.iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Int(int) => query.bind(int),
        Value::Text(text) => query.bind(text),
        Value::List(members) if matches!(members[0], Value::Int(_)) => {
            query.bind(members.iter().map(Value::as_int).collect::<Vec<_>>())
        }
        Value::List(members) => query.bind(members.iter().map(Value::as_text).collect::<Vec<_>>()),
    })
}

impl Row for PgRow {
    fn int(&self, column: usize) -> Result<Option<i64>, Fault> {
        Ok(self.try_get(column)?)
    }

    fn text(&self, column: usize) -> Result<Option<&str>, Fault> {
        Ok(self.try_get(column)?)
    }
}
