//! The debts of rate limits, added up over all nodes.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures_util::future::try_join_all;
use redis::Script;

use super::{
    gate::RedisGate,
    shards::{SHARDS, Shards},
};
use crate::backends::{Outage, Spending};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("rates.lua")));

impl RedisGate {
    /// Adds each cost to its key's debt, and gives each key with the debt that it then has.
    pub async fn add_debts(&self, spending: &[Spending]) -> Result<Vec<(u64, Duration)>, Outage> {
        let add = |shards: Arc<Shards>| async move {
            let debts = try_join_all((0..SHARDS).map(|shard| add_on_shard(&shards, shard, spending))).await?;
            Ok(debts.concat())
        };
        self.circuit.call(self.call_time_max, add).await
    }
}

async fn add_on_shard(shards: &Shards, shard: usize, all: &[Spending]) -> anyhow::Result<Vec<(u64, Duration)>> {
    let spending: Vec<_> = all.iter().filter(|spent| spent.key as usize % SHARDS == shard).collect();
    if spending.is_empty() {
        return Ok(Vec::new());
    }
    let (mut script, stem) = (SCRIPT.prepare_invoke(), shards.stem(shard));
    for Spending { key, cost, debt_max } in &spending {
        script.key(format!("{stem}:rate:{key:x}")).arg(cost.as_millis() as u64).arg(debt_max.as_millis() as u64);
    }
    let debts_ms: Vec<u64> = shards.connection.run(&script).await?;
    Ok(spending.iter().map(|spent| spent.key).zip(debts_ms.into_iter().map(Duration::from_millis)).collect())
}
