//! The embedded ledger: one SQLite file, with a thread for each connection.

use std::{path::Path, sync::Arc, thread};

use async_trait::async_trait;
use doorbuster_core::Clock;
use futures_util::FutureExt;

use super::{Access, SqliteConnection};
use crate::{
    Fault, FaultKind,
    sql::{Connections, Dialect, Purpose, Work},
};

const READERS: usize = 2;
/// Work past this many waiting is refused at once.
const WAITING_MAX: usize = 4096;
const SCANS_WAITING_MAX: usize = 16;

/// Dropping it waits for the work in hand, and closes the file.
pub struct SqliteFile {
    follows: Workers,
    reads: Workers,
    scans: Workers,
    /// Last, because the last connection to close empties the log into the file, and only a writer can.
    writes: Option<Workers>,
}

struct Workers {
    queue: Option<flume::Sender<Work>>,
    threads: Vec<thread::JoinHandle<()>>,
}

impl SqliteFile {
    /// With write access, the caller sees to it that no other process writes to the file.
    pub fn open(path: &Path, access: Access, clock: &Arc<dyn Clock>) -> Result<Self, Fault> {
        let start = |name, access, count, waiting_max| {
            let open = |_| SqliteConnection::open(path, access, clock.clone());
            Workers::start(name, (0..count).map(open).collect::<Result<_, _>>()?, waiting_max)
        };
        let writes =
            (access == Access::ReadWrite).then(|| start("ledger-write", access, 1, WAITING_MAX)).transpose()?;
        let reads = start("ledger-read", Access::ReadOnly, READERS, WAITING_MAX)?;
        let follows = start("ledger-follow", Access::ReadOnly, 1, WAITING_MAX)?;
        Ok(Self { follows, reads, scans: start("ledger-scan", Access::ReadOnly, 1, SCANS_WAITING_MAX)?, writes })
    }
}

#[async_trait]
impl Connections for SqliteFile {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn lend(&self, purpose: Purpose, work: Work) -> Result<(), Fault> {
        let workers = match purpose {
            Purpose::Write | Purpose::Migrate => {
                self.writes.as_ref().ok_or_else(|| Fault::rejected("the ledger is open for reading"))?
            }
            Purpose::Follow => &self.follows,
            Purpose::Read => &self.reads,
            Purpose::Scan => &self.scans,
        };
        let sent = workers.queue.as_ref().and_then(|queue| queue.try_send(work).ok());
        sent.ok_or_else(|| Fault::new(FaultKind::Unavailable, "too much work is waiting for it"))
    }
}

impl Workers {
    fn start(name: &str, connections: Vec<SqliteConnection>, waiting_max: usize) -> Result<Self, Fault> {
        let (queue, waiting) = flume::bounded::<Work>(waiting_max);
        let spawn = |mut connection: SqliteConnection| {
            let waiting = waiting.clone();
            thread::Builder::new().name(name.to_owned()).spawn(move || {
                for work in waiting {
                    work(&mut connection).now_or_never().expect("work on SQLite awaits nothing but SQLite");
                }
            })
        };
        let threads = connections.into_iter().map(spawn).collect::<Result<_, _>>().map_err(Fault::rejected)?;
        Ok(Self { queue: Some(queue), threads })
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.queue = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
