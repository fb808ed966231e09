//! PostgreSQL or MariaDB with a standby that can take over.

use std::sync::Arc;

use super::{Database, Proxy, SqlKind, SqlServer, program, programs::conda_program};
use crate::harness::eventually;

/// By default MariaDB shows a commit before a replica has it, and stops waiting for one after 10 s.
const MARIADB_SEMI_SYNCHRONOUS: [&str; 4] = [
    "rpl-semi-sync-master-enabled=ON",
    "rpl-semi-sync-master-wait-point=AFTER_SYNC",
    "rpl-semi-sync-master-timeout=4294967295",
    "rpl-semi-sync-master-wait-no-slave=ON",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replication {
    /// A commit is confirmed only once the standby has it.
    Synchronous,
    Asynchronous,
}

/// The fields name the roles at the start.
pub struct Replicated {
    pub primary: Arc<SqlServer>,
    pub standby: Arc<SqlServer>,
    /// The standby follows through this.
    pub stream: Proxy,
    database: Database,
}

impl Replicated {
    pub async fn start(kind: SqlKind, replication: Replication) -> Self {
        let (primary, standby, stream) = match kind {
            SqlKind::Postgres => postgres(replication).await,
            SqlKind::MySql => mariadb(replication).await,
        };
        Self { database: primary.database().await, primary, standby, stream }
    }

    /// Of one empty database, on both servers.
    pub fn url(&self) -> String {
        format!("{},{}", self.database.url(), self.standby.url_of(&self.database.name))
    }

    /// The standby applies all that it has received, and then takes writes.
    pub async fn promote(&self) {
        if self.standby.kind == SqlKind::Postgres {
            return assert_eq!(self.standby.sql("SELECT pg_promote()").await, "t");
        }
        let status = self.standby.sql("STOP SLAVE IO_THREAD; SHOW SLAVE STATUS").await;
        // Gtid_IO_Pos is the column after Using_Gtid.
        let received = status.split('\t').skip_while(|column| *column != "Slave_Pos").nth(1).unwrap();
        assert_eq!(self.standby.sql(&format!("SELECT MASTER_GTID_WAIT('{received}', 50)")).await, "0");
        self.standby.sql("STOP SLAVE; RESET SLAVE ALL; SET GLOBAL read_only = OFF").await;
    }
}

async fn postgres(replication: Replication) -> (Arc<SqlServer>, Arc<SqlServer>, Proxy) {
    let (primary, standby) =
        (SqlServer::start(SqlKind::Postgres).await, SqlServer::without_data(SqlKind::Postgres, &[]));
    let stream = Proxy::to(primary.port()).await;
    let mut copy = standby.folder().command(program("pg_basebackup", "postgresql"));
    copy.args("-h 127.0.0.1 -U postgres -D data --write-recovery-conf --no-sync --checkpoint=fast -p".split(' '));
    copy.arg(stream.port().to_string());
    standby.prepare(copy).await;
    standby.run().await;

    let mut expected = "streaming\tasync";
    if replication == Replication::Synchronous {
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = 'ANY 1 (*)'").await;
        primary.sql("SELECT pg_reload_conf()").await;
        expected = "streaming\tquorum";
    }
    let state = "SELECT state, sync_state FROM pg_stat_replication";
    eventually("the standby follows", async || primary.sql(state).await == expected).await;
    (primary, standby, stream)
}

async fn mariadb(replication: Replication) -> (Arc<SqlServer>, Arc<SqlServer>, Proxy) {
    assert!(conda_program("mysqld").is_none(), "this replication is MariaDB's: run it with no conda environment");
    let mut settings = vec!["server-id=1", "log-bin=binlog", "binlog-format=ROW"];
    if replication == Replication::Synchronous {
        settings.extend(MARIADB_SEMI_SYNCHRONOUS);
    }
    let replica_settings = ["server-id=2", "read-only=ON", "rpl-semi-sync-slave-enabled=ON"];
    let (primary, replica) = tokio::join!(
        SqlServer::start_with(SqlKind::MySql, &settings),
        SqlServer::start_with(SqlKind::MySql, &replica_settings)
    );
    let stream = Proxy::to(primary.port()).await;
    let source = format!("MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'root'", stream.port());
    replica.sql(&format!("CHANGE MASTER TO {source}, MASTER_USE_GTID = slave_pos; START SLAVE")).await;
    eventually("the replica follows", async || primary.sql("SHOW PROCESSLIST").await.contains("Binlog Dump")).await;
    (primary, replica, stream)
}
