//! Carries requests to the nodes, and records every one with its answer.

use std::{sync::Arc, time::Duration};

use doorbuster::engine::{Engine, Failure};
use doorbuster_core::{CheckoutCommand, Moment, Order, PaymentReport, RefundReport, SaleCommand, SaleEdit};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Answer, Ask, Call, Stamp};
use crate::simulation::{
    machines::{Cluster, Node},
    world::World,
};

const PATIENCE: Duration = Duration::from_secs(20);
const TRIES_MAX: usize = 4;

pub struct Desk {
    pub(super) world: Arc<World>,
    pub(super) cluster: Arc<Cluster>,
    pub(super) calls: Mutex<Vec<Call>>,
}

impl Desk {
    pub fn new(world: Arc<World>, cluster: Arc<Cluster>) -> Self {
        Self { world, cluster, calls: Mutex::default() }
    }

    /// In the order of their answers.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock())
    }

    /// Asks any node.
    pub(super) async fn ask(&self, ask: &Ask) -> Answer {
        self.ask_node(self.world.dice.pick(&self.cluster.api_nodes()), ask, None).await
    }

    /// Asks again, a few times and only during the storm, until the answer is final or a ticket.
    pub(super) async fn insist(&self, ask: &Ask) -> Answer {
        let mut answer = Answer::Silence;
        for _ in 0..TRIES_MAX {
            if answer.is_final() || matches!(answer, Answer::Ticket(_)) || self.world.is_storm_over() {
                break;
            }
            answer = self.ask(ask).await;
            self.world.wait(1..if answer.is_final() { 2 } else { self.world.dice.pick(&[5, 100, 800]) }).await;
        }
        answer
    }

    pub(super) async fn ask_node(&self, node: &Node, ask: &Ask, must_win_by_ms: Option<u64>) -> Answer {
        let (world, began, serving) = (&self.world, self.stamp(), node.serving());
        let is_hasty = !world.is_storm_over() && world.dice.one_in(8);
        let patience = if is_hasty { Duration::from_millis(world.dice.within(0..15)) } else { PATIENCE };
        let (mut answer, mut node_time) = (Answer::Silence, None);
        let id = serving.as_ref().map(|serving| serving.id).unwrap_or_default();
        world.note(format_args!("asks {id:?}: {ask:?}"));
        if let Some(serving) = serving {
            let request = async { serve(&serving.engine, ask.clone(), *node_time.insert(serving.engine.now())).await };
            match timeout(patience, serving.process.host(request)).await {
                Ok(heard) => answer = heard.map_or(answer, |heard| heard.unwrap_or_else(Answer::from)),
                Err(_) => world.reach("hung up"),
            }
        }
        world.note(format_args!("{id:?} answers {ask:?} with {answer:?}"));
        world.reach(&format!("{}: {}", ask.name(), answer.name()));
        let (ask, ended) = (ask.clone(), self.stamp());
        self.calls.lock().push(Call { ask, node: id, node_time, began, ended, answer: answer.clone(), must_win_by_ms });
        answer
    }

    fn stamp(&self) -> Stamp {
        Stamp { at_ms: self.world.now_ms(), commit: self.cluster.database.with_commits(<[_]>::len) - 1 }
    }
}

pub(super) fn payment(order: &Order, reference: &str) -> Ask {
    let reference = reference.parse().unwrap();
    Ask::Pay(order.id, PaymentReport { reference, amount: order.amount, currency: order.currency })
}

pub(super) fn refund(order: &Order, reference: &str, restock: bool) -> Ask {
    Ask::Refund(order.id, RefundReport { reference: reference.parse().unwrap(), restock, payment: None })
}

/// What the HTTP layer does once a request is parsed.
async fn serve(engine: &Engine, ask: Ask, now: Moment) -> Result<Answer, Failure> {
    let change = async |order, command| engine.change_order(order, None, command).await.map(Answer::Order);
    let operate = async |sale, command| engine.operate(sale, command).await.map(Answer::Sale);
    match ask {
        Ask::Buy(attempt) => engine.buy(attempt, now).await.map(Answer::from),
        Ask::Poll { ticket, buyer, wait } => engine.redeem(&ticket, &buyer, wait).await.map(Answer::from),
        Ask::Cancel(order) => change(order, CheckoutCommand::Cancel).await,
        Ask::Pay(order, report) => change(order, CheckoutCommand::Pay(report)).await,
        Ask::Refund(order, report) => change(order, CheckoutCommand::Refund(order, report)).await,
        Ask::Create(terms) => engine.create_sale(*terms).await.map(Answer::Sale),
        Ask::Restock(sale, restock, key) => operate(sale, SaleCommand::Restock(restock, key)).await,
        Ask::SetLimit(sale, limit) => {
            let per_buyer_limit = Some(limit.map(|limit| limit.try_into().unwrap()));
            operate(sale, SaleCommand::Edit(Box::new(SaleEdit { per_buyer_limit, ..SaleEdit::default() }))).await
        }
        Ask::Pause(sale) => operate(sale, SaleCommand::Pause).await,
        Ask::Resume(sale) => operate(sale, SaleCommand::Resume).await,
    }
}
