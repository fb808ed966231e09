//! Sends the crowd in, and shows how far it has got.

use std::{
    num::NonZero,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Context;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::{
    sync::Barrier,
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    Crowd, Venue,
    buyer::{Script, Seat},
    link::Node,
    tally::Tally,
    waiting_room,
};
use crate::http::SaleCounts;

/// They share one tally, which more would contend for.
const THREADS_MAX: usize = 8;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// What every buyer does in one pass over the crowd.
#[derive(Clone, Copy)]
enum Errand {
    Join,
    Buy,
}

struct Rush {
    errand: Errand,
    script: Arc<Script>,
    nodes: Vec<Arc<Node>>,
    seated: Barrier,
    start: OnceLock<Instant>,
    next_buyer: AtomicU64,
}

/// Dropping the future stops the crowd.
pub(super) async fn run(venue: &Venue, sale: &SaleCounts, crowd: Crowd) -> anyhow::Result<Tally> {
    let script = Arc::new(Script::new(crowd, sale, venue.passes.clone()));
    let mut elapsed = Duration::ZERO;
    if waiting_room::draws(&sale.rules) {
        elapsed = send_in(Errand::Join, venue, &script).await?;
        let drawn_in = waiting_room::open(venue, &sale.id).await?;
        script.tally.lock().drawn_in = Some(drawn_in);
    }
    elapsed += send_in(Errand::Buy, venue, &script).await?;
    let tally = std::mem::replace(&mut *script.tally.lock(), Tally::new(0));
    Ok(Tally { elapsed, ..tally })
}

async fn send_in(errand: Errand, venue: &Venue, script: &Arc<Script>) -> anyhow::Result<Duration> {
    let seats = script.crowd.connections as usize;
    let rush = Arc::new(Rush {
        errand,
        script: script.clone(),
        nodes: venue.nodes.clone(),
        seated: Barrier::new(seats),
        start: OnceLock::new(),
        next_buyer: AtomicU64::new(0),
    });
    // Half the cores are left to a server on the same machine.
    let threads = (std::thread::available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, THREADS_MAX).min(seats);
    let (mut lanes, stop) = (JoinSet::new(), CancellationToken::new());
    let _stop_on_drop = stop.drop_guard_ref();
    for lane in 0..threads {
        let (rush, stop) = (rush.clone(), stop.clone());
        // A runtime to each thread keeps a request and its connection from waking each other across cores.
        lanes.spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(stop.run_until_cancelled(rush.fill((lane..seats).step_by(threads)))).unwrap_or(Ok(()))
        });
    }
    tokio::select! {
        finished = finish(lanes) => finished?,
        () = show_progress(&rush) => {}
    }
    Ok(rush.start.get().context("the crowd never started")?.elapsed())
}

impl Rush {
    async fn fill(self: Arc<Self>, seats: impl Iterator<Item = usize>) -> anyhow::Result<()> {
        finish(seats.map(|number| self.clone().seat(number)).collect()).await
    }

    async fn seat(self: Arc<Self>, number: usize) -> anyhow::Result<()> {
        let Crowd { buyers, connections, .. } = self.script.crowd;
        let mut seat = Seat::take(number, &self.nodes, self.script.clone()).await?;
        self.seated.wait().await;
        let start = *self.start.get_or_init(Instant::now);
        loop {
            let buyer = self.next_buyer.fetch_add(1, Relaxed);
            if buyer >= buyers {
                return Ok(());
            }
            match self.errand {
                Errand::Join => seat.join(buyer).await,
                Errand::Buy => seat.visit(buyer, start).await,
            }
            // Against a server that has gone, the rest would take days to give up one by one.
            if self.script.tally.lock().undecided_in_a_row >= u64::from(connections) {
                self.next_buyer.fetch_max(buyers, Relaxed);
            }
        }
    }
}

async fn finish(mut tasks: JoinSet<anyhow::Result<()>>) -> anyhow::Result<()> {
    while let Some(finished) = tasks.join_next().await {
        finished??;
    }
    Ok(())
}

/// The bar goes to standard error, and only if that is a terminal. This never returns.
async fn show_progress(Rush { script, next_buyer, .. }: &Rush) {
    let style = ProgressStyle::with_template("{wide_bar:.red/dim} {human_pos} of {human_len} buyers, {msg}, {elapsed}");
    let style = style.expect("the template is valid").progress_chars("━╸─");
    let bar = ProgressBar::new(script.crowd.buyers).with_style(style).with_finish(ProgressFinish::AndClear);
    loop {
        bar.set_message(format!("{} orders", HumanCount(script.tally.lock().winners.len() as u64)));
        bar.set_position(next_buyer.load(Relaxed).min(script.crowd.buyers));
        sleep(PROGRESS_INTERVAL).await;
    }
}
