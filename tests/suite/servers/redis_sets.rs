//! Redis under Sentinel, and as a Cluster.

use tokio::sync::OnceCell;

use super::{Port, Redis, output_of, program};
use crate::harness::eventually;

const PRIMARIES: usize = 3;
/// Short enough for a quick failover, and long enough that a loaded machine does not cause one.
const DOWN_AFTER_MILLISECONDS: u32 = 3000;

/// The fields name the roles at the start.
pub struct Sentinels {
    pub primary: Redis,
    pub replica: Redis,
    pub sentinels: Vec<Redis>,
}

pub struct RedisCluster {
    /// The three primaries, then any replicas.
    pub nodes: Vec<Redis>,
    _bus_ports: Vec<Port>,
}

impl Sentinels {
    pub const PRIMARY_NAME: &str = "shop";

    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Sentinels> = OnceCell::const_new();
        SHARED.get_or_init(Self::start).await
    }

    /// Returns once a failover could succeed.
    pub async fn start() -> Self {
        let (name, primary) = (Self::PRIMARY_NAME, Redis::start().await);
        let replica = Redis::start_with(&[&format!("replicaof 127.0.0.1 {}", primary.port())]).await;
        eventually("the replica follows", async || replica.info("master_link_status").await == "up").await;
        let settings = format!(
            "sentinel monitor {name} 127.0.0.1 {} 2\nsentinel down-after-milliseconds {name} \
             {DOWN_AFTER_MILLISECONDS}\nsentinel failover-timeout {name} 5000",
            primary.port()
        );
        let mut sentinels = Vec::new();
        for _ in 0..3 {
            sentinels.push(Redis::launch(Port::reserve(), &[&settings], &["--sentinel"]).await);
        }
        for sentinel in &sentinels {
            let knows_all = async || sentinel.info("master0").await.ends_with("slaves=1,sentinels=3");
            eventually("the sentinels know each other", knows_all).await;
        }
        Self { primary, replica, sentinels }
    }

    pub fn url(&self) -> String {
        let urls = self.sentinels.iter().map(|sentinel| format!("{}?sentinel={}", sentinel.url(), Self::PRIMARY_NAME));
        urls.collect::<Vec<_>>().join(",")
    }
}

impl RedisCluster {
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<RedisCluster> = OnceCell::const_new();
        SHARED.get_or_init(Self::start).await
    }

    pub async fn start() -> Self {
        Self::launch(0).await
    }

    /// Each primary has one.
    pub async fn start_with_replicas() -> Self {
        Self::launch(1).await
    }

    async fn launch(replicas_each: usize) -> Self {
        let bus_ports: Vec<_> = (0..PRIMARIES * (1 + replicas_each)).map(|_| Port::reserve()).collect();
        let mut nodes = Vec::new();
        for bus in &bus_ports {
            // Without the pings, a replica of an idle primary has no offset and is not listed to clients.
            let settings = format!(
                "cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout {DOWN_AFTER_MILLISECONDS}\n\
                 repl-ping-replica-period 1"
            );
            nodes.push(Redis::start_with(&[&settings]).await);
        }
        let mut create = nodes[0].folder().command(program("redis-cli", "redis-tools"));
        create.args(["--cluster", "create"]).args(nodes.iter().map(|node| format!("127.0.0.1:{}", node.port())));
        create.args(["--cluster-yes", "--cluster-replicas", &replicas_each.to_string()]);
        output_of(create).await.unwrap();
        for node in &nodes {
            let is_whole = async || node.call(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok");
            eventually("the cluster is whole", is_whole).await;
        }
        for replica in &nodes[PRIMARIES..] {
            eventually("the replicas follow", async || replica.info("master_link_status").await == "up").await;
        }
        Self { nodes, _bus_ports: bus_ports }
    }

    pub fn url(&self) -> String {
        self.nodes.iter().map(Redis::url).collect::<Vec<_>>().join(",")
    }
}
