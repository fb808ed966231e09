//! Redis: standalone, behind Sentinel, or as a Cluster.

mod connection;
mod gate;
mod rates;
mod shards;

pub use gate::RedisGate;
