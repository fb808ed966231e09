//! Three RabbitMQ nodes in one cluster.

use super::RabbitMq;

pub struct RabbitMqCluster {
    pub nodes: [RabbitMq; 3],
}

impl RabbitMqCluster {
    pub async fn start() -> Self {
        let first = RabbitMq::start().await;
        let (second, third) = tokio::join!(first.start_peer(&[]), first.start_peer(&[]));
        for node in [&second, &third] {
            node.control(&["stop_app"]).await;
            node.control(&["join_cluster", &first.node_name()]).await;
            node.control(&["start_app"]).await;
        }
        Self { nodes: [first, second, third] }
    }

    pub fn url(&self) -> String {
        self.nodes.each_ref().map(RabbitMq::url).join(",")
    }

    /// Of a quorum queue that has a member on every node, all of which are running.
    pub async fn leader_of(&self, queue: &str) -> &RabbitMq {
        let queues = self.nodes[0].control(&["list_queues", "name", "leader", "members"]).await;
        let columns = queues.lines().find_map(|line| line.strip_prefix(queue)?.trim().split_once('\t'));
        let (leader, members) = columns.unwrap_or_else(|| panic!("{queue} is not among {queues}"));
        assert!(self.nodes.iter().all(|node| members.contains(&node.node_name())), "{queues}");
        self.nodes.iter().find(|node| node.node_name() == leader).unwrap()
    }
}
