//! The gate's shards: their keys, and the script that runs on each.

use std::sync::LazyLock;

use doorbuster_core::{Moment, Tag};
use redis::{Script, ToRedisArgs};

use super::connection::Connection;

/// Hash tags whose slots lie evenly spaced, so that a cluster of up to 12 primaries has a shard on each.
const HASH_TAGS: [u16; 12] = [4944, 3740, 3330, 7085, 1296, 4779, 5625, 2821, 8459, 2481, 4692, 506];
pub(super) const SHARDS: usize = HASH_TAGS.len();

/// A note is read in its own period and the next, so a claim that was lost holds its permit for under 4 s.
const PERIOD_MS: i64 = 2000;
const NOTES_LIFE_MS: i64 = 2 * PERIOD_MS;
/// With nobody resetting it, the gate empties and lets everyone go on.
const PERMITS_LIFE_MS: i64 = 2000;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("gate.lua")));

/// What `gate.lua` can do.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    Take,
    Lend,
    Settle,
    Waiting,
    Reset,
}

pub(super) struct Shards {
    pub connection: Connection,
    pub namespace: String,
}

pub(super) fn home_shard(buyer: Tag) -> usize {
    // The low bits are the sale's.
    (buyer.0.cast_unsigned() >> 32) as usize % SHARDS
}

impl Shards {
    /// What every key of the shard starts with.
    pub fn stem(&self, shard: usize) -> String {
        format!("{}:{{{}}}", self.namespace, HASH_TAGS[shard])
    }

    pub async fn run(
        &self,
        shard: usize,
        operation: Operation,
        now: Moment,
        arguments: impl ToRedisArgs,
    ) -> anyhow::Result<Vec<i64>> {
        let (name, life_ms) = match operation {
            Operation::Take => ("take", NOTES_LIFE_MS),
            Operation::Lend => ("lend", 0),
            Operation::Settle => ("settle", 0),
            Operation::Waiting => ("waiting", 0),
            Operation::Reset => ("reset", PERMITS_LIFE_MS),
        };
        let (stem, period) = (self.stem(shard), now.millis() / PERIOD_MS);
        let mut script = SCRIPT.key(format!("{stem}:permits"));
        script.key(format!("{stem}:notes:{period}")).key(format!("{stem}:notes:{}", period - 1));
        script.arg(name).arg(life_ms).arg(arguments);
        self.connection.run(&script).await
    }
}
