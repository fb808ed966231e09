//! One connection to a database server, with a deadline on every statement.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{ConnectOptions, mysql::MySqlConnectOptions, postgres::PgConnectOptions};
use url::Url;

use super::{mysql, postgres};
use crate::{
    Fault, FaultKind,
    sql::{Dialect, EachRow, Link, Purpose, Sql, Value},
};

/// Above the server's own limit on a wait for a lock, so that only a server that hangs reaches it.
const STATEMENT_TIME_MAX: Duration = Duration::from_secs(4);
const SLOW_STATEMENT_TIME_MAX: Duration = Duration::from_secs(3600);

pub(super) enum Address {
    Postgres(Box<PgConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
}

pub(super) struct ServerConnection {
    /// `None` once a failure has left its state in doubt. Dropping it makes the server roll back.
    driver: Option<Box<Link>>,
    dialect: Dialect,
    time_max: Duration,
}

impl Address {
    pub fn parse(url: &Url) -> Result<Self, Fault> {
        match url.scheme() {
            "postgres" | "postgresql" => Ok(Self::Postgres(options(url, postgres::PARAMETERS)?)),
            "mysql" | "mariadb" => Ok(Self::MySql(options(url, mysql::PARAMETERS)?)),
            _ => Err(Fault::rejected("the URL must start with postgres:// or mysql://")),
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(_) => Dialect::Postgres,
            Self::MySql(_) => Dialect::MySql,
        }
    }
}

/// The driver ignores a parameter that it does not know, and a misspelt one could leave TLS off.
fn options<Options: ConnectOptions>(url: &Url, known: &[&str]) -> Result<Box<Options>, Fault> {
    if let Some((name, _)) = url.query_pairs().find(|(name, _)| !known.contains(&name.as_ref())) {
        return Err(Fault::rejected(format!("`{name}` is not among the URL's parameters: {}", known.join(", "))));
    }
    Ok(Box::new(Options::from_url(url).map_err(Fault::rejected)?.disable_statement_logging()))
}

impl ServerConnection {
    pub async fn open(address: &Address, purpose: Purpose) -> Result<Self, Fault> {
        let may_be_slow = matches!(purpose, Purpose::Scan | Purpose::Migrate);
        let driver: Box<Link> = match address {
            Address::Postgres(options) => Box::new(postgres::connect(options, may_be_slow).await?),
            Address::MySql(options) => Box::new(mysql::connect(options).await?),
        };
        let time_max = if may_be_slow { SLOW_STATEMENT_TIME_MAX } else { STATEMENT_TIME_MAX };
        Ok(Self { driver: Some(driver), dialect: address.dialect(), time_max })
    }

    pub fn is_broken(&self) -> bool {
        self.driver.is_none()
    }
}

/// Calls the driver, and gives it up unless the server answered in time and is fit for more.
macro_rules! guarded {
    ($connection:ident.$($call:tt)*) => {{
        let closed = || Fault::new(FaultKind::Unavailable, "its connection was closed");
        let mut driver = $connection.driver.take().ok_or_else(closed)?;
        let late = |_| Fault::new(FaultKind::Unavailable, format!("no answer within {:?}", $connection.time_max));
        let result = tokio::time::timeout($connection.time_max, driver.$($call)*).await.map_err(late)?;
        if !result.as_ref().is_err_and(|fault| fault.kind() == FaultKind::Unavailable) {
            $connection.driver = Some(driver);
        }
        result
    }};
}

#[async_trait]
impl Sql for ServerConnection {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    async fn command(&mut self, text: &str) -> Result<(), Fault> {
        guarded!(self.command(text))
    }

    async fn execute(&mut self, text: &str, values: &[Value<'_>]) -> Result<u64, Fault> {
        guarded!(self.execute(text, values))
    }

    async fn query(&mut self, text: &str, values: &[Value<'_>], each: &mut EachRow<'_>) -> Result<(), Fault> {
        guarded!(self.query(text, values, each))
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        let Some(refusal) = error.as_database_error() else {
            let is_ours = matches!(error, sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_));
            return Self::new(if is_ours { FaultKind::Rejected } else { FaultKind::Unavailable }, error.to_string());
        };
        let kind = match refusal.try_downcast_ref() {
            Some(error) => mysql::kind_of(error),
            None => postgres::kind_of(&refusal.code().unwrap_or_default()),
        };
        Self::new(kind, refusal.message().to_owned())
    }
}
