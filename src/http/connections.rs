//! Accepts connections, times out idle ones, and drains them at shutdown.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::body::{Body, HttpBody};
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hyper::{StatusCode, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Api, auth::Peer, routes::Front};

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// Of a request's line and headers.
const HEAD_BYTES_MAX: usize = 32 * 1024;
const DRAIN_TIME_MAX: Duration = Duration::from_secs(10);
/// A crowd must not take the descriptors that reconnecting to the ledger needs.
const FILES_RESERVED: u64 = 128;
/// Out of file descriptors, `accept` fails at once and would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// A connection is looked at this often within the idle time, which is cheaper than a timer per request.
const IDLE_CHECKS: u32 = 4;
/// Of a body that was refused as too large.
const DISCARD_BYTES_MAX: u64 = 64 << 20;
const DISCARD_TIME_MAX: Duration = Duration::from_secs(10);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    #[cfg(unix)]
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this, which spares each a system call.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop` is ready, and then until the requests in hand are answered.
pub async fn serve(listener: TcpListener, api: Arc<Api>, idle_timeout: Duration, stop: impl Future<Output = ()>) {
    let (connections, closing) = (TaskTracker::new(), api.closing.clone());
    let front = Arc::new(Front::new(api));
    let slots = Arc::new(Semaphore::new(connections_max()));
    let accept = async {
        let mut is_failing = false;
        loop {
            let slot = slots.clone().acquire_owned().await;
            match listener.accept().await {
                Ok((stream, peer)) => {
                    is_failing = false;
                    let conversation =
                        converse(stream, Peer(peer.ip()), front.clone(), idle_timeout, closing.child_token());
                    connections.spawn(conversation.map(move |()| drop(slot)));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%error, "cannot accept a connection");
                    }
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    closing.cancel();
    connections.close();
    if timeout(DRAIN_TIME_MAX, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with connections still open");
    }
}

/// Past this, new connections wait in the kernel's queue.
fn connections_max() -> usize {
    #[cfg(unix)]
    if let Ok(files_max) = rlimit::Resource::NOFILE.get_soft() {
        let spare = files_max.saturating_sub(FILES_RESERVED).max(files_max / 2);
        return usize::try_from(spare).unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS);
    }
    Semaphore::MAX_PERMITS
}

async fn converse(
    mut stream: TcpStream,
    peer: Peer,
    front: Arc<Front>,
    idle_timeout: Duration,
    closing: CancellationToken,
) {
    let open = &front.api.engine.metrics().connections;
    open.inc();
    // Rises when a request begins and when it is answered, so it is odd while one is in hand.
    let steps = Arc::new(AtomicU32::new(0));
    let step = || steps.store(steps.load(Relaxed).wrapping_add(1), Relaxed);
    let left_body = AtomicBool::new(false);
    let service = service_fn(|request| async {
        step();
        let mut response = front.answer(request, peer).await;
        // A download is not idle for as long as its reader takes more of it.
        if response.body().size_hint().exact().is_none() {
            let steps = steps.clone();
            response = response.map(|body| Body::new(body.inspect_frame(move |_| _ = steps.fetch_add(2, Relaxed))));
        }
        left_body.store(response.status() == StatusCode::PAYLOAD_TOO_LARGE, Relaxed);
        step();
        Ok::<_, Infallible>(response)
    });
    let mut http = http1::Builder::new();
    http.max_header_size(HEAD_BYTES_MAX).header_read_timeout(None).writev(false);
    {
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        tokio::select! {
            biased;
            _ = &mut connection => {}
            () = falls_idle(&steps, idle_timeout) => {}
            () = closing.cancelled() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }
    if left_body.load(Relaxed) {
        closing.run_until_cancelled(Box::pin(discard_input(stream))).await;
    }
    open.dec();
}

/// Closing with input unread resets the connection, and a client that is still sending would never see its answer.
async fn discard_input(stream: TcpStream) {
    let _ =
        timeout(DISCARD_TIME_MAX, tokio::io::copy(&mut stream.take(DISCARD_BYTES_MAX), &mut tokio::io::sink())).await;
}

async fn falls_idle(steps: &AtomicU32, idle_timeout: Duration) {
    let (mut last, mut idle_checks) = (0, 0);
    while idle_checks < IDLE_CHECKS {
        sleep(idle_timeout / IDLE_CHECKS).await;
        let now = steps.load(Relaxed);
        idle_checks = if now == last && now.is_multiple_of(2) { idle_checks + 1 } else { 0 };
        last = now;
    }
}
