//! `doorbuster serve`.

use std::{io::IsTerminal, sync::Arc};

use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{
    app::App,
    clock::SystemClock,
    config::{self, LogFormat, Settings},
};

pub(super) async fn run(settings: Settings) -> anyhow::Result<()> {
    let unknown = config::unknown_variables()?;
    let (app, stop) = start(settings).await?;
    if !unknown.is_empty() {
        tracing::warn!(?unknown, "these environment variables are not settings");
    }
    super::print(format_args!("Listening on http://{}", app.address()?))?;
    app.run(stop).await?;
    tracing::info!("stopped");
    Ok(())
}

/// Readies the process and the node, and gives the future that tells it to stop.
pub(super) async fn start(settings: Settings) -> anyhow::Result<(App, impl Future<Output = ()>)> {
    start_logging(&settings);
    // Each buyer is a file descriptor, and the usual soft limit is 1,024.
    let files_max = rlimit::increase_nofile_limit(u64::MAX)?;
    let ledger = if settings.ledger.urls.is_some() { "server" } else { "embedded" };
    let (redis, amqp) = (settings.redis.is_some(), settings.amqp.is_some());
    let app = App::start(settings, Arc::new(SystemClock)).await?;
    let stop = stop_signal()?;
    tracing::info!(address = %app.address()?, version = env!("CARGO_PKG_VERSION"), ledger, redis, amqp, files_max, "listening");
    Ok((app, async {
        stop.await;
        tracing::info!("stopping: answering the requests in hand");
    }))
}

fn start_logging(settings: &Settings) {
    let is_terminal = std::io::stderr().is_terminal();
    // A log on a full disk must not take the server with it.
    let logs = tracing_subscriber::fmt().log_internal_errors(false);
    let logs = logs.with_writer(std::io::stderr).with_max_level(settings.log_level).with_target(false);
    // Below `info`, a library may log what it sends and receives, and nothing promises to keep passwords out of that.
    let sources = Targets::new().with_target("doorbuster", settings.log_level).with_default(Level::INFO);
    match (settings.log_format, is_terminal) {
        (LogFormat::Json, _) | (LogFormat::Auto, false) => {
            logs.json().flatten_event(true).finish().with(sources).init();
        }
        (LogFormat::Text, _) | (LogFormat::Auto, true) => logs.with_ansi(is_terminal).finish().with(sources).init(),
    }
}

#[cfg(unix)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Past a limit on file size, the default is to die; with a handler, the write fails as on a full disk.
    let _ = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
