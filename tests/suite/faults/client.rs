//! Asks the nodes as a careful client would, and records every exchange.

use std::time::Duration;

use doorbuster_core::OrderId;
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::history::{Asked, Exchange, Purchase, Told, now_ms};
use crate::harness::{Answer, Call, Site, id_of};

/// Of each item.
pub const PRICE: i64 = 500;
/// The field of an order's metadata that holds its purchase's label.
pub const LABEL_FIELD: &str = "purchase-label";
/// Starts the reference of each payment.
const REFERENCE_PREFIX: &str = "payment-for-";

/// Above the node's own deadline on the ledger, so that its answers to a ledger that hangs are heard.
const ANSWER_TIME_MAX: Duration = Duration::from_secs(6);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub struct Client {
    /// The nodes that serve the API, whether or not they are running.
    pub sites: Vec<Site>,
    history: Mutex<Vec<Exchange>>,
}

impl Client {
    pub fn new(sites: Vec<Site>) -> Self {
        Self { sites, history: Mutex::default() }
    }

    /// In the order of sending.
    pub fn history(&self) -> MutexGuard<'_, Vec<Exchange>> {
        self.history.lock()
    }

    /// Retries on the next node, and follows tickets, until it has an order or a refusal that is the sale's own.
    pub async fn buy(&self, mut node: usize, mut purchase: Purchase) -> Told {
        loop {
            let mut told = self.ask(node, Asked::Buy(purchase.clone()), &purchase.buyer).await;
            if let Told::Queued(ticket) = told {
                told = self.insist(node, Asked::Poll(purchase.clone(), ticket), &purchase.buyer).await;
            }
            if told.is_final() && !told.is_refusal("timed_out") {
                return told;
            }
            if purchase.key.is_none() {
                purchase.label.push('+');
            }
            node += 1;
            sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn pay(&self, node: usize, purchase: &Purchase, order: OrderId) -> Told {
        self.insist(node, Asked::Pay(order, purchase.quantity * PRICE), &purchase.buyer).await
    }

    /// For a request that is safe to repeat.
    pub async fn insist(&self, mut node: usize, asked: Asked, buyer: &str) -> Told {
        loop {
            match self.ask(node, asked.clone(), buyer).await {
                told if told.is_final() => return told,
                // The node has done the waiting.
                Told::Queued(_) => {}
                _ => {
                    node += 1;
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    /// One exchange. It is on record before it is sent, in case this is dropped halfway.
    pub async fn ask(&self, node: usize, asked: Asked, buyer: &str) -> Told {
        let (node, sent_ms) = (node % self.sites.len(), now_ms());
        let call = call_for(&self.sites[node], &asked, buyer);
        let index = {
            let mut history = self.history();
            history.push(Exchange { node, sent_ms, answered_ms: sent_ms, asked, told: Told::Nothing });
            history.len() - 1
        };
        let told = match timeout(ANSWER_TIME_MAX, call.once()).await {
            Ok(Ok(answer)) => told_by(&answer),
            Ok(Err(error)) if error.is_connect() => Told::Unreached,
            Ok(Err(_)) | Err(_) => Told::Nothing,
        };
        let exchange = &mut self.history()[index];
        (exchange.answered_ms, exchange.told) = (now_ms(), told.clone());
        told
    }
}

fn call_for(site: &Site, asked: &Asked, buyer: &str) -> Call {
    match asked {
        Asked::Buy(Purchase { label, key, sku, quantity, .. }) => {
            let wish = json!({"sku": sku, "quantity": quantity, "metadata": {LABEL_FIELD: label}});
            key.iter().fold(site.buyer(buyer).buy().body(wish), |call, key| call.key(key))
        }
        Asked::Poll(_, ticket) => site.buyer(buyer).get(&format!("{ticket}?wait=1")),
        Asked::Pay(id, amount) => {
            let order = json!({"id": id, "amount": amount, "currency": "USD"});
            site.operator().pay(&order, &format!("{REFERENCE_PREFIX}{id}"))
        }
        Asked::Cancel(id) => site.buyer(buyer).cancel(&json!({"id": id})),
    }
}

fn told_by(answer: &Answer) -> Told {
    match (answer.status, answer.code()) {
        (200 | 201, _) => Told::Order(id_of(&answer.json), answer.json["status"].as_str().unwrap().parse().unwrap()),
        (202, _) => Told::Queued(answer.header("location").to_owned()),
        (_, "outcome_unknown") => Told::OutcomeUnknown,
        (_, code) => Told::Refused(code.to_owned()),
    }
}
