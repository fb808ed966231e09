//! `doorbuster rehearse`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use doorbuster_core::SaleId;
use reqwest::Url;
use tokio_util::sync::CancellationToken;

use super::{Credentials, print, print_json, sale_file};
use crate::{
    data_dir::Secret,
    rehearse::{self, Crowd, Curve, Interrupted, Report, Schedule, Shares, Venue},
    showcase,
};

/// What a shell reports for a command that Ctrl-C ended.
const EXIT_INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Play the sale in this TOML or JSON file, opened now [default: the 6.18 sale]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["urls", "sale"])]
    sale_file: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Also write a report with charts
    #[arg(long, value_name = "FILE", value_parser = report_path)]
    html: Option<PathBuf>,

    #[command(flatten, next_help_heading = "The crowd")]
    crowd: CrowdOptions,

    #[command(flatten, next_help_heading = "On a running server")]
    running: Running,
}

#[derive(clap::Args)]
struct CrowdOptions {
    /// How many different buyers come, from 1 to 100000000
    #[arg(long, default_value_t = 1_000_000, value_name = "COUNT", value_parser = whole::<1, 100_000_000>)]
    buyers: u32,

    /// How many of them can be calling at once, from 1 to 10000
    #[arg(long, default_value_t = 256, value_name = "COUNT", value_parser = whole::<1, 10_000>)]
    connections: u32,

    /// Spread their arrival over this time, from 0.1 to 3600 [default: as fast as the server answers]
    #[arg(long, value_parser = seconds)]
    seconds: Option<f64>,

    /// How they are spread over --seconds
    #[arg(long, value_enum, default_value_t = Curve::Spike, requires = "seconds")]
    curve: Curve,

    /// Buyers who send their request again, with the same Idempotency-Key
    #[arg(long, default_value_t = 5, value_name = "PERCENT", value_parser = whole::<0, 100>)]
    retry: u32,

    /// Winners who pay [default: those who neither cancel nor walk away]
    #[arg(long, value_name = "PERCENT", value_parser = whole::<0, 100>)]
    pay: Option<u32>,

    /// Winners who cancel, which puts their unit back on sale
    #[arg(long, default_value_t = 0, value_name = "PERCENT", value_parser = whole::<0, 100>)]
    cancel: u32,

    /// Winners who leave their order held [default: 20, or the rest if --pay is given]
    #[arg(long, value_name = "PERCENT", value_parser = whole::<0, 100>)]
    walk_away: Option<u32>,

    /// Buyers who are scripts: they come first, and send 100 times as much
    #[arg(long, default_value_t = 0, value_name = "PERCENT", value_parser = whole::<0, 100>)]
    scripts: u32,

    /// Give the sale a waiting room, which everyone joins before the start
    #[arg(long)]
    waiting_room: bool,

    /// Decides what each buyer wants and does [default: random, and reported]
    #[arg(long, value_name = "NUMBER", value_parser = whole::<0, { u32::MAX }>)]
    seed: Option<u32>,
}

#[derive(clap::Args)]
struct Running {
    // No variable sets this: one that was exported for other commands must not aim a crowd at a real server.
    /// The server's address; repeat it to spread the crowd over nodes
    #[arg(long = "url", value_name = "URL", requires = "sale", value_parser = super::server_url)]
    urls: Vec<Url>,

    /// The sale to make a throwaway copy of; it is only read
    #[arg(long, requires = "urls", value_name = "ID")]
    sale: Option<SaleId>,

    #[command(flatten)]
    credentials: Credentials,
}

pub(super) async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let report = match play(&options).await {
        Err(error) if error.is::<Interrupted>() => {
            eprintln!("{error}");
            return Ok(EXIT_INTERRUPTED.into());
        }
        result => result?,
    };
    if options.json {
        print_json(&report)?;
    } else {
        print(&report)?;
    }
    if let Some(path) = &options.html {
        std::fs::write(path, report.html()?).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn play(options: &Options) -> anyhow::Result<Report> {
    let (crowd, Running { urls, sale, credentials }) = (options.crowd.crowd()?, &options.running);
    // Each connection is a file descriptor, and the usual soft limit is 1,024.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let (signal, stop) = (super::serve::stop_signal()?, CancellationToken::new());
    let stop_on_drop = stop.clone().drop_guard();
    tokio::spawn(async move {
        signal.await;
        drop(stop_on_drop);
    });
    match sale {
        Some(sale) => {
            ensure!(crowd.connections as usize >= urls.len(), "each --url needs at least one buyer and one connection");
            let venue = Venue::new(urls, &credentials.get(Secret::AdminKey)?, credentials.tokens()?)?;
            rehearse::on_copy(&venue, sale, crowd, &stop).await
        }
        None => {
            let terms = options.sale_file.as_deref().map_or_else(|| Ok(showcase::sale()), sale_file::read)?;
            let program = std::env::current_exe().context("cannot find this program, to start a server with it")?;
            rehearse::on_own_server(&program, terms, crowd, &stop).await
        }
    }
}

impl CrowdOptions {
    fn crowd(&self) -> anyhow::Result<Crowd> {
        Ok(Crowd {
            buyers: self.buyers.into(),
            connections: self.connections.min(self.buyers),
            schedule: self.seconds.map(|seconds| Schedule { curve: self.curve, seconds }),
            shares: Shares::new(self.retry, self.pay, self.cancel, self.walk_away)?,
            scripts: (u64::from(self.buyers) * u64::from(self.scripts)).div_ceil(100),
            waiting_room: self.waiting_room,
            seed: self.seed.unwrap_or_else(rand::random).into(),
        })
    }
}

fn whole<const MIN: u32, const MAX: u32>(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|number| (MIN..=MAX).contains(number));
    number.ok_or_else(|| format!("must be a whole number from {MIN} to {MAX}"))
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds)).ok_or("must be a number from 0.1 to 3600")
}

/// A slip in the name is better found before the rush than after it.
fn report_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_usable = |path: PathBuf| !path.is_dir() && path.parent().is_some_and(std::path::Path::is_dir);
    let is_usable = std::path::absolute(text).is_ok_and(is_usable);
    is_usable.then(|| text.into()).ok_or("must name a file in a folder that exists")
}
