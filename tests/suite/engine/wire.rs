//! One node's way to a database that several share.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use doorbuster_ledger::{
    Fault, FaultKind, SqliteConnection,
    sql::{Connections, Dialect, EachRow, Purpose, Sql, Value, Work},
};
use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;

/// What becomes of one statement.
pub enum Fate {
    Run,
    RunInstead(String),
    /// It never reaches the database.
    Fail(FaultKind),
    /// It runs, and its caller hears nothing.
    LoseReply,
}

type Rule = Box<dyn FnMut(&str, &[Value<'_>]) -> Fate + Send>;

/// Clones share their rule and their record of statements.
#[derive(Clone)]
pub struct Wire {
    pub is_shared: bool,
    /// Of each statement.
    pub latency: Duration,
    /// Throttles the database: a statement takes this much longer for each of its values.
    pub latency_per_value: Duration,
    /// Held for a whole piece of work. It stands for the locks of a database server.
    pub turn: Arc<AsyncMutex<()>>,
    connection: Arc<AsyncMutex<SqliteConnection>>,
    rule: Arc<Mutex<Rule>>,
    sent: Arc<Mutex<Vec<String>>>,
}

impl Wire {
    pub fn to(connection: Arc<AsyncMutex<SqliteConnection>>, turn: Arc<AsyncMutex<()>>) -> Self {
        let rule: Rule = Box::new(|_, _| Fate::Run);
        let (rule, sent) = (Arc::new(Mutex::new(rule)), Arc::default());
        Self {
            is_shared: true,
            latency: Duration::ZERO,
            latency_per_value: Duration::ZERO,
            turn,
            connection,
            rule,
            sent,
        }
    }

    pub fn set_rule(&self, rule: impl FnMut(&str, &[Value<'_>]) -> Fate + Send + 'static) {
        *self.rule.lock() = Box::new(rule);
    }

    /// The next statement that contains `part` meets this fate, and all others run.
    pub fn once(&self, part: &'static str, fate: Fate) {
        let mut fate = Some(fate);
        self.set_rule(move |text, _| fate.take_if(|_| text.contains(part)).unwrap_or(Fate::Run));
    }

    /// The statements sent since the last call.
    pub fn take_sent(&self) -> Vec<String> {
        std::mem::take(&mut self.sent.lock())
    }

    /// Gives the text to run, and what its caller then hears.
    async fn carry(&self, text: &str, values: &[Value<'_>]) -> Result<(String, Result<(), Fault>), Fault> {
        self.sent.lock().push(text.to_owned());
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency + self.latency_per_value * values.len() as u32).await;
        }
        match self.rule.lock()(text, values) {
            Fate::Run => Ok((text.to_owned(), Ok(()))),
            Fate::RunInstead(other) => Ok((other, Ok(()))),
            Fate::Fail(kind) => Err(Fault::new(kind, "the wire failed it")),
            Fate::LoseReply => Ok((text.to_owned(), Err(Fault::new(FaultKind::Unavailable, "the reply was lost")))),
        }
    }
}

#[async_trait]
impl Connections for Wire {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn is_shared(&self) -> bool {
        self.is_shared
    }

    async fn lend(&self, _: Purpose, work: Work) -> Result<(), Fault> {
        let mut link = self.clone();
        // A task, because the work must reach its end even if its caller goes away.
        tokio::spawn(async move {
            let _turn = link.turn.clone().lock_owned().await;
            work(&mut link).await;
        });
        Ok(())
    }
}

#[async_trait]
impl Sql for Wire {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn command(&mut self, text: &str) -> Result<(), Fault> {
        let (text, heard) = self.carry(text, &[]).await?;
        self.connection.lock().await.command(&text).await.and(heard)
    }

    async fn execute(&mut self, text: &str, values: &[Value<'_>]) -> Result<u64, Fault> {
        let (text, heard) = self.carry(text, values).await?;
        heard.and(self.connection.lock().await.execute(&text, values).await)
    }

    async fn query(&mut self, text: &str, values: &[Value<'_>], each: &mut EachRow<'_>) -> Result<(), Fault> {
        let (text, heard) = self.carry(text, values).await?;
        self.connection.lock().await.query(&text, values, each).await.and(heard)
    }
}
