//! One case's part of a Redis, and what is stored there.

use std::collections::BTreeMap;

use redis::{AsyncCommands, aio::MultiplexedConnection};

use crate::{
    harness::{SALE, eventually},
    servers::{Redis, RedisCluster, Sentinels},
};

pub const SHARDS: usize = 12;
const PROLONGED_SECONDS: i64 = 600;

pub struct Keyspace<'a> {
    pub url: String,
    pub primaries: Vec<&'a Redis>,
    pub prefix: String,
}

pub trait Topology {
    fn keyspace(&self) -> Keyspace<'_>;
}

impl Topology for Redis {
    fn keyspace(&self) -> Keyspace<'_> {
        Keyspace::new(self.url(), vec![self])
    }
}

impl Topology for Sentinels {
    fn keyspace(&self) -> Keyspace<'_> {
        Keyspace::new(self.url(), vec![&self.primary])
    }
}

impl Topology for RedisCluster {
    fn keyspace(&self) -> Keyspace<'_> {
        Keyspace::new(self.url(), self.nodes.iter().collect())
    }
}

impl<'a> Keyspace<'a> {
    fn new(url: String, primaries: Vec<&'a Redis>) -> Self {
        Self { url, primaries, prefix: format!("case-{:016x}", rand::random::<u64>()) }
    }

    pub fn flags(&self) -> Vec<String> {
        vec![format!("--redis={}", self.url), format!("--prefix={}", self.prefix)]
    }

    /// For each primary, the permits for [`SALE`]'s item at this position on each shard that knows it.
    pub async fn shares(&self, position: usize) -> Vec<Vec<i64>> {
        let mut all = Vec::new();
        for primary in &self.primaries {
            let (mut connection, mut shares) = (connect(primary).await, Vec::new());
            let keys: Vec<String> = connection.keys(format!("{}:*:permits", self.prefix)).await.unwrap();
            for key in keys {
                let share: Option<i64> = connection.hget(key, format!("{SALE}/{position}")).await.unwrap();
                shares.extend(share);
            }
            all.push(shares);
        }
        all
    }

    /// Of the first item. `None` unless every shard knows it.
    pub async fn permits(&self) -> Option<i64> {
        let shares = self.shares(0).await.concat();
        assert!(shares.iter().all(|share| *share >= 0), "{shares:?}");
        (shares.len() == SHARDS).then(|| shares.iter().sum())
    }

    pub async fn until_permits(&self, count: i64) {
        eventually(&format!("there are {count} permits"), async || self.permits().await == Some(count)).await;
    }

    /// Every key on the servers, whoever wrote it, with its time to live as `PTTL` gives it.
    pub async fn all_keys(&self) -> BTreeMap<String, i64> {
        let mut lives = BTreeMap::new();
        for primary in &self.primaries {
            let mut connection = connect(primary).await;
            for key in connection.keys::<_, Vec<String>>("*").await.unwrap() {
                lives.insert(key.clone(), connection.pttl(key).await.unwrap());
            }
        }
        lives
    }

    /// Keys last only seconds, which a case on a loaded machine may need between two steps.
    pub async fn prolong(&self) {
        for primary in &self.primaries {
            let mut connection = connect(primary).await;
            for key in connection.keys::<_, Vec<String>>(format!("{}:*", self.prefix)).await.unwrap() {
                let _: bool = connection.expire(key, PROLONGED_SECONDS).await.unwrap();
            }
        }
    }

    pub async fn on_every_primary(&self, command: &[&str]) {
        for primary in &self.primaries {
            assert_eq!(primary.call(command).await, "OK");
        }
    }
}

async fn connect(server: &Redis) -> MultiplexedConnection {
    let patient = redis::AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    redis::Client::open(server.url()).unwrap().get_multiplexed_async_connection_with_config(&patient).await.unwrap()
}
