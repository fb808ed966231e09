//! The driver of every case: nodes on the given servers, with a sale open and a crowd buying.

use std::{collections::BTreeSet, sync::Arc};

use doorbuster_ledger::{Ledger, Server};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    books::Books,
    checker::broken_promises,
    client::Client,
    closing,
    crowd::{self, Crowd, GONE},
    figures::{self, Marks},
    history::{Asked, Exchange, Purchase, Told, now_ms},
    node::Node,
};
use crate::harness::eventually;

/// A case runs half a dozen processes, whose own deadlines would pass on a machine that ran many more.
static TURNS: Semaphore = Semaphore::const_new(3);

/// About a second of selling.
pub const A_FEW: usize = 40;

/// A turn to run, which is taken before any server is started.
pub struct Case {
    name: String,
    _turn: SemaphorePermit<'static>,
}

/// URLs as the flags take them. With no ledger there is one node; with RabbitMQ, two for the API and then two workers;
/// and otherwise two that do everything.
#[derive(Default)]
pub struct Plan {
    pub ledger: Option<String>,
    pub redis: Option<String>,
    pub amqp: Option<String>,
    /// Another way to the same ledger.
    pub ledger_of_first_node: Option<String>,
    pub claim_timeout_seconds: Option<u32>,
}

pub struct Shop<'a> {
    /// Those that serve the API come first.
    pub nodes: Vec<Node>,
    pub client: Arc<Client>,
    pub plan: Plan,
    case: &'a Case,
    crowd: Crowd,
    marks: Marks,
}

impl Case {
    pub async fn named(name: impl Into<String>) -> Self {
        // Each waiting buyer is a connection.
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        Self { name: name.into(), _turn: TURNS.acquire().await.unwrap() }
    }

    /// Returns once every node is selling.
    pub async fn open(&self, plan: Plan) -> Shop<'_> {
        let mut nodes = plan.nodes();
        for node in &mut nodes {
            node.start().await;
        }
        let sites = nodes.iter().filter(|node| node.role != "worker").map(|node| node.site.clone());
        let client = Arc::new(Client::new(sites.collect()));
        client.sites[0].operator().create(&crowd::sale()).await.created();
        sell_the_only_unit(&client).await;

        let crowd = Crowd::arrive(client.clone());
        let mut shop = Shop { nodes, client, plan, case: self, crowd, marks: Marks::default() };
        shop.until_whole().await;
        shop.marks.began_ms = now_ms();
        shop
    }
}

impl Plan {
    pub fn on(ledger: String) -> Self {
        Self { ledger: Some(ledger), ..Self::default() }
    }

    fn nodes(&self) -> Vec<Node> {
        let roles: &[_] = match (&self.ledger, &self.amqp) {
            (None, _) => &["all"],
            (Some(_), None) => &["all", "all"],
            (Some(_), Some(_)) => &["api", "api", "worker", "worker"],
        };
        let node = |(index, role): (usize, &&'static str)| {
            let settings = [
                ("ledger", self.ledger_of_first_node.clone().filter(|_| index == 0).or(self.ledger.clone())),
                ("redis", self.redis.clone()),
                ("amqp", self.amqp.clone()),
                ("claim-timeout-seconds", self.claim_timeout_seconds.map(|seconds| seconds.to_string())),
            ];
            Node::new(
                role,
                settings.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))).collect(),
            )
        };
        roles.iter().enumerate().map(node).collect()
    }
}

impl Shop<'_> {
    pub fn api_nodes(&self) -> &[Node] {
        &self.nodes[..self.client.sites.len()]
    }

    /// Waits on the exchanges that begin from now on.
    pub async fn until(&self, what: &str, holds: impl Fn(&[Exchange]) -> bool) {
        let start = self.client.history().len();
        eventually(what, async || holds(&self.client.history()[start..])).await;
    }

    pub async fn until_sold(&self, orders: usize) {
        self.until(&format!("{orders} more orders are won"), |recent| orders_won(recent) >= orders).await;
    }

    pub async fn until_each_api_node(&self, what: &str, holds: impl Fn(&Exchange) -> bool) {
        let is_seen = |recent: &[Exchange], node| recent.iter().any(|one| one.node == node && holds(one));
        let what = format!("each node {what}");
        self.until(&what, |recent| (0..self.api_nodes().len()).all(|node| is_seen(recent, node))).await;
    }

    pub async fn until_claims_go_straight_to_the_writer(&self) {
        self.until_each_api_node("sells with no ticket", |exchange| exchange.is_attempt() && exchange.won().is_some())
            .await;
        self.until_sold(A_FEW).await;
    }

    /// Those given so far.
    pub async fn until_tickets_are_answered(&self) {
        let given = self.client.history().iter().filter_map(Exchange::ticket).map(str::to_owned).collect();
        let mut open: BTreeSet<String> = given;
        eventually("every ticket is answered", async || {
            for exchange in self.client.history().iter().filter(|exchange| exchange.told.is_final()) {
                if let Asked::Poll(_, ticket) = &exchange.asked {
                    open.remove(ticket);
                }
            }
            open.is_empty()
        })
        .await;
    }

    /// Its position, once there is exactly one.
    pub async fn node_that_runs_the_jobs(&self) -> usize {
        let mut holders = Vec::new();
        eventually("one node runs the jobs", async || {
            holders.clear();
            for (index, node) in self.nodes.iter().enumerate() {
                holders.extend((node.metric("runs_jobs").await == Some(1.0)).then_some(index));
            }
            holders.len() == 1
        })
        .await;
        holders[0]
    }

    /// What starts the names of this shop's keys and queues.
    pub async fn namespace(&self) -> String {
        format!("doorbuster:{}", self.ledger().await.identity(String::new()).await.unwrap())
    }

    pub async fn books(&self) -> Books {
        Books::read(&self.ledger().await).await
    }

    /// The figures then show how long the slowest node took to sell again.
    pub fn note_ledger_is_back(&mut self) {
        self.marks.ledger_back_ms = Some(now_ms());
    }

    /// Every node uses every server, and sells.
    pub async fn until_whole(&self) {
        self.until_each_api_node("sells", |exchange| exchange.won().is_some()).await;
        if self.plan.amqp.is_some() {
            self.until_each_api_node("queues claims", |exchange| exchange.ticket().is_some()).await;
            self.nodes[0].until_metric("workers", 2.0).await;
        }
        if self.plan.redis.is_some() {
            for node in self.api_nodes() {
                let granted = async || node.metric("permits_total{outcome=\"granted\"}").await.unwrap();
                let before = granted().await;
                eventually("each node takes permits", async || granted().await > before).await;
            }
        }
        self.node_that_runs_the_jobs().await;
        self.until_sold(A_FEW / 2).await;
    }

    /// Gives the history, which broke no promise.
    pub async fn close(self) -> Vec<Exchange> {
        let client = self.client.clone();
        let broken = self.close_and_list_broken_promises().await;
        assert!(broken.is_empty(), "promises were broken:\n{}", broken.join("\n"));
        client.history().clone()
    }

    pub async fn close_and_list_broken_promises(mut self) -> Vec<String> {
        self.until_whole().await;
        self.marks.ended_ms = now_ms();
        self.crowd.disperse().await;
        figures::print(&self.case.name, &self.client.history(), &self.marks);

        let ledger = self.ledger().await;
        closing::sell_what_is_left(&self.client, &ledger).await;
        closing::ask_everything_again(&self.client).await;
        let books = Books::read(&ledger).await;
        let broken = broken_promises(&self.client.history(), &books);
        if !broken.is_empty() {
            self.print_logs();
        }
        broken
    }

    async fn ledger(&self) -> Ledger {
        let Some(urls) = &self.plan.ledger else { return self.nodes[0].folder.ledger().await };
        let urls: Vec<_> = urls.split(',').map(|url| url.parse().unwrap()).collect();
        Ledger::open_existing(Arc::new(Server::new(&urls).unwrap())).await.unwrap()
    }

    fn print_logs(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            println!("--- node {index} ({})\n{}", node.role, node.log_tail());
        }
    }
}

impl Drop for Shop<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_logs();
        }
    }
}

pub fn orders_won(history: &[Exchange]) -> usize {
    history.iter().filter_map(Exchange::won).collect::<BTreeSet<_>>().len()
}

async fn sell_the_only_unit(client: &Client) {
    let purchase = Purchase::keyed("early-bird", GONE, 1);
    eventually("the only unit is paid for", async || match client.buy(0, purchase.clone()).await {
        Told::Order(order, _) => matches!(client.pay(0, &purchase, order).await, Told::Order(..)),
        _ => false,
    })
    .await;
}
