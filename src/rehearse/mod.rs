//! Plays a crowd against a server over HTTP, and holds what the buyers were told against the ledger.

mod buyer;
mod checks;
mod copy;
mod crowd;
mod curve;
mod link;
mod own_server;
mod reply;
mod report;
mod rush;
mod tally;
mod timeline;
mod venue;
mod waiting_room;

use std::path::Path;

use anyhow::Context;
use doorbuster_core::{SaleId, SaleTerms};
use tokio_util::sync::CancellationToken;

use self::{checks::Evidence, own_server::OwnServer};
pub use self::{
    crowd::{Crowd, Shares},
    curve::{Curve, Schedule},
    report::Report,
    venue::Venue,
};
use crate::http::SaleCounts;

/// The rehearsal was told to stop before it had a verdict.
#[derive(Debug, thiserror::Error)]
#[error("the rehearsal was interrupted")]
pub struct Interrupted;

/// Plays the sale on a server that `program` runs for the purpose, and that is gone afterwards.
pub async fn on_own_server(
    program: &Path,
    terms: SaleTerms,
    crowd: Crowd,
    stop: &CancellationToken,
) -> anyhow::Result<Report> {
    let mut server = OwnServer::spawn(program)?;
    let rehearsal = until(stop, async {
        let venue = server.venue().await?;
        let sale = venue.admin().create_sale(&waiting_room::staged(terms, crowd)).await?;
        play(&venue, &sale, crowd).await
    });
    let (report, peak_bytes) = (rehearsal.await, server.peak_memory_bytes());
    let stopped = server.stop().await;
    let report = report?;
    stopped?;
    Ok(Report { server_peak_memory_bytes: peak_bytes, ..report })
}

/// Plays a throwaway copy of a sale on running servers. The sale itself is only read.
pub async fn on_copy(
    venue: &Venue,
    original: &SaleId,
    crowd: Crowd,
    stop: &CancellationToken,
) -> anyhow::Result<Report> {
    let read = async { venue.admin().sale(original).await.with_context(|| format!("cannot read the sale {original}")) };
    let copy = copy::open(venue, &until(stop, read).await?, crowd, stop).await?;
    match until(stop, play(venue, &copy, crowd)).await {
        Ok(report) => Ok(Report { copy_of: Some(original.clone()), ..report }),
        Err(error) => {
            copy::abandon(venue, &copy.id).await;
            Err(error)
        }
    }
}

async fn play(venue: &Venue, sale: &SaleCounts, crowd: Crowd) -> anyhow::Result<Report> {
    venue.check_nodes(&sale.id).await?;
    let tally = rush::run(venue, sale, crowd).await?;
    let read = async {
        // Once it has ended, no claim that is still on its way can change the books as they are read.
        let (admin, sale) = venue.end_sale(&sale.id).await?;
        anyhow::Ok((admin.orders(&sale.id).await?, admin.audit(&sale.id).await?, sale))
    };
    let (orders, audit, sale) = read.await.with_context(|| {
        let (orders, failures) = (tally.winners.len(), tally.failed_requests());
        format!("cannot read the books after a rush in which {orders} buyers won and {failures} requests failed")
    })?;
    let evidence = Evidence { buyers: crowd.buyers, tally: &tally, sale: &sale, orders: &orders, audit: &audit };
    Ok(Report::new(&evidence, crowd, venue))
}

async fn until<T>(stop: &CancellationToken, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    stop.run_until_cancelled(work).await.ok_or(Interrupted)?
}
