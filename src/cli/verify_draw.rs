//! `doorbuster verify-draw`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, bail};
use doorbuster_core::{DrawRecord, EntryStatus, PublishedEntry, SaleId, Sku};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::{print, print_json};
use crate::{client::AdminClient, text_file};

/// Room for the longest line, however the file is spaced.
const FILE_MEBIBYTES_MAX: u64 = 4096;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The sale whose draw is fetched from the server; no key is needed
    #[arg(required_unless_present = "file")]
    sale: Option<SaleId>,

    /// The server's address
    #[arg(long, env = "DOORBUSTER_URL", default_value = "http://127.0.0.1:8080", value_parser = super::server_url)]
    url: Url,

    /// Check a draw that was saved with --save, instead
    #[arg(long, conflicts_with_all = ["sale", "save"])]
    file: Option<PathBuf>,

    /// Also write the published data to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// The commitment that the sale showed before the draw
    #[arg(long, value_name = "HEX")]
    commitment: Option<String>,

    /// Also show the rank of the entry with this number
    #[arg(long, value_name = "NUMBER")]
    entry: Option<i64>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
struct Published {
    draw: DrawRecord,
    entries: Vec<PublishedEntry>,
}

#[derive(Serialize)]
struct Finding<'a> {
    fair: bool,
    draw: &'a DrawRecord,
    faults: Vec<String>,
    entry: Option<Rank<'a>>,
}

#[derive(Serialize)]
struct Rank<'a> {
    number: i64,
    sku: &'a Sku,
    /// Among all entries for the item, struck ones too.
    rank: usize,
    of: usize,
    /// Only its buyer can tell whether an entry that was passed over had really left.
    status: EntryStatus,
    turn: Option<i64>,
}

pub(super) async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let published = read(&options).await?;
    if let Some(path) = &options.save {
        let json = serde_json::to_vec(&published)?;
        std::fs::write(path, json).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let Published { draw, entries } = &published;
    if draw.seed.is_none() {
        bail!(
            "the draw is still to come; keep its commitment, {}, to give as --commitment",
            draw.commitment.escape_default()
        );
    }
    let mut faults = draw.faults(entries);
    if options.commitment.as_ref().is_some_and(|seen| !seen.trim().eq_ignore_ascii_case(&draw.commitment)) {
        faults.push("the commitment is not the one that was shown before the draw".to_owned());
    }
    let entry = options.entry.map(|number| rank(&published, number)).transpose()?;
    let finding = Finding { fair: faults.is_empty(), draw, faults, entry };
    if options.json {
        print_json(&finding)?;
    } else {
        print(describe(&finding, options.commitment.is_some()))?;
    }
    Ok(if finding.fair { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn read(options: &Options) -> anyhow::Result<Published> {
    if let Some(path) = &options.file {
        let text = text_file::read_at_most(path, FILE_MEBIBYTES_MAX)?;
        return serde_json::from_str(&text).with_context(|| format!("{} is not a saved draw", path.display()));
    }
    let (client, sale) =
        (AdminClient::without_key(options.url.clone())?, options.sale.as_ref().context("name a sale")?);
    // The record comes first: entries may be later than it, and not the other way round.
    Ok(Published { draw: client.draw(sale).await?, entries: client.drawn_entries(sale).await? })
}

fn rank(published: &Published, number: i64) -> anyhow::Result<Rank<'_>> {
    let found = published.draw.lines(&published.entries).into_iter().flatten().find_map(|(sku, line)| {
        let index = line.iter().position(|entry| entry.number == number)?;
        Some(Rank { number, sku, rank: index + 1, of: line.len(), status: line[index].status, turn: line[index].turn })
    });
    found.with_context(|| format!("the draw has no entry {number}"))
}

fn describe(finding: &Finding<'_>, has_commitment: bool) -> String {
    let Finding { fair, draw, faults, entry } = finding;
    let (entries, drawn, turns) = (draw.entries, draw.entries_drawn.unwrap_or(0), draw.turns);
    let mut lines =
        vec![format!("Sale {}: {entries} entries, {drawn} of them shuffled; {turns} turns given.", draw.sale)];
    lines.extend(entry.as_ref().map(|Rank { number, sku, rank, of, status, turn }| {
        let turn = turn.map_or("has had no turn".to_owned(), |turn| format!("got turn {turn}"));
        let status: &str = status.into();
        format!("Entry {number} ranks {rank} of {of} for {sku}, and {turn}. Its status is `{status}`.")
    }));
    lines.extend(faults.iter().map(|fault| format!("FAULT  {fault}")));
    if *fair {
        lines.push("The seed matches its commitment, and every turn went in the order that it gives.".to_owned());
        if !has_commitment {
            lines.push(format!("Compare the commitment with the one shown before the draw: {}", draw.commitment));
        }
    }
    lines.join("\n")
}
