//! The products of each sale's items, gathered once for the crowd that views it.

use std::{sync::Arc, time::Duration};

use doorbuster_core::{Sale, SaleId};
use moka::future::Cache;
use tokio::{sync::Mutex, time::timeout};

use super::{ProductJson, cache::ProductCache, stable_hash};

const BYTES_MAX: u64 = 32 << 20;
/// A sale's view does not depend on the ledger. Past this, it shows the products that it showed last.
const LOAD_TIME_MAX: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SaleProducts {
    /// By the item's position.
    pub products: Vec<Option<ProductJson>>,
    /// Differs whenever the products do, and is 0 if there are none.
    pub print: u64,
    catalog_version: i64,
}

pub(super) struct SaleProductCache {
    sales: Cache<SaleId, Arc<SaleProducts>>,
    gathering: Mutex<()>,
}

impl SaleProductCache {
    pub fn new() -> Self {
        let weigh = |_: &SaleId, sale: &Arc<SaleProducts>| {
            let texts = sale.products.iter().flatten().map(|json| json.as_str().len());
            (size_of_val(&sale.products[..]) + texts.sum::<usize>()) as u32
        };
        Self { sales: Cache::builder().max_capacity(BYTES_MAX).weigher(weigh).build(), gathering: Mutex::new(()) }
    }

    pub async fn get(
        &self,
        sale: &Sale,
        catalog_version: i64,
        source: Option<&ProductCache>,
    ) -> Option<Arc<SaleProducts>> {
        // A sale's items are only ever added to.
        let is_current = |known: &Arc<SaleProducts>| {
            known.catalog_version == catalog_version && known.products.len() >= sale.items.len()
        };
        let known = self.sales.get(&sale.id).await;
        let Some(source) = source.filter(|_| !known.as_ref().is_some_and(is_current)) else { return known };
        let gather = async {
            let _turn = self.gathering.lock().await;
            if let Some(gathered) = self.sales.get(&sale.id).await.filter(is_current) {
                return Some(gathered);
            }
            let products = source.all_known(sale.items.iter().map(|item| &item.sku)).await.ok()?;
            let print = products.iter().flatten().fold(0, |print, json| print ^ stable_hash(json.as_str()));
            let gathered = Arc::new(SaleProducts { products, print, catalog_version });
            self.sales.insert(sale.id.clone(), gathered.clone()).await;
            Some(gathered)
        };
        Box::pin(timeout(LOAD_TIME_MAX, gather)).await.ok().flatten().or(known)
    }
}
