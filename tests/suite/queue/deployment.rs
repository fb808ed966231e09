//! A ledger, its queues and an `api` node. Nothing is consumed until a case adds a worker.

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::tap::Tap;
use crate::{
    binary::process::{Folder, KNOWN_SECRETS, SERVE, Server},
    harness::{ADMIN_KEY, Answer, Call, Node, PATIENCE, REQUESTS_AT_ONCE, SALE, Site, Stack, eventually},
    servers::{Database, RabbitMq, SqlKind},
};

pub struct Deployment {
    pub api: Node,
    pub stack: Stack,
    pub database: Database,
    flags: Vec<String>,
    folder: Folder,
}

/// A queued claim, as its buyer holds it.
pub struct Ticket {
    pub location: String,
    buyer: String,
}

impl Deployment {
    /// The flags are the `api` node's alone.
    pub async fn start(api_flags: &[&str]) -> Self {
        let amqp = RabbitMq::shared().await.url();
        Self::on(Database::fresh(SqlKind::Postgres).await, &amqp, api_flags).await
    }

    pub async fn on(database: Database, amqp: &str, api_flags: &[&str]) -> Self {
        let flags = vec![format!("--ledger={}", database.url()), format!("--amqp={amqp}")];
        let stack = Stack::with_flags(flags.clone());
        let api = api_flags.iter().fold(stack.node().flag("--role=api"), |node, flag| node.flag(flag)).start().await;
        Self { api, stack, database, flags, folder: Folder::new() }
    }

    pub async fn another_api(&self) -> Node {
        self.stack.node().flag("--role=api").start().await
    }

    pub async fn worker(&self) -> Node {
        self.stack.node().flag("--role=worker").start().await
    }

    /// For a case that kills it or reads its log.
    pub async fn worker_process(&self) -> Server {
        Server::start(self.folder.command(&SERVE).arg("--role=worker").args(&self.flags).envs(KNOWN_SECRETS)).await
    }

    /// What `doorbuster dead-letters` prints.
    pub async fn dead_letters(&self, arguments: &[&str]) -> String {
        let (url, key) = (self.api.url(), ADMIN_KEY);
        self.folder
            .run(&[&["dead-letters"], arguments, &["--url", &url, "--admin-key", key]].concat())
            .await
            .succeeded()
    }

    pub async fn tap(&self, broker: &RabbitMq) -> Tap {
        Tap::on(broker, &self.database.sql("SELECT id FROM ledger_identity").await).await
    }

    pub async fn count(&self, table: &str) -> usize {
        self.database.sql(&format!("SELECT count(*) FROM {table}")).await.parse().unwrap()
    }

    pub async fn until_orders(&self, count: usize) {
        let ledger = self.api.ledger();
        let placed = async || ledger.sale(SALE.parse().unwrap()).await.unwrap().unwrap().orders_placed;
        eventually(&format!("there are {count} orders"), async || placed().await >= count as i64).await;
        assert_eq!(self.count("orders").await, count);
    }

    /// From now on, a transaction that stores an order which meets the condition fails at its commit, with this
    /// PostgreSQL error.
    pub async fn fail_orders(&self, condition: &str, error: &str) {
        self.check_orders(&format!("IF {condition} THEN RAISE {error}; END IF;")).await;
        let trigger = "CREATE CONSTRAINT TRIGGER checked AFTER INSERT ON orders DEFERRABLE INITIALLY DEFERRED \
                       FOR EACH ROW EXECUTE FUNCTION check_order()";
        self.database.sql(trigger).await;
    }

    pub async fn mend_ledger(&self) {
        self.check_orders("").await;
    }

    async fn check_orders(&self, check: &str) {
        let head = "CREATE OR REPLACE FUNCTION check_order() RETURNS trigger LANGUAGE plpgsql";
        self.database.sql(&format!("{head} AS $$ BEGIN {check} RETURN NULL; END $$")).await;
    }

    pub async fn queue(&self, buyer: &str) -> Ticket {
        self.queue_with(buyer, |purchase| purchase).await
    }

    /// The purchase, as `change` alters it, must be answered 202.
    pub async fn queue_with(&self, buyer: &str, change: impl FnOnce(Call) -> Call) -> Ticket {
        let answer = change(self.api.buyer(buyer).buy()).once().await.unwrap();
        Ticket::of(&answer, buyer)
    }

    /// `None` if the answer is `busy`.
    pub async fn try_to_queue(&self, buyer: &str) -> Option<Ticket> {
        let answer = self.api.buyer(buyer).buy().once().await.unwrap();
        (answer.code() != "busy").then(|| Ticket::of(&answer, buyer))
    }

    pub async fn queue_crowd(&self, size: usize) -> Vec<Ticket> {
        let queue = async |number| self.queue(&format!("buyer-{number}")).await;
        stream::iter(0..size).map(queue).buffered(REQUESTS_AT_ONCE).collect().await
    }
}

impl Ticket {
    fn of(answer: &Answer, buyer: &str) -> Self {
        assert_eq!(answer.status, 202, "{}", answer.text);
        Self { location: answer.header("location").to_owned(), buyer: buyer.to_owned() }
    }

    pub async fn poll(&self, site: &Site, query: &str) -> Answer {
        site.buyer(&self.buyer).get(&format!("{}{query}", self.location)).once().await.unwrap()
    }

    /// Long-polls until there is a final answer.
    pub async fn outcome(&self, site: &Site) -> Answer {
        let wait = async {
            loop {
                let answer = self.poll(site, "?wait=30").await;
                if answer.status != 202 {
                    return answer;
                }
            }
        };
        tokio::time::timeout(PATIENCE, wait).await.expect("the claim stayed queued")
    }
}

/// The order that each ticket ends in.
pub async fn orders_of(tickets: &[Ticket], site: &Site) -> Vec<Value> {
    let order = async |ticket: &Ticket| ticket.outcome(site).await.ok();
    let orders: Vec<_> = stream::iter(tickets).map(order).buffered(REQUESTS_AT_ONCE).collect().await;
    assert!(orders.iter().zip(tickets).all(|(order, ticket)| order["buyer"] == ticket.buyer));
    orders
}
