//! A database in memory with one writer at a time, whose readers see only what is committed and never wait.
//!
//! A transaction runs on a draft, and its writes are repeated on a second copy when it commits. Readers use that
//! copy, so a poll can overtake a commit as it can on a server.

use std::{path::Path, sync::Arc, time::Duration};

use doorbuster_core::{Clock, Moment};
use doorbuster_ledger::{
    Access, Fault, FaultKind, SqliteConnection,
    sql::{EachRow, Sql, Value},
};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};

use super::{
    clock::{SkewedClock, Spell},
    rows::{Commit, Rows},
};
use crate::simulation::world::World;

/// As the drivers set them on a server.
const LOCK_WAIT_MAX: Duration = Duration::from_secs(2);
const IDLE_MAX_MS: u64 = 2000;
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
pub struct TransactionId(u64);

pub struct Database {
    pub(super) clock: Arc<SkewedClock>,
    pub(super) outage: Spell,
    pub(super) full_disk: Spell,
    world: Arc<World>,
    lock: Arc<Semaphore>,
    state: Mutex<State>,
}

struct State {
    draft: SqliteConnection,
    committed: SqliteConnection,
    open: Option<Transaction>,
    transactions: u64,
    /// Empty until the tables exist.
    commits: Vec<Commit>,
}

struct Transaction {
    id: TransactionId,
    writes: Vec<(String, Vec<Cell>)>,
    used_at_ms: u64,
    _lock: OwnedSemaphorePermit,
}

/// A value that outlives its statement.
enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
}

impl Database {
    pub(super) fn start(world: Arc<World>, clock: Arc<SkewedClock>) -> Arc<Self> {
        let open = || SqliteConnection::open(Path::new(":memory:"), Access::ReadWrite, clock.clone()).unwrap();
        let state = State { draft: open(), committed: open(), open: None, transactions: 0, commits: Vec::new() };
        let (lock, state, (outage, full_disk)) = (Arc::new(Semaphore::new(1)), Mutex::new(state), Default::default());
        let database = Arc::new(Self { clock, outage, full_disk, world, lock, state });
        if database.world.plan.is_shared {
            tokio::spawn(database.clone().end_idle_transactions());
        }
        database
    }

    pub fn time(&self) -> Moment {
        self.clock.now()
    }

    /// Every state of the books so far, the oldest first.
    pub fn with_commits<T>(&self, look: impl FnOnce(&[Commit]) -> T) -> T {
        look(&self.state.lock().commits)
    }

    pub fn take_commits(&self) -> Vec<Commit> {
        std::mem::take(&mut self.state.lock().commits)
    }

    pub(super) fn record_commits(&self) {
        self.state.lock().record(&self.world);
    }

    pub(super) fn go_down(&self, end_ms: u64) {
        self.outage.last_until(end_ms);
        self.state.lock().roll_back();
    }

    pub(super) async fn begin(&self) -> Result<TransactionId, Fault> {
        let wait_max = if self.world.plan.is_shared { LOCK_WAIT_MAX } else { Duration::from_secs(3600) };
        let lock = timeout(wait_max, self.lock.clone().acquire_owned()).await;
        let lock = lock.map_err(|_| Fault::new(FaultKind::Locked, "the wait for a lock timed out"))?.unwrap();
        let mut state = self.state.lock();
        at_once(state.draft.command("BEGIN"))?;
        state.transactions += 1;
        let id = TransactionId(state.transactions);
        state.open = Some(Transaction { id, writes: Vec::new(), used_at_ms: self.world.now_ms(), _lock: lock });
        Ok(id)
    }

    pub(super) fn read(
        &self,
        transaction: Option<TransactionId>,
        text: &str,
        values: &[Value<'_>],
        each: &mut EachRow<'_>,
    ) -> Result<(), Fault> {
        let mut state = self.state.lock();
        let Some(id) = transaction else { return at_once(state.committed.query(text, values, each)) };
        state.resume(id, &self.world)?;
        at_once(state.draft.query(text, values, each))
    }

    pub(super) fn write(&self, id: TransactionId, text: &str, values: &[Value<'_>]) -> Result<u64, Fault> {
        let mut state = self.state.lock();
        state.resume(id, &self.world)?;
        if self.full_disk.is_on(&self.world) {
            return Err(Fault::new(FaultKind::Full, "the disk is full"));
        }
        let matched = at_once(state.draft.execute(text, values))?;
        // A change of schema has no values, and matches no rows.
        if matched > 0 || values.is_empty() {
            state.resume(id, &self.world)?.writes.push((text.to_owned(), values.iter().map(Cell::of).collect()));
        }
        Ok(matched)
    }

    pub(super) fn commit(&self, id: TransactionId) -> Result<(), Fault> {
        let mut state = self.state.lock();
        let writes = std::mem::take(&mut state.resume(id, &self.world)?.writes);
        at_once(state.draft.command("COMMIT"))?;
        state.open = None;
        for (text, cells) in &writes {
            let values: Vec<_> = cells.iter().map(Cell::value).collect();
            at_once(state.committed.execute(text, &values)).expect("the two copies are alike");
        }
        if !state.commits.is_empty() && writes.iter().any(|(text, _)| !text.contains(" nodes ")) {
            state.record(&self.world);
        }
        Ok(())
    }

    /// False if it had already ended.
    pub(super) fn roll_back(&self, id: TransactionId) -> bool {
        let mut state = self.state.lock();
        state.resume(id, &self.world).is_ok() && state.roll_back()
    }

    async fn end_idle_transactions(self: Arc<Self>) {
        loop {
            sleep(IDLE_CHECK_INTERVAL).await;
            let mut state = self.state.lock();
            if state.open.as_ref().is_some_and(|open| self.world.now_ms() >= open.used_at_ms + IDLE_MAX_MS) {
                state.roll_back();
                self.world.reach("idle transaction ended by the server");
            }
        }
    }
}

impl State {
    fn resume(&mut self, id: TransactionId, world: &World) -> Result<&mut Transaction, Fault> {
        let open = self.open.as_mut().filter(|open| open.id == id);
        let open = open.ok_or_else(|| Fault::new(FaultKind::Unavailable, "the server closed the connection"))?;
        open.used_at_ms = world.now_ms();
        Ok(open)
    }

    fn roll_back(&mut self) -> bool {
        self.open.take().map(|_| at_once(self.draft.command("ROLLBACK")).unwrap()).is_some()
    }

    fn record(&mut self, world: &World) {
        let rows = Rows::read(&mut self.committed, self.commits.last().map(|last| &last.rows));
        world.note(format_args!("commit {}: {:?}", self.commits.len(), rows.items));
        self.commits.push(Commit { at_ms: world.now_ms(), rows });
    }
}

impl Cell {
    fn of(value: &Value<'_>) -> Self {
        match value {
            Value::Int(int) => Self::Int(*int),
            Value::Text(text) => Self::Text(text.map(str::to_owned)),
            Value::List(_) => unreachable!("lists are spelled out for SQLite"),
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Int(int) => Value::Int(*int),
            Self::Text(text) => Value::Text(text.as_deref()),
        }
    }
}

pub(super) fn at_once<T>(call: impl Future<Output = T>) -> T {
    call.now_or_never().expect("SQLite never waits")
}
