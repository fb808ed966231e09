//! PostgreSQL and MySQL servers, and the databases on them.

use std::{
    ops::Deref,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use doorbuster_ledger::sql::Sql;
use sqlx::{Connection, MySqlConnection, PgConnection};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::{Daemon, Port, ServerFolder, output_of, program, programs::conda_program};

/// Further cases wait for their turn, however many cores run the tests.
const DATABASES_AT_ONCE: usize = 8;
/// Five nodes of 15 connections on each database.
const CONNECTIONS_MAX: usize = DATABASES_AT_ONCE * 5 * 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlKind {
    Postgres,
    /// MariaDB, or the MySQL of the chosen conda environment.
    MySql,
}

/// Its administrator, `postgres` or `root`, needs no password. Commits survive SIGKILL but are not flushed.
pub struct SqlServer {
    pub kind: SqlKind,
    daemon: Daemon,
    databases: AtomicUsize,
    turns: Arc<Semaphore>,
}

/// It keeps its server alive.
pub struct Database {
    pub name: String,
    pub server: Arc<SqlServer>,
    _turn: OwnedSemaphorePermit,
}

impl SqlServer {
    pub async fn shared(kind: SqlKind) -> &'static Arc<Self> {
        static SHARED: [OnceCell<Arc<SqlServer>>; 2] = [const { OnceCell::const_new() }; 2];
        SHARED[kind as usize].get_or_init(|| Self::start(kind)).await
    }

    pub async fn start(kind: SqlKind) -> Arc<Self> {
        Self::start_with(kind, &[]).await
    }

    /// Each setting is `name=value`, as the server's command line takes it after `--`.
    pub async fn start_with(kind: SqlKind, settings: &[&str]) -> Arc<Self> {
        let server = Self::without_data(kind, settings);
        server.prepare(server.initializer()).await;
        server.run().await;
        server
    }

    /// Not started: a standby fills `data` in its folder from its primary first.
    pub fn without_data(kind: SqlKind, settings: &[&str]) -> Arc<Self> {
        let (folder, port) = (ServerFolder::new(), Port::reserve());
        let number = port.number();
        let (server, mut arguments) = match kind {
            SqlKind::Postgres => (program("postgres", "postgresql"), postgres_arguments(&folder)),
            SqlKind::MySql => {
                let mut arguments = mysql_arguments(&folder);
                arguments.extend(["--bind-address=127.0.0.1".into(), format!("--socket={}", folder.join("socket"))]);
                match conda_program("mysqld") {
                    Some(mysqld) => {
                        (mysqld, [arguments, vec!["--mysqlx=OFF".into(), "--sync-binlog=0".into()]].concat())
                    }
                    None => (program("mariadbd", "mariadb-server"), arguments),
                }
            }
        };
        arguments.extend([format!("--port={port}"), format!("--max-connections={CONNECTIONS_MAX}")]);
        arguments.extend(settings.iter().map(|setting| format!("--{setting}")));
        let daemon = Daemon::new(folder, port, move |folder| {
            let mut command = folder.command(&server);
            command.args(&arguments);
            command
        });
        let daemon = daemon.probed_by(move |folder| client(kind, folder, number, None, "SELECT 1"));
        Arc::new(Self {
            kind,
            daemon,
            databases: AtomicUsize::new(0),
            turns: Arc::new(Semaphore::new(DATABASES_AT_ONCE)),
        })
    }

    /// An empty one. A case takes at most one from each shared server, or cases could wait for each other.
    pub async fn database(self: &Arc<Self>) -> Database {
        let turn = self.turns.clone().acquire_owned().await.unwrap();
        let name = format!("case_{}", self.databases.fetch_add(1, Relaxed));
        self.sql(&format!("CREATE DATABASE {name}")).await;
        Database { name, server: self.clone(), _turn: turn }
    }

    pub fn url_of(&self, database: &str) -> String {
        match self.kind {
            SqlKind::Postgres => format!("postgres://postgres@127.0.0.1:{}/{database}", self.port()),
            SqlKind::MySql => format!("mysql://root@127.0.0.1:{}/{database}", self.port()),
        }
    }

    /// Runs statements outside any case's database. Rows are lines, with tabs between the columns.
    pub async fn sql(&self, statements: &str) -> String {
        self.sql_in(None, statements).await
    }

    pub async fn sql_in(&self, database: Option<&str>, statements: &str) -> String {
        let rows = output_of(client(self.kind, self.folder(), self.port(), database, statements)).await;
        rows.unwrap_or_else(|complaint| panic!("{statements}: {complaint}")).trim_end().to_owned()
    }

    fn initializer(&self) -> Command {
        let folder = self.folder();
        let (initializer, common, own) = match (self.kind, conda_program("mysqld")) {
            (SqlKind::Postgres, _) => {
                (program("initdb", "postgresql"), Vec::new(), "--no-sync -A trust -E UTF8 -U postgres -D data")
            }
            (SqlKind::MySql, Some(mysqld)) => (mysqld, mysql_arguments(folder), "--initialize-insecure"),
            (SqlKind::MySql, None) => (
                program("mariadb-install-db", "mariadb-server"),
                mysql_arguments(folder),
                "--auth-root-authentication-method=normal --skip-test-db",
            ),
        };
        let mut command = folder.command(initializer);
        command.args(common).args(own.split(' '));
        command
    }
}

impl Deref for SqlServer {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl Database {
    /// An empty one on the shared server.
    pub async fn fresh(kind: SqlKind) -> Self {
        SqlServer::shared(kind).await.database().await
    }

    pub fn url(&self) -> String {
        self.server.url_of(&self.name)
    }

    /// Rows are lines, with tabs between the columns.
    pub async fn sql(&self, statements: &str) -> String {
        self.server.sql_in(Some(&self.name), statements).await
    }

    /// Their names, one on each line.
    pub async fn tables(&self) -> String {
        let schema = if self.server.kind == SqlKind::Postgres { "public" } else { &self.name };
        self.sql(&format!("SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema}'")).await
    }

    /// A connection that stays open, to hold a lock with.
    pub async fn connect(&self) -> Box<dyn Sql> {
        match self.server.kind {
            SqlKind::Postgres => Box::new(PgConnection::connect(&self.url()).await.unwrap()),
            SqlKind::MySql => Box::new(MySqlConnection::connect(&self.url()).await.unwrap()),
        }
    }
}

fn postgres_arguments(folder: &ServerFolder) -> Vec<String> {
    let socket_folder = folder.path().to_str().unwrap();
    // With `mmap`, nothing is left in /dev/shm after SIGKILL.
    ["-D", "data", "-h", "127.0.0.1", "-k", socket_folder, "--fsync=off", "--dynamic-shared-memory-type=mmap"]
        .map(str::to_owned)
        .into()
}

fn mysql_arguments(folder: &ServerFolder) -> Vec<String> {
    let data = format!("--datadir={}", folder.join("data"));
    ["--no-defaults", &data, "--innodb-flush-log-at-trx-commit=2", "--innodb-use-native-aio=0"]
        .map(str::to_owned)
        .into()
}

/// It goes through the server's socket file, which rules on passwords and TLS leave open.
fn client(kind: SqlKind, folder: &ServerFolder, port: u16, database: Option<&str>, statements: &str) -> Command {
    match kind {
        SqlKind::Postgres => {
            let mut psql = folder.command(program("psql", "postgresql"));
            psql.args(["-XAtq", "-F", "\t", "-U", "postgres", "-p", &port.to_string(), "-h"]).arg(folder.path());
            psql.args(["-d", database.unwrap_or("postgres"), "-c", statements]);
            psql
        }
        SqlKind::MySql => {
            let mut mariadb = folder.command(program("mariadb", "mariadb-client"));
            mariadb.args(["--no-defaults", "--default-character-set=utf8mb4", "--skip-ssl", "-BN", "-uroot"]);
            mariadb.args(["-S", &folder.join("socket"), "-e", statements]).args(database);
            mariadb
        }
    }
}
