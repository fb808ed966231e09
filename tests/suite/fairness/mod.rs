//! A sale's rules and its line, over HTTP.

mod challenges;
mod guards;
mod line;
#[cfg(feature = "system-tests")]
mod nodes;
#[cfg(unix)]
mod verify_draw;

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    api::clock::ManualClock,
    harness::{Buyer, Call, Node, Operator, SALE, Site, Stack, at_once, eventually},
};

const NOON: &str = "2030-06-18T12:00:00.000Z";
const FAR_OFF: &str = "2999-01-01T00:00:00Z";

/// An embedded node whose clock the case sets, and which believes `X-Forwarded-For`.
async fn start() -> (Stack, Node, Arc<ManualClock>) {
    let (stack, clock) = (Stack::embedded().await, Arc::new(ManualClock::at(NOON)));
    let node = stack.node().clock(clock.clone()).flag(TRUST_LOOPBACK).start().await;
    (stack, node, clock)
}

const TRUST_LOOPBACK: &str = "--trusted-proxies=127.0.0.1";

fn path(last_part: &str) -> String {
    format!("/v1/sales/{SALE}/{last_part}")
}

fn join(buyer: &Buyer) -> Call {
    buyer.post(&path("line"))
}

fn leave(buyer: &Buyer) -> Call {
    buyer.call(Method::DELETE, &path("line"))
}

async fn place(buyer: &Buyer) -> Value {
    buyer.get(&path("line")).await.ok()
}

async fn until_place(buyer: &Buyer, status: &str) -> Value {
    eventually(&format!("the place is {status}"), async || place(buyer).await["status"] == status).await;
    place(buyer).await
}

async fn set_rules(operator: &Operator, rules: Value) {
    operator.edit(json!({"rules": rules})).await.ok();
}

/// A sale that has yet to start, with turns that outlast any case, and so many buyers in its line.
async fn fill_line(site: &Site, kind: &str, stock: i64, buyers: usize) -> (Operator, Vec<Buyer>) {
    let rules = json!({"line": {"kind": kind, "turn_seconds": 3600}});
    let operator = site.open_sale(stock, json!({"starts_at": FAR_OFF, "rules": rules})).await;
    let crowd: Vec<_> = (0..buyers).map(|number| site.buyer(&format!("buyer-{number}"))).collect();
    for answer in at_once(crowd.iter().map(join)).await {
        assert_eq!(answer.ok()["status"], "entered");
    }
    (operator, crowd)
}

async fn start_now(operator: &Operator, turns: i64) {
    operator.edit(json!({"starts_at": null})).await.ok();
    eventually("the turns are given", async || operator.sale().await["line"]["turns"] == turns).await;
}
