//! The sale of every case, and a steady stream of buyers for it.

use std::{sync::Arc, time::Duration};

use rand::{random_bool, random_range};
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{MissedTickBehavior, interval, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    client::{Client, PRICE},
    history::{Asked, Purchase, Told},
};
use crate::harness::{PATIENCE, terms};

/// It outlasts the crowd, so a pause in its sales is the fault's doing.
pub const AMPLE: &str = "ample";
/// Nobody pays for it, so its last unit is fought over again and again, all through the fault.
pub const SCARCE: &str = "scarce";
/// It is sold before the crowd comes.
pub const GONE: &str = "gone";
pub const LIMIT: i64 = 2;

/// Buyers come whether or not the earlier ones were served, so a node that hangs does not thin the load...
const ARRIVAL_INTERVAL: Duration = Duration::from_millis(20);
/// ...until there are this many.
const PRESENT_MAX: usize = 400;

pub struct Crowd {
    doors: CancellationToken,
    arrivals: AbortOnDropHandle<JoinSet<()>>,
}

/// Holds are so short that expiries race with payments and cancellations.
pub fn sale() -> Value {
    let items = [(AMPLE, 20_000), (SCARCE, 5), (GONE, 1)]
        .map(|(sku, stock)| json!({"sku": sku, "price": PRICE, "stock": stock}));
    terms(0, json!({"items": items, "per_buyer_limit": LIMIT, "hold_seconds": 1}))
}

impl Purchase {
    pub fn unkeyed(buyer: &str, sku: &'static str, quantity: i64) -> Self {
        Self { label: buyer.to_owned(), buyer: buyer.to_owned(), key: None, sku, quantity }
    }

    pub fn keyed(buyer: &str, sku: &'static str, quantity: i64) -> Self {
        Self { key: Some(format!("key-of-{buyer}")), ..Self::unkeyed(buyer, sku, quantity) }
    }
}

impl Crowd {
    pub fn arrive(client: Arc<Client>) -> Self {
        let doors = CancellationToken::new();
        Self { arrivals: AbortOnDropHandle::new(tokio::spawn(admit(client, doors.clone()))), doors }
    }

    /// Lets those who have come finish. The checker finds any who could not.
    pub async fn disperse(&mut self) {
        self.doors.cancel();
        let _ = timeout(PATIENCE, (&mut self.arrivals).await.unwrap().join_all()).await;
    }
}

async fn admit(client: Arc<Client>, doors: CancellationToken) -> JoinSet<()> {
    let (mut present, mut ticks, mut count) = (JoinSet::new(), interval(ARRIVAL_INTERVAL), 0);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while doors.run_until_cancelled(ticks.tick()).await.is_some() {
        while let Some(left) = present.try_join_next() {
            left.unwrap();
        }
        if present.len() < PRESENT_MAX {
            count += 1;
            present.spawn(visit(client.clone(), format!("buyer-{count}")));
        }
    }
    present
}

async fn visit(client: Arc<Client>, buyer: String) {
    let (node, sku) = (random_range(0..client.sites.len()), if random_bool(0.2) { SCARCE } else { AMPLE });
    let make = if random_bool(0.6) { Purchase::keyed } else { Purchase::unkeyed };
    let purchase = make(&buyer, sku, random_range(1..=LIMIT));
    // A second click lands on another node. With a key it is the same purchase, and with none it tries the limit.
    let second_click = async {
        if random_bool(0.2) {
            let label = if purchase.key.is_some() { purchase.label.clone() } else { format!("{buyer}-again") };
            client.buy(node + 1, Purchase { label, ..purchase.clone() }).await;
        }
    };
    let (Told::Order(order, _), ()) = tokio::join!(client.buy(node, purchase.clone()), second_click) else { return };
    if sku == AMPLE && random_bool(0.5) {
        client.pay(node + 1, &purchase, order).await;
    } else if random_bool(0.7) {
        client.insist(node + 1, Asked::Cancel(order), &buyer).await;
    }
}
