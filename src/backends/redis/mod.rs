//! Redis: standalone, behind Sentinel, or as a Cluster.

mod connection;
mod gate;
mod products;
mod rates;
mod shards;

pub use gate::RedisGate;
