//! A node's connections to the database, on which statements are delayed and fail, and commits go unanswered.

use std::sync::Arc;

use async_trait::async_trait;
use doorbuster_ledger::{
    Fault as LedgerFault, FaultKind,
    sql::{Connections, Dialect, EachRow, Purpose, Sql, Value, Work},
};

use super::{
    database::{Database, TransactionId},
    process::Process,
};
use crate::simulation::faults::Fault;

#[derive(Clone)]
pub struct Wire {
    database: Arc<Database>,
    process: Arc<Process>,
}

struct Connection {
    database: Arc<Database>,
    process: Arc<Process>,
    transaction: Option<TransactionId>,
    is_broken: bool,
}

impl Wire {
    pub fn new(database: Arc<Database>, process: Arc<Process>) -> Self {
        Self { database, process }
    }
}

#[async_trait]
impl Connections for Wire {
    /// This decides only which jobs run. Statements are spelled for the connection, which is always SQLite's.
    fn dialect(&self) -> Dialect {
        if self.is_shared() { Dialect::Postgres } else { Dialect::Sqlite }
    }

    fn is_shared(&self) -> bool {
        self.process.world.plan.is_shared
    }

    async fn lend(&self, _: Purpose, work: Work) -> Result<(), LedgerFault> {
        let Self { database, process } = self.clone();
        let mut connection = Connection { database, process, transaction: None, is_broken: false };
        tokio::spawn(async move {
            // All work takes time, so that a loop with no pause cannot stop the clock.
            connection.process.world.wait(1..3).await;
            work(&mut connection).await;
            connection.close();
        });
        Ok(())
    }
}

#[async_trait]
impl Sql for Connection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn command(&mut self, text: &str) -> Result<(), LedgerFault> {
        match (text, self.transaction) {
            ("BEGIN IMMEDIATE", _) => {
                self.send(text).await?;
                self.transaction = Some(self.database.begin().await?);
                self.receive().await
            }
            ("COMMIT", Some(id)) => self.commit(id).await,
            ("ROLLBACK", _) => {
                self.transaction.take().map(|id| self.database.roll_back(id));
                Ok(())
            }
            // Only the audit reads in a transaction, and by then nothing writes.
            ("BEGIN" | "COMMIT", None) => Ok(()),
            // A database in memory has no file to set up.
            _ if text.starts_with("PRAGMA") => Ok(()),
            _ => self.execute(text, &[]).await.map(drop),
        }
    }

    async fn execute(&mut self, text: &str, values: &[Value<'_>]) -> Result<u64, LedgerFault> {
        let Some(id) = self.transaction else {
            self.command("BEGIN IMMEDIATE").await?;
            let matched = self.execute(text, values).await?;
            return self.command("COMMIT").await.map(|()| matched);
        };
        self.send(text).await?;
        let matched = self.database.write(id, text, values)?;
        self.receive().await.map(|()| matched)
    }

    async fn query(&mut self, text: &str, values: &[Value<'_>], each: &mut EachRow<'_>) -> Result<(), LedgerFault> {
        self.send(text).await?;
        self.database.read(self.transaction, text, values, each)?;
        self.receive().await
    }
}

impl Connection {
    /// `Ok` once the statement has reached the database.
    async fn send(&mut self, text: &str) -> Result<(), LedgerFault> {
        let process = self.process.clone();
        let world = &process.world;
        self.travel().await?;
        world.note(format_args!("{}: {text:.60}", process.name));
        if self.database.outage.is_on(world) || process.cut_off.is_on(world) {
            // Some servers refuse, and some hang.
            world.wait_until(world.fault_end_ms(0..world.dice.pick(&[1, 1, 1, 4000]))).await;
            Err(self.close())
        } else if world.strikes(Fault::StatementFails) {
            Err(self.close())
        } else if world.plan.is_shared && world.strikes(Fault::StatementConflicts) {
            Err(LedgerFault::new(FaultKind::Conflict, "a deadlock was found"))
        } else if world.strikes(Fault::StatementRejected) {
            Err(LedgerFault::new(FaultKind::Rejected, "the statement was rejected"))
        } else {
            Ok(())
        }
    }

    /// An embedded ledger's answer has no way to travel.
    async fn receive(&mut self) -> Result<(), LedgerFault> {
        if self.process.world.plan.is_shared { self.travel().await } else { Ok(()) }
    }

    async fn travel(&mut self) -> Result<(), LedgerFault> {
        let world = &self.process.world;
        if self.is_broken {
            return Err(self.close());
        }
        if world.strikes(Fault::StatementDelayed) {
            world.wait_until(world.fault_end_ms(5..world.dice.pick(&[50, 300, 3000]))).await;
        } else if world.dice.one_in(8) {
            world.wait(1..3).await;
        }
        if self.process.survives().await { Ok(()) } else { Err(self.close()) }
    }

    async fn commit(&mut self, id: TransactionId) -> Result<(), LedgerFault> {
        self.send("COMMIT").await?;
        let Self { database, process, .. } = self;
        let world = &process.world;
        if world.strikes(Fault::CommitLost) {
            return Err(self.close());
        }
        let crashes = world.strikes(Fault::CrashAtCommit);
        if crashes {
            process.kill();
        }
        if world.plan.is_shared && (crashes || world.strikes(Fault::CommitLandsLate)) {
            tokio::spawn(land_late(database.clone(), process.clone(), id));
            self.transaction = None;
            return Err(self.close());
        }
        database.commit(id)?;
        if crashes || world.strikes(Fault::CommitReplyLost) {
            return Err(self.close());
        }
        self.transaction = None;
        self.receive().await
    }

    /// Gives what the node hears from then on.
    fn close(&mut self) -> LedgerFault {
        self.is_broken = true;
        if self.transaction.take().is_some_and(|id| self.database.roll_back(id)) && self.process.is_dead() {
            self.process.world.reach("open transaction rolled back by a crash");
        }
        LedgerFault::new(FaultKind::Unavailable, "its connection was closed")
    }
}

async fn land_late(database: Arc<Database>, process: Arc<Process>, id: TransactionId) {
    let world = &process.world;
    world.wait_until(world.fault_end_ms(1..world.dice.pick(&[20, 200, 1500]))).await;
    if database.commit(id).is_ok() && process.is_dead() {
        world.reach("commit landed after a crash");
    }
}
