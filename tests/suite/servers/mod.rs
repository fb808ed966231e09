//! Real servers, private to the test process, in temporary folders on loopback.
//!
//! Ordinary cases use the `shared` server of each kind. A case that kills, freezes, reconfigures or counts starts its
//! own. Each server dereferences to its [`Daemon`].
#![allow(dead_code, unused_imports, reason = "each suite uses a part, and the slow ones are behind a feature")]

mod certificates;
mod daemon;
mod folder;
mod lifetimes;
mod opensearch;
mod ports;
mod programs;
mod proxy;
mod rabbitmq;
mod rabbitmq_cluster;
mod redis;
mod redis_sets;
mod replicas;
mod smtp;
mod sql;

pub use self::{
    certificates::Certificates,
    daemon::Daemon,
    folder::ServerFolder,
    opensearch::OpenSearch,
    ports::Port,
    programs::{output_of, peer, program},
    proxy::{Caught, Loss, Proxy},
    rabbitmq::RabbitMq,
    rabbitmq_cluster::RabbitMqCluster,
    redis::Redis,
    redis_sets::{RedisCluster, Sentinels},
    replicas::{Replicated, Replication},
    smtp::{MailServer, Received},
    sql::{Database, SqlKind, SqlServer},
};
