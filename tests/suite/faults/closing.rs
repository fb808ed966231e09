//! What follows the crowd. A step that cannot finish gives up, and leaves the checker to name what is wrong.

use std::{collections::BTreeMap, time::Duration};

use doorbuster_core::OrderStatus;
use doorbuster_ledger::Ledger;
use futures_util::{StreamExt, future::join_all, stream};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{
    books::{Entry, entries},
    client::Client,
    crowd::{AMPLE, GONE, SCARCE},
    history::{Asked, Purchase},
};
use crate::harness::{PATIENCE, SALE};

/// Starts the names of those who buy what is left, under a limit of their own.
pub const WHOLESALER: &str = "wholesaler";
pub const WHOLESALE_LIMIT: i64 = 2500;
const WHOLESALE_HOLD_SECONDS: i64 = 3600;
const PAUSE: Duration = Duration::from_millis(100);
const REQUESTS_AT_ONCE: usize = 32;

/// Buys through every node, gate and queue included, until the crowd's holds have ended and no unit is available.
pub async fn sell_what_is_left(client: &Client, ledger: &Ledger) {
    let terms = json!({"per_buyer_limit": WHOLESALE_LIMIT, "hold_seconds": WHOLESALE_HOLD_SECONDS});
    client.sites[0].operator().edit(terms).await.ok();
    let will_expire = |order: &Entry| {
        order.status == OrderStatus::Held && order.expires_ms - order.created_ms < WHOLESALE_HOLD_SECONDS * 1000
    };
    let sell = async {
        let mut buyers = 0..;
        loop {
            // In this order, so that a unit released between the two reads is not missed.
            let is_settled = !entries(ledger).await.iter().any(will_expire);
            let lots = lots_left(ledger).await;
            if lots.is_empty() && is_settled {
                break;
            }
            let buy = |((sku, units), number)| {
                client.buy(number, Purchase::keyed(&format!("{WHOLESALER}-{number}"), sku, units))
            };
            join_all(lots.into_iter().zip(&mut buyers).map(buy)).await;
            sleep(PAUSE).await;
        }
        let latecomer = |node| client.buy(node, Purchase::keyed(&format!("latecomer-{node}"), AMPLE, 1));
        join_all((0..client.sites.len()).map(latecomer)).await;
    };
    let _ = timeout(PATIENCE, sell).await;
}

/// Now that all is sold, repeats each key that won and polls each ticket, on another node.
pub async fn ask_everything_again(client: &Client) {
    let (mut keys, mut tickets) = (BTreeMap::new(), Vec::new());
    for exchange in client.history().iter() {
        let Some(purchase) = exchange.purchase() else { continue };
        if purchase.key.is_some() && exchange.won().is_some() {
            keys.insert(purchase.label.clone(), (exchange.node + 1, purchase.clone()));
        }
        tickets.extend(exchange.ticket().map(|ticket| (exchange.node + 1, purchase.clone(), ticket.to_owned())));
    }
    let replays = stream::iter(keys.into_values())
        .for_each_concurrent(REQUESTS_AT_ONCE, async |(node, purchase)| drop(client.buy(node, purchase).await));
    let polls = stream::iter(tickets).for_each_concurrent(REQUESTS_AT_ONCE, async |(node, purchase, ticket)| {
        client.insist(node, Asked::Poll(purchase.clone(), ticket), &purchase.buyer).await;
    });
    let _ = timeout(PATIENCE, async { tokio::join!(replays, polls) }).await;
}

async fn lots_left(ledger: &Ledger) -> Vec<(&'static str, i64)> {
    let sale = ledger.sale(SALE.parse().unwrap()).await.unwrap().unwrap();
    let mut lots = Vec::new();
    for sku in [AMPLE, SCARCE, GONE] {
        let item = sale.items.iter().find(|item| item.sku.as_str() == sku).unwrap();
        let mut left = item.available().unwrap();
        while left > 0 {
            lots.push((sku, left.min(WHOLESALE_LIMIT)));
            left -= WHOLESALE_LIMIT;
        }
    }
    lots
}
