//! The Redis gate, on a standalone server, a Sentinel set and a three-primary Cluster.

/// Makes each `async fn(&Keyspace)` a test per topology, on `shared` servers or on ones that it must `start`.
macro_rules! on_every_topology {
    ($source:ident: $($case:ident),+ $(,)?) => {
        on_every_topology!(@standalone, Redis, $source: $($case),+);
        on_every_topology!(@sentinel, Sentinels, $source: $($case),+);
        on_every_topology!(@cluster, RedisCluster, $source: $($case),+);
    };
    (@$topology:ident, $servers:ident, $source:ident: $($case:ident),+) => {
        mod $topology {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                use $crate::gate::keyspace::Topology;
                super::$case(&$crate::servers::$servers::$source().await.keyspace()).await;
            }
        )+}
    };
}

mod borrowing;
mod keyspace;
mod nodes;
mod permits;
mod taker;
mod whole_server;
