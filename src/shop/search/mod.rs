//! Finds products: on the search server if there is one and it answers, and otherwise in the embedded index.

mod embedded;
mod feeder;
mod terms;

use std::sync::Arc;

use doorbuster_core::{Refusal, Sku};
use doorbuster_ledger::{Fault, Page, ProductChange, SearchEntry, TermFilter};
use futures_util::future::OptionFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use utoipa::ToSchema;

use self::{embedded::Embedded, feeder::Feeder};
use super::{Product, outbox::Outbox};
use crate::{
    backends::SearchServer,
    engine::{Engine, Failure},
};

/// Either engine, on any node, can go on from it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum SearchCursor {
    Browsing(Sku),
    /// A tier, and a sort key in it.
    Searching(usize, i64),
}

#[derive(Serialize, ToSchema)]
pub struct Category {
    name: String,
    products: i64,
}

pub(super) struct Search {
    engine: Arc<Engine>,
    outbox: Arc<Outbox>,
    embedded: Embedded,
    server: Option<SearchServer>,
    rebuilding: Mutex<()>,
}

impl Search {
    pub fn new(engine: Arc<Engine>, outbox: Arc<Outbox>, server: Option<SearchServer>) -> Result<Self, Fault> {
        Ok(Self {
            embedded: Embedded::new(engine.ledger().clone())?,
            engine,
            outbox,
            server,
            rebuilding: Mutex::new(()),
        })
    }

    pub async fn run(&self, serves_api: bool) {
        tokio::join!(
            OptionFuture::from(serves_api.then(|| self.embedded.follow(&self.outbox.progress))),
            OptionFuture::from(self.server.as_ref().map(SearchServer::keep_connected)),
        );
    }

    pub async fn feed_server(&self) {
        if let Some(feeder) = self.feeder() {
            feeder.follow(&self.outbox.progress).await;
        }
    }

    pub async fn reach(&self, version: i64) -> Result<(), Refusal> {
        self.embedded.progress.reach(version).await
    }

    pub async fn rebuild(&self) -> Result<i64, Failure> {
        let _turn = self.rebuilding.try_lock().or(Err(Refusal::Busy))?;
        if let Some(feeder) = self.feeder() {
            feeder.rebuild().await.map_err(|error| {
                tracing::warn!(error = format!("{error:#}"), "cannot rebuild the search server's index");
                Refusal::Busy
            })?;
        }
        self.embedded.rebuild().await
    }

    pub async fn find(
        &self,
        text: &str,
        category: Option<String>,
        after: Option<SearchCursor>,
        count: usize,
    ) -> Result<Page<Sku, SearchCursor>, Failure> {
        let (first_tier, after_key) = match (text.trim().is_empty(), after) {
            (true, None) => return self.browse(category, String::new(), count).await,
            (true, Some(SearchCursor::Browsing(sku))) => return self.browse(category, sku.to_string(), count).await,
            (false, None) => (0, -1),
            (false, Some(SearchCursor::Searching(tier, key))) => (tier, key),
            _ => return Err(Refusal::invalid("cursor", "is not one that this list gave").into()),
        };
        let mut hits = Vec::new();
        for (tier, filter) in terms::tiers(text, category.as_deref())?.into_iter().enumerate().skip(first_tier) {
            if hits.len() <= count {
                let after = if tier == first_tier { after_key } else { -1 };
                let found = self.find_tier(filter, after, count + 1 - hits.len()).await?;
                hits.extend(found.into_iter().map(|(key, sku)| (tier, key, sku)));
            }
        }
        let page = Page::of(hits, count, |(tier, key, _)| SearchCursor::Searching(*tier, *key));
        Ok(Page { rows: page.rows.into_iter().map(|(.., sku)| sku).collect(), next: page.next })
    }

    pub async fn categories(&self, after: Option<String>, count: usize) -> Result<Page<Category, String>, Failure> {
        let found = self.embedded.read(move |index| index.categories(&after.unwrap_or_default(), count + 1)).await?;
        let categories = found.into_iter().map(|(products, name)| Category { name, products }).collect();
        Ok(Page::of(categories, count, |category| category.name.clone()))
    }

    async fn browse(
        &self,
        category: Option<String>,
        after: String,
        count: usize,
    ) -> Result<Page<Sku, SearchCursor>, Failure> {
        let skus = self.embedded.read(move |index| index.browse(category.as_deref(), &after, count + 1)).await?;
        Ok(Page::of(skus, count, |sku| SearchCursor::Browsing(sku.clone())))
    }

    async fn find_tier(&self, filter: TermFilter, after: i64, count: usize) -> Result<Vec<(i64, Sku)>, Failure> {
        let note = |engine: &str| self.engine.metrics().searches.get_or_create(&[("engine", engine.to_owned())]).inc();
        if let Some(server) = &self.server
            && let Ok(Some(hits)) = server.find(&filter, after, count).await
        {
            note("server");
            return Ok(hits);
        }
        note("embedded");
        self.embedded.read(move |index| index.find(&filter, after, count)).await
    }

    fn feeder(&self) -> Option<Feeder<'_>> {
        self.server.as_ref().map(|server| Feeder { server, ledger: self.engine.ledger() })
    }
}

/// `None` for a product that is deleted, or so damaged that it must not hold up the others.
fn entry_of(change: &ProductChange) -> Option<SearchEntry> {
    Some(terms::entry(&Product::from_stored(change.row.json.as_ref()?).ok()?))
}
