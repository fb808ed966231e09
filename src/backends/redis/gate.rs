//! The gate on Redis: each item's permits, split over shards.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::ensure;
use async_trait::async_trait;
use doorbuster_core::{Moment, Tag};
use foldhash::HashSet;
use futures_util::future::try_join_all;
use url::Url;

use super::{
    connection::Target,
    shards::{Operation, SHARDS, Shards, home_shard},
};
use crate::backends::{
    Gate, ItemKey, Outage, PermitRequest,
    circuit::{Circuit, within},
};

pub struct RedisGate {
    target: Target,
    namespace: String,
    pub(super) call_time_max: Duration,
    pub(super) circuit: Circuit<Shards>,
}

/// A request on its way through the shards.
struct Asking<'a> {
    request: &'a PermitRequest,
    item: String,
    borrowed: i64,
    is_granted: bool,
}

impl RedisGate {
    /// Every key starts with `namespace`.
    pub async fn connect(urls: &[Url], namespace: &str, call_time_max: Duration) -> anyhow::Result<Self> {
        let target = Target::new(urls)?;
        let circuit = Circuit::new("Redis", connect(&target, namespace, call_time_max).await?);
        Ok(Self { target, namespace: namespace.to_owned(), call_time_max, circuit })
    }

    /// Reconnects after each failure, until it is dropped.
    pub async fn keep_connected(&self) {
        self.circuit.keep(|| connect(&self.target, &self.namespace, self.call_time_max)).await;
    }
}

async fn connect(target: &Target, namespace: &str, time_max: Duration) -> anyhow::Result<Shards> {
    let shards = Shards { connection: target.connect().await?, namespace: namespace.to_owned() };
    // Taking for nobody still writes, so this fails on a replica, and on a cluster with a shard missing.
    let probes = (0..SHARDS).map(|shard| shards.run(shard, Operation::Take, Moment::EPOCH, Vec::<i64>::new()));
    within(time_max, try_join_all(probes)).await?;
    Ok(shards)
}

#[async_trait]
impl Gate for RedisGate {
    async fn take(&self, requests: &[PermitRequest], now: Moment) -> Result<Vec<bool>, Outage> {
        let ask = |request| Asking { request, item: field(&request.item), borrowed: 0, is_granted: false };
        let mut asking: Vec<Asking<'_>> = requests.iter().map(ask).collect();
        let take = |shards: Arc<Shards>| async move {
            take_at_home(&shards, &mut asking, now, |_| true).await?;
            borrow(&shards, &mut asking, now).await?;
            take_at_home(&shards, &mut asking, now, |asking| asking.borrowed > 0).await?;
            // A buyer's repeats go on with the claim that borrowed, as they would have at home.
            let granted: HashSet<_> =
                asking.iter().filter(|asking| asking.is_granted).map(|asking| asking.request.buyer).collect();
            Ok(requests.iter().map(|request| granted.contains(&request.buyer)).collect())
        };
        self.circuit.call(self.call_time_max, take).await
    }

    async fn settle(&self, buyers: &[Tag], now: Moment) -> Result<(), Outage> {
        let mut by_shard: BTreeMap<usize, Vec<i64>> = BTreeMap::new();
        for buyer in buyers {
            by_shard.entry(home_shard(*buyer)).or_default().push(buyer.0);
        }
        let settle = |shards: Arc<Shards>| async move {
            let calls = by_shard.into_iter().map(|(shard, buyers)| shards.run(shard, Operation::Settle, now, buyers));
            try_join_all(calls).await.map(drop)
        };
        self.circuit.call(self.call_time_max, settle).await
    }

    /// A claim that takes a permit between the count and the reset is not counted, which errs towards too many.
    async fn reset(&self, available: &[(ItemKey, i64)], now: Moment) -> Result<(), Outage> {
        let items: Vec<_> = available.iter().map(|(item, _)| field(item)).collect();
        let reset = |shards: Arc<Shards>| async move {
            let waiting =
                try_join_all((0..SHARDS).map(|shard| shards.run(shard, Operation::Waiting, now, &items))).await?;
            let permits: Vec<_> = (available.iter().enumerate())
                .map(|(item, (_, units))| units - waiting.iter().filter_map(|shard| shard.get(item)).sum::<i64>())
                .collect();
            let resets = (0..SHARDS).map(|shard| {
                let shares: Vec<_> =
                    items.iter().zip(&permits).map(|(item, total)| (item, share(*total, shard))).collect();
                shards.run(shard, Operation::Reset, now, shares)
            });
            try_join_all(resets).await.map(drop)
        };
        self.circuit.call(self.call_time_max, reset).await
    }

    fn is_up(&self) -> bool {
        self.circuit.connection().is_some()
    }
}

/// One script call per shard takes the permits and notes the buyers.
async fn take_at_home(
    shards: &Shards,
    asking: &mut [Asking<'_>],
    now: Moment,
    is_due: impl Fn(&Asking<'_>) -> bool,
) -> anyhow::Result<()> {
    let mut by_shard: BTreeMap<usize, Vec<&mut Asking<'_>>> = BTreeMap::new();
    for one in asking.iter_mut().filter(|one| is_due(one)) {
        by_shard.entry(home_shard(one.request.buyer)).or_default().push(one);
    }
    let calls = by_shard.into_iter().map(|(shard, group)| async move {
        let claims: Vec<_> =
            group.iter().map(|one| (&one.item, one.request.buyer.0, one.request.units, one.borrowed)).collect();
        let answers = shards.run(shard, Operation::Take, now, claims).await?;
        ensure!(answers.len() == group.len(), "the script gave {} answers to {} claims", answers.len(), group.len());
        group.into_iter().zip(answers).for_each(|(one, answer)| one.is_granted = answer == 1);
        Ok(())
    });
    try_join_all(calls).await.map(drop)
}

/// Gathers what the refused requests lack from one shard after another, down to the last unit. What is too little
/// for anyone goes to the first of them, whose home shard then keeps it.
async fn borrow(shards: &Shards, asking: &mut [Asking<'_>], now: Moment) -> anyhow::Result<()> {
    let mut seen = HashSet::default();
    let mut by_item: BTreeMap<&ItemKey, Vec<&mut Asking<'_>>> = BTreeMap::new();
    for one in asking.iter_mut().filter(|one| !one.is_granted && seen.insert(one.request.buyer)) {
        by_item.entry(&one.request.item).or_default().push(one);
    }
    let wanted: Vec<i64> = by_item.values().map(|group| group.iter().map(|one| one.request.units).sum()).collect();
    let mut lacking: Vec<_> = by_item.keys().map(|item| field(item)).zip(wanted.iter().copied()).collect();
    for shard in 0..SHARDS {
        if lacking.iter().all(|(_, units)| *units == 0) {
            break;
        }
        let lent = shards.run(shard, Operation::Lend, now, &lacking).await?;
        lacking.iter_mut().zip(lent).for_each(|((_, units), lent)| *units -= lent);
    }
    for ((mut group, wanted), (_, lacking)) in by_item.into_values().zip(wanted).zip(lacking) {
        let mut gathered = wanted - lacking;
        for one in &mut group {
            if one.request.units <= gathered {
                one.borrowed = one.request.units;
                gathered -= one.borrowed;
            }
        }
        if let Some(first) = group.iter_mut().find(|one| one.borrowed == 0) {
            first.borrowed = gathered;
        }
    }
    Ok(())
}

fn field(ItemKey(sale, position): &ItemKey) -> String {
    format!("{sale}/{position}")
}

/// The shares of all shards add up to `total`, or to none if it is negative.
fn share(total: i64, shard: usize) -> i64 {
    (total.max(0) + (SHARDS - 1 - shard) as i64) / SHARDS as i64
}
