//! The catalog: what the routes may ask of products, and how a change to them is stored.

use std::sync::Arc;

use doorbuster_core::{Refusal, Sale, Sku};
use doorbuster_ledger::{Edition, Fault, FaultKind, PRODUCTS_MAX, Page, ProductRow, StoredProduct};

use super::{
    Category, Product, ProductEdit, ProductJson, SaleProducts, SearchCursor, cache::ProductCache, images::Images,
    outbox::Outbox, sale_products::SaleProductCache, search::Search,
};
use crate::{
    backends::{RedisGate, SearchServer},
    engine::{Engine, Failure},
};

/// Orders wait for a transaction of products on an embedded ledger, so each takes a few milliseconds.
const ROWS_PER_WRITE: usize = 512;
const BYTES_PER_WRITE: usize = 512 << 10;

pub struct Catalog {
    pub(super) engine: Arc<Engine>,
    pub images: Images,
    outbox: Arc<Outbox>,
    cache: ProductCache,
    of_sales: SaleProductCache,
    search: Search,
}

/// The rows of an edition, and those that they replace.
#[derive(Default)]
pub(super) struct Revision {
    rows: Vec<ProductRow>,
    replaced: Vec<(i64, Sku)>,
    growth: i64,
}

impl Revision {
    pub fn add(&mut self, sku: Sku, json: Option<String>, stored: &StoredProduct) {
        self.replaced.extend(stored.editions.iter().map(|edition| (*edition, sku.clone())));
        self.growth += i64::from(json.is_some()) - i64::from(stored.json.is_some());
        self.rows.push(ProductRow { sku, json });
    }

    /// Gives the edition that would publish it, if the catalog has room.
    pub fn fit(&self, mut edition: Edition) -> Result<Edition, Refusal> {
        edition.growth = self.growth;
        if edition.overfills_catalog() {
            return Err(Refusal::invalid(
                "body",
                format!("would take the catalog past its limit of {PRODUCTS_MAX} products"),
            ));
        }
        Ok(edition)
    }
}

impl Catalog {
    /// Nothing can be read until [`run`](Self::run) is polled.
    pub fn new(
        engine: Arc<Engine>,
        redis: Option<Arc<RedisGate>>,
        server: Option<SearchServer>,
    ) -> Result<Self, Fault> {
        let outbox = Arc::new(Outbox::new(engine.clone()));
        Ok(Self {
            images: Images::new(engine.ledger().clone()),
            cache: ProductCache::new(engine.clone(), outbox.clone(), redis),
            of_sales: SaleProductCache::new(),
            search: Search::new(engine.clone(), outbox.clone(), server)?,
            outbox,
            engine,
        })
    }

    /// Runs until it is dropped.
    pub async fn run(&self, serves_api: bool) {
        tokio::join!(self.outbox.follow(), self.cache.run(), self.search.run(serves_api));
    }

    /// For the one node that runs the jobs.
    pub async fn feed_search_server(&self) {
        self.search.feed_server().await;
    }

    pub async fn product(&self, sku: &Sku) -> Result<ProductJson, Failure> {
        Ok(self.cache.get(sku).await?.ok_or(Refusal::NotFound("product"))?)
    }

    pub async fn product_in_memory(&self, sku: &Sku) -> Option<ProductJson> {
        self.cache.in_memory(sku).await
    }

    /// `None` if there is no catalog, or none of it can be read now.
    pub async fn products_of(&self, sale: &Sale) -> Option<Arc<SaleProducts>> {
        let version = self.outbox.progress.get().filter(|version| *version > 0)?;
        let is_ledger_up = self.engine.metrics().ledger_up.get() == 1;
        self.of_sales.get(sale, version, is_ledger_up.then_some(&self.cache)).await
    }

    /// With blank text, all products in the order of their SKUs.
    pub async fn search(
        &self,
        text: &str,
        category: Option<String>,
        after: Option<SearchCursor>,
        count: usize,
    ) -> Result<Page<ProductJson, SearchCursor>, Failure> {
        let found = self.search.find(text, category, after, count).await?;
        let mut products = self.cache.all_known(found.rows.iter()).await?;
        // The index may be ahead of the cache.
        if products.iter().any(Option::is_none) {
            self.outbox.catch_up().await?;
            products = self.cache.all_known(found.rows.iter()).await?;
        }
        Ok(Page { rows: products.into_iter().flatten().collect(), next: found.next })
    }

    pub async fn categories(&self, after: Option<String>, count: usize) -> Result<Page<Category, String>, Failure> {
        self.search.categories(after, count).await
    }

    /// Builds the indexes anew while the old ones answer, and says how many products they hold.
    pub async fn reindex(&self) -> Result<i64, Failure> {
        self.search.rebuild().await
    }

    pub async fn create(&self, product: Product) -> Result<Product, Failure> {
        let create = |stored: Option<Product>| match stored {
            Some(_) => Err(Refusal::AlreadyExists("a product with this SKU")),
            None => Ok(product.clone()),
        };
        self.change(&product.sku, true, create).await
    }

    pub async fn edit(&self, sku: &Sku, edit: ProductEdit) -> Result<Product, Failure> {
        self.change(sku, true, |stored| Ok(stored.ok_or(Refusal::NotFound("product"))?.edited(edit))).await
    }

    /// Gives the product as it was.
    pub async fn delete(&self, sku: &Sku) -> Result<Product, Failure> {
        self.change(sku, false, |stored| stored.ok_or(Refusal::NotFound("product"))).await
    }

    async fn change(
        &self,
        sku: &Sku,
        is_kept: bool,
        change: impl FnOnce(Option<Product>) -> Result<Product, Refusal>,
    ) -> Result<Product, Failure> {
        let ledger = self.engine.ledger();
        let edition = ledger.begin_edition(rand::random()).await?;
        let stored = ledger.products(vec![sku.clone()]).await?.remove(sku).unwrap_or_default();
        let product = change(stored.json.as_deref().map(Product::from_stored).transpose()?)?.checked()?;
        if let Some(image) = self.images.missing(product.images.iter().cloned().collect()).await?.iter().next() {
            return Err(Refusal::invalid("images", format!("{} has not been uploaded", image.as_str())).into());
        }
        let mut revision = Revision::default();
        revision.add(sku.clone(), is_kept.then(|| product.to_json()), &stored);
        self.publish(revision.fit(edition)?, revision).await?;
        Ok(product)
    }

    /// All or nothing. It then waits some seconds at most for this node's cache and index to show the change.
    pub(super) async fn publish(&self, edition: Edition, revision: Revision) -> Result<(), Failure> {
        let Revision { rows, replaced, .. } = revision;
        let (ledger, mut rows, mut staged) = (self.engine.ledger(), rows.into_iter(), Vec::new());
        let published = loop {
            let (mut part, mut bytes) = (Vec::new(), 0);
            while let Some(row) =
                (part.len() < ROWS_PER_WRITE && bytes < BYTES_PER_WRITE).then(|| rows.next()).flatten()
            {
                bytes += row.json.as_ref().map_or(0, String::len);
                part.push(row);
            }
            if part.is_empty() {
                return Ok(());
            }
            if rows.len() == 0 {
                break ledger.publish_products(edition, part).await;
            }
            staged.extend(part.iter().map(|row| (edition.id, row.sku.clone())));
            // Even if its commit is in doubt, nothing has been published.
            if let Err(fault) = ledger.stage_products(edition, part).await {
                break Err(if fault.kind() == FaultKind::Unknown {
                    Fault::new(FaultKind::Unavailable, fault)
                } else {
                    fault
                });
            }
        };
        match &published {
            Ok(version) => {
                self.outbox.note_written(*version);
                let shown = async { self.outbox.progress.reach(*version).await.and(self.search.reach(*version).await) };
                let _ = tokio::join!(shown, self.discard(replaced));
            }
            Err(fault) if fault.kind() == FaultKind::Unknown => {}
            Err(_) => drop(self.discard(staged).await),
        }
        Ok(published.map(drop)?)
    }

    /// Removes what imports that were cut short left behind. No answer depends on it.
    pub(super) async fn sweep(&self) -> Result<(), Fault> {
        loop {
            match self.engine.ledger().abandoned_products(64 * ROWS_PER_WRITE).await? {
                rows if rows.is_empty() => return Ok(()),
                rows => self.discard(rows).await?,
            }
        }
    }

    async fn discard(&self, mut rows: Vec<(i64, Sku)>) -> Result<(), Fault> {
        rows.sort_by_key(|(edition, _)| *edition);
        for part in rows.chunks(ROWS_PER_WRITE) {
            self.engine.ledger().discard_products(part.to_vec()).await?;
        }
        Ok(())
    }
}
