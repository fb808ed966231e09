//! Reads products: past the Bloom filter, from memory, then Redis, then the ledger, with one load per missed key.
//!
//! A key holds the SKU's stamp, so an edit invalidates nothing: it leads readers to a new key.

use std::sync::Arc;

use doorbuster_core::Sku;
use foldhash::HashMap;
use futures_util::future::try_join_all;
use moka::future::Cache;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::outbox::Outbox;
use crate::{
    backends::RedisGate,
    engine::{Engine, Failure},
    inbox::Inbox,
};

const BYTES_MAX: u64 = 96 << 20;
/// What the cache itself spends on an entry.
const ENTRY_BYTES: usize = 300;
const LOADS_WAITING_MAX: usize = 16_384;
const KEYS_PER_LOAD: usize = 1024;

/// A [`Product`](super::Product), ready to be sent.
#[derive(Clone, Debug, Serialize)]
pub struct ProductJson(Arc<RawValue>);

impl ProductJson {
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    fn parse(json: &str) -> Option<Self> {
        serde_json::from_str::<Box<RawValue>>(json).ok().map(|json| Self(json.into()))
    }
}

type Key = (Sku, i64);
type Loaded = Result<Option<ProductJson>, Failure>;

pub(super) struct ProductCache {
    engine: Arc<Engine>,
    outbox: Arc<Outbox>,
    redis: Option<Arc<RedisGate>>,
    /// It also remembers that a SKU which passed the filter is no product.
    memory: Cache<Key, Option<ProductJson>, foldhash::quality::RandomState>,
    loads: Inbox<(Key, oneshot::Sender<Loaded>)>,
}

impl ProductCache {
    pub fn new(engine: Arc<Engine>, outbox: Arc<Outbox>, redis: Option<Arc<RedisGate>>) -> Self {
        let weigh = |_: &Key, product: &Option<ProductJson>| {
            (ENTRY_BYTES + product.as_ref().map_or(0, |json| json.as_str().len())) as u32
        };
        let memory = Cache::builder().max_capacity(BYTES_MAX).weigher(weigh).build_with_hasher(Default::default());
        Self { engine, outbox, redis, memory, loads: Inbox::new(LOADS_WAITING_MAX) }
    }

    /// `None` only if there was no such product when this was called, whichever node would have made it.
    pub async fn get(&self, sku: &Sku) -> Loaded {
        if let Some(product) = self.get_known(sku).await? {
            return Ok(Some(product));
        }
        Box::pin(self.outbox.catch_up()).await?;
        self.get_known(sku).await
    }

    /// As of the changes that this node has seen.
    pub async fn all_known(&self, skus: impl Iterator<Item = &Sku>) -> Result<Vec<Option<ProductJson>>, Failure> {
        try_join_all(skus.map(|sku| self.get_known(sku))).await
    }

    pub async fn in_memory(&self, sku: &Sku) -> Option<ProductJson> {
        self.memory.get(&(sku.clone(), self.outbox.stamp(sku)?)).await?
    }

    async fn get_known(&self, sku: &Sku) -> Loaded {
        if self.outbox.progress.get().is_none() {
            Box::pin(self.outbox.progress.reach(0)).await?;
        }
        let Some(stamp) = self.outbox.stamp(sku) else { return Ok(None) };
        let key = (sku.clone(), stamp);
        if let Some(product) = self.memory.get(&key).await {
            return Ok(product);
        }
        let load = async {
            let (reply, answer) = oneshot::channel();
            self.loads.offer((key.clone(), reply))?;
            answer.await.unwrap_or(Err(Failure::Internal))
        };
        Box::pin(self.memory.try_get_with_by_ref(&key, load)).await.map_err(|failure| Failure::clone(&failure))
    }

    /// Takes all the misses that are waiting to Redis in one round, and what is left to the ledger in one statement.
    pub async fn run(&self) {
        let count = |source: &str, keys: usize| {
            self.engine.metrics().product_loads.get_or_create(&[("source", source.to_owned())]).inc_by(keys as u64);
        };
        let name = |(sku, stamp): &Key| format!("{stamp:x}:{sku}");
        loop {
            let mut waiting = self.loads.next_batch(KEYS_PER_LOAD).await;
            if let Some(redis) = &self.redis {
                let names: Vec<_> = waiting.iter().map(|(key, _)| name(key)).collect();
                let found = redis.products(&names).await.unwrap_or_default().into_iter();
                let found: HashMap<_, _> =
                    found.filter_map(|(name, json)| Some((name, ProductJson::parse(&json)?))).collect();
                count("redis", found.len());
                for (key, reply) in waiting.extract_if(.., |(key, _)| found.contains_key(&name(key))) {
                    let _ = reply.send(Ok(found.get(&name(&key)).cloned()));
                }
            }
            if waiting.is_empty() {
                continue;
            }
            count("ledger", waiting.len());
            let stored = self.engine.ledger().products(waiting.iter().map(|((sku, _), _)| sku.clone()).collect()).await;
            let stored = stored.map_err(Failure::from);
            let mut shared = Vec::new();
            for (key, reply) in waiting {
                let json = stored.as_ref().map(|stored| stored.get(&key.0).and_then(|stored| stored.json.as_deref()));
                shared.extend(json.ok().flatten().map(|json| (name(&key), json)));
                let _ = reply.send(json.map(|json| json.and_then(ProductJson::parse)).map_err(Failure::clone));
            }
            if let Some(redis) = &self.redis {
                // The circuit logs a Redis that fails.
                let _ = redis.keep_products(&shared).await;
            }
        }
    }
}
