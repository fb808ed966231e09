//! The throwaway copy of a real sale.

use std::time::Duration;

use anyhow::Context;
use doorbuster_core::{ItemTerms, SaleId, SaleTerms};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Crowd, Interrupted, venue::Venue, waiting_room};
use crate::http::SaleCounts;

/// How long a server that does not answer may hold up Ctrl-C.
const GRACE: Duration = Duration::from_secs(10);

pub(super) async fn open(
    venue: &Venue,
    original: &SaleCounts,
    crowd: Crowd,
    stop: &CancellationToken,
) -> anyhow::Result<SaleCounts> {
    let items = original.items.iter();
    let terms = SaleTerms {
        id: format!("rehearsal-{:016x}", rand::random::<u64>()).parse()?,
        name: original.name.clone(),
        currency: original.currency,
        starts_at: None,
        ends_at: None,
        per_buyer_limit: original.per_buyer_limit,
        hold_seconds: original.hold_seconds,
        rehearsal: true,
        rules: original.rules.clone(),
        items: items.map(|item| ItemTerms { sku: item.sku.clone(), price: item.price, stock: item.stock }).collect(),
    };
    let terms = waiting_room::staged(terms, crowd);
    // Dropping the request at once could let the copy appear after the attempt to end it.
    let out_of_patience = async {
        stop.cancelled().await;
        sleep(GRACE).await;
    };
    tokio::select! {
        copy = venue.admin().create_sale(&terms) => copy.with_context(|| format!("cannot copy the sale {}", original.id)),
        () = out_of_patience => Err(Interrupted.into()),
    }
}

/// Ends the copy of a rehearsal that did not finish. A failure here must not hide the reason for that.
pub(super) async fn abandon(venue: &Venue, copy: &SaleId) {
    if !matches!(timeout(GRACE, venue.end_sale(copy)).await, Ok(Ok(_))) {
        eprintln!("warning: cannot end the copy {copy}; it ends by itself within a day");
    }
}
