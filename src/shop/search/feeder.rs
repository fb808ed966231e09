//! Feeds the search server from the outbox. It does no harm if two nodes do so at once.

use std::time::Duration;

use anyhow::Context;
use doorbuster_ledger::{Ledger, OutboxPosition};
use tokio::time::timeout;

use super::entry_of;
use crate::{
    backends::{Documents, SearchServer},
    shop::{off_thread, outbox::Progress},
};

const CHANGES_PER_WRITE: usize = 2000;
/// The server is asked this often where it stands, since it may have been away or lost its index.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Feeder<'a> {
    pub server: &'a SearchServer,
    pub ledger: &'a Ledger,
}

impl Feeder<'_> {
    pub async fn follow(&self, changes: &Progress) {
        let (mut seen, mut fed, mut is_failing) = (None, None, false);
        loop {
            if let Ok(version) = timeout(CHECK_INTERVAL, changes.moved_from(seen)).await {
                (seen, fed) = (version, None);
            }
            if seen > Some(0) {
                let reached = self.catch_up(fed).await;
                if let (Err(error), false) = (&reached, is_failing) {
                    tracing::warn!(error = format!("{error:#}"), "cannot update the search server");
                }
                (is_failing, fed) = (reached.is_err(), reached.ok());
            }
        }
    }

    pub async fn rebuild(&self) -> anyhow::Result<()> {
        let (generation, _) = self.server.current().await?.unwrap_or_default();
        self.build(generation + 1).await.map(drop)
    }

    /// It asks the ledger nothing if the server still stands where it was `fed` to.
    async fn catch_up(&self, fed: Option<(u64, OutboxPosition)>) -> anyhow::Result<(u64, OutboxPosition)> {
        let current = self.server.current().await?;
        if let Some(fed) = fed.filter(|fed| Some(fed) == current.as_ref()) {
            return Ok(fed);
        }
        let Some((generation, position)) = current else { return self.build(1).await };
        match self.feed(generation, position).await? {
            Some(reached) => Ok((generation, reached)),
            None => self.build(generation + 1).await,
        }
    }

    /// A build that was cut short, or that another node is making, is carried on.
    async fn build(&self, generation: u64) -> anyhow::Result<(u64, OutboxPosition)> {
        let position = self.server.begin(generation).await?;
        let reached = self.feed(generation, position.clone()).await?;
        // One from before a restore is switched to all the same, and so is replaced at the next check.
        self.server.switch_to(generation).await?;
        // Edits made during the switch went to the old generation.
        let reached = self.feed(generation, reached.unwrap_or(position)).await?;
        Ok((generation, reached.context("the index is of another history of the ledger")?))
    }

    /// `None` if the index was fed from another history of the ledger.
    async fn feed(&self, generation: u64, mut position: OutboxPosition) -> anyhow::Result<Option<OutboxPosition>> {
        while let Some(page) = self.ledger.product_changes(position, true, CHANGES_PER_WRITE).await? {
            let documents = off_thread(move || {
                let mut documents = Documents::default();
                for change in &page.changes {
                    documents.add(&change.row.sku, change.version, entry_of(change).as_ref());
                }
                documents
            });
            self.server.put(generation, documents.await, &page.reached).await?;
            if page.is_last {
                return Ok(Some(page.reached));
            }
            position = page.reached;
        }
        Ok(None)
    }
}
