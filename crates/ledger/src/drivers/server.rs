//! A ledger on a database server: a pool of connections for each purpose, to whichever address is the primary.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use url::Url;

use super::server_connection::{Address, ServerConnection};
use crate::{
    Fault, FaultKind,
    sql::{Connections, Dialect, Purpose, Work},
};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
const WAIT_TIME_MAX: Duration = Duration::from_secs(5);
/// Proxies and firewalls drop quiet connections without a word.
const IDLE_TIME_MAX: Duration = Duration::from_secs(50);

/// A node holds at most 15 connections.
const POOLS: [(Purpose, usize); 5] =
    [(Purpose::Write, 5), (Purpose::Follow, 2), (Purpose::Read, 6), (Purpose::Scan, 1), (Purpose::Migrate, 1)];

#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    dialect: Dialect,
    addresses: Vec<Address>,
    /// The address that answered last.
    primary: AtomicUsize,
    slots: [Arc<Semaphore>; POOLS.len()],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: [Vec<(ServerConnection, Instant)>; POOLS.len()],
    /// The circuit breaker: while it is set, work is refused at once, and one task tries to reconnect.
    outage: Option<Fault>,
}

impl Server {
    /// Several URLs name one database: its primary, and standbys that may take over. Nothing is connected yet.
    pub fn new(urls: &[Url]) -> Result<Self, Fault> {
        let addresses: Vec<_> = urls.iter().map(Address::parse).collect::<Result<_, _>>()?;
        let dialect = addresses.first().ok_or_else(|| Fault::rejected("no URL is given"))?.dialect();
        if addresses.iter().any(|address| address.dialect() != dialect) {
            return Err(Fault::rejected("the URLs are for different kinds of database"));
        }
        let slots = POOLS.map(|(_, size)| Arc::new(Semaphore::new(size)));
        Ok(Self(Arc::new(Shared { dialect, addresses, primary: AtomicUsize::new(0), slots, state: Mutex::default() })))
    }

    fn begin_outage(&self, fault: &Fault) {
        if self.0.state().outage.replace(fault.clone()).is_some() {
            return;
        }
        let shared = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            loop {
                sleep(RECONNECT_PAUSE).await;
                let Some(shared) = shared.upgrade() else { return };
                let outage = shared.connect(Purpose::Follow).await.err();
                let is_over = outage.is_none();
                shared.state().outage = outage;
                if is_over {
                    return;
                }
            }
        });
    }
}

#[async_trait]
impl Connections for Server {
    fn dialect(&self) -> Dialect {
        self.0.dialect
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn lend(&self, purpose: Purpose, work: Work) -> Result<(), Fault> {
        let pool = POOLS.iter().position(|(known, _)| *known == purpose).expect("every purpose has a pool");
        let slot = timeout(WAIT_TIME_MAX, self.0.slots[pool].clone().acquire_owned()).await;
        let slot = slot.map_err(|_| Fault::new(FaultKind::Unavailable, "every connection to it is in use"))?;
        let mut connection = match self.0.take_idle(pool)? {
            Some(idle) => idle,
            None => self.0.connect(purpose).await.inspect_err(|fault| self.begin_outage(fault))?,
        };
        let shared = self.0.clone();
        // In a task of its own, a caller that goes away cannot leave a transaction open.
        tokio::spawn(async move {
            work(&mut connection).await;
            let mut state = shared.state();
            if connection.is_broken() {
                // Whatever broke this one has most likely broken the others, and each would fail a request.
                state.idle = Default::default();
            } else if purpose != Purpose::Migrate {
                state.idle[pool].push((connection, Instant::now()));
            }
            drop(slot);
        });
        Ok(())
    }
}

impl Shared {
    fn take_idle(&self, pool: usize) -> Result<Option<ServerConnection>, Fault> {
        let mut state = self.state();
        state.idle[pool].retain(|(_, since)| since.elapsed() < IDLE_TIME_MAX);
        match (state.idle[pool].pop(), &state.outage) {
            (None, Some(fault)) => Err(fault.clone()),
            (idle, _) => Ok(idle.map(|(connection, _)| connection)),
        }
    }

    async fn connect(&self, purpose: Purpose) -> Result<ServerConnection, Fault> {
        let first = self.primary.load(Relaxed);
        let mut reasons = Vec::new();
        for index in (0..self.addresses.len()).map(|step| (first + step) % self.addresses.len()) {
            match timeout(CONNECT_TIME_MAX, ServerConnection::open(&self.addresses[index], purpose)).await {
                Ok(Ok(connection)) => {
                    self.primary.store(index, Relaxed);
                    return Ok(connection);
                }
                Ok(Err(fault)) => reasons.push(fault.reason()),
                Err(_) => reasons.push(format!("no answer within {CONNECT_TIME_MAX:?}")),
            }
        }
        Err(Fault::new(FaultKind::Unavailable, reasons.join("; ")))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
