//! A connection with a deadline on every call, and a circuit breaker.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::Outage;

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// The first failure opens the circuit, and calls are then refused at once. No request is spent on finding out
/// whether the server is back: [`keep`](Self::keep) does that in the background.
pub(super) struct Circuit<T> {
    server: &'static str,
    connection: Mutex<Option<Arc<T>>>,
    opened: Notify,
}

impl<T> Circuit<T> {
    pub fn new(server: &'static str, connection: T) -> Self {
        Self { server, connection: Mutex::new(Some(Arc::new(connection))), opened: Notify::new() }
    }

    pub fn connection(&self) -> Option<Arc<T>> {
        self.connection.lock().clone()
    }

    /// A server that hangs is treated like one that is dead.
    pub async fn call<R, Call>(&self, deadline: Duration, call: impl FnOnce(Arc<T>) -> Call) -> Result<R, Outage>
    where
        Call: Future<Output = anyhow::Result<R>>,
    {
        let connection = self.connection().ok_or(Outage::NotTried)?;
        within(deadline, call(connection.clone())).await.map_err(|error| {
            // A late failure on an old connection says nothing of the new one.
            if self.connection.lock().take_if(|current| Arc::ptr_eq(current, &connection)).is_some() {
                tracing::warn!(error = format!("{error:#}"), "{} is down; selling goes on without it", self.server);
                self.opened.notify_one();
            }
            Outage::Tried
        })
    }

    /// `connect` must prove that the server does its job, not only that it answers.
    pub async fn keep<Connect: Future<Output = anyhow::Result<T>>>(&self, connect: impl Fn() -> Connect) {
        loop {
            self.opened.notified().await;
            let connection = loop {
                sleep(RECONNECT_PAUSE).await;
                match connect().await {
                    Ok(connection) => break connection,
                    Err(error) => tracing::debug!(error = format!("{error:#}"), "{} is still down", self.server),
                }
            };
            *self.connection.lock() = Some(Arc::new(connection));
            tracing::info!("{} is back", self.server);
        }
    }
}

pub(super) async fn within<R, E: Into<anyhow::Error>>(
    deadline: Duration,
    call: impl Future<Output = Result<R, E>>,
) -> anyhow::Result<R> {
    timeout(deadline, call).await.map_err(|_| anyhow!("no answer within {deadline:?}"))?.map_err(Into::into)
}

/// Tries the addresses in turn, and gives every reason if none serves.
pub(super) async fn first_that_serves<A, T, Connect: Future<Output = anyhow::Result<T>>>(
    addresses: impl Iterator<Item = A>,
    connect: impl Fn(A) -> Connect,
) -> anyhow::Result<T> {
    let mut reasons = Vec::new();
    for address in addresses {
        match connect(address).await {
            Ok(connection) => return Ok(connection),
            Err(error) => reasons.push(error.to_string()),
        }
    }
    Err(anyhow!(reasons.join("; ")))
}
