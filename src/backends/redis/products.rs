//! Products that one node has read from the ledger, kept for the others.

use std::sync::{Arc, LazyLock};

use futures_util::future::try_join_all;
use redis::{Script, ScriptInvocation};

use super::{
    gate::RedisGate,
    shards::{SHARDS, Shards},
};
use crate::backends::Outage;

/// A key names one state of one product, so this bounds only the memory that is used.
const LIFE_SECONDS: u32 = 600;

static GET: LazyLock<Script> = LazyLock::new(|| Script::new("return redis.call('MGET', unpack(KEYS))"));
/// With `pcall`, a server that is full does not count as down, which would take the gate with it.
static SET: LazyLock<Script> = LazyLock::new(|| {
    Script::new("for i, key in ipairs(KEYS) do redis.pcall('SET', key, ARGV[i + 1], 'EX', ARGV[1]) end return {}")
});

impl RedisGate {
    /// Of up to some thousands of keys, those that are there, each with its text.
    pub async fn products(&self, keys: &[String]) -> Result<Vec<(String, String)>, Outage> {
        let get = |shards: Arc<Shards>| async move {
            let found =
                on_shards(&shards, keys.iter().map(|key| (key, None)).collect(), || GET.prepare_invoke()).await?;
            Ok(found.into_iter().filter_map(|(key, text)| Some((key.clone(), text?))).collect())
        };
        self.circuit.call(self.call_time_max, get).await
    }

    pub async fn keep_products(&self, products: &[(String, &str)]) -> Result<(), Outage> {
        let set = |shards: Arc<Shards>| async move {
            let entries = products.iter().map(|(key, text)| (key, Some(*text))).collect();
            on_shards(&shards, entries, || SET.arg(LIFE_SECONDS)).await.map(drop)
        };
        self.circuit.call(self.call_time_max, set).await
    }
}

/// Runs the script once for each shard that has any of the keys, and pairs its answers with them.
async fn on_shards<'a>(
    shards: &Shards,
    entries: Vec<(&'a String, Option<&str>)>,
    script: fn() -> ScriptInvocation<'static>,
) -> anyhow::Result<Vec<(&'a String, Option<String>)>> {
    let mut by_shard: [_; SHARDS] = std::array::from_fn(|_| (Vec::new(), script()));
    for (key, text) in entries {
        let shard = key.bytes().map(usize::from).sum::<usize>() % SHARDS;
        let (keys, script) = &mut by_shard[shard];
        script.key(format!("{}:product:{key}", shards.stem(shard))).arg(text);
        keys.push(key);
    }
    let run = |(keys, script): (Vec<_>, _)| async move {
        let texts: Vec<Option<String>> = shards.connection.run(&script).await?;
        anyhow::Ok(keys.into_iter().zip(texts))
    };
    let answers = try_join_all(by_shard.into_iter().filter(|(keys, _)| !keys.is_empty()).map(run)).await?;
    Ok(answers.into_iter().flatten().collect())
}
