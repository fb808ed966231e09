//! Once the faults have ended, new buyers come for all that is left, and every open question is asked again.

use std::{collections::BTreeSet, time::Duration};

use doorbuster::engine::Attempt;
use doorbuster_core::{ItemTerms, Money, Order, Restock, SaleTerms, Wish};
use futures_util::future::join_all;

use super::{
    Answer, Ask, Desk,
    buyers::labelled,
    desk::{payment, refund},
};
use crate::simulation::{
    checker::{RECOVERY_MS, SPREAD_MS},
    machines::{Commit, Node},
};

/// What a purchase may take on a healthy node. A longer wait, such as one for a permit, is not an offer.
const PURCHASE_MS: u64 = 200;
/// Past any deadline, on any of the clocks.
const TICKET_WAIT: Duration = Duration::from_secs(15);
const SHORT_HOLD_SECONDS_MAX: i64 = 2;

struct Shelf<'a> {
    desk: &'a Desk,
    sale: &'a SaleTerms,
    item: &'a ItemTerms,
}

pub async fn run(desk: &Desk) {
    let plan = &desk.world.plan;
    let open: Vec<_> = plan.sales.iter().map(|(_, sale)| sale).filter(|sale| sale.ends_at.is_none()).collect();
    // Late enough to come after any pause that was still on its way.
    desk.world.wait_until(plan.storm_ms.end + RECOVERY_MS - 2 * SPREAD_MS).await;
    join_all(open.iter().map(async |sale| desk.ask(&Ask::Resume(sale.id.clone())).await)).await;

    desk.world.wait_until(plan.storm_ms.end + RECOVERY_MS).await;
    let shelves = open.iter().flat_map(|sale| sale.items.iter().map(move |item| Shelf { desk, sale, item }));
    join_all(shelves.filter(|shelf| shelf.item.stock.is_some()).map(Shelf::empty_three_times)).await;
}

/// Polls each ticket once more, retries each key that made an order, and reports each payment that got no answer.
pub async fn ask_again(desk: &Desk) {
    let calls = desk.calls.lock().clone();
    let (mut asks, mut keys, mut payments) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    let has_order = |key: &str| {
        desk.cluster.database.with_commits(|commits| {
            commits.last().unwrap().rows.orders.iter().any(|order| order.key.as_deref() == Some(key))
        })
    };
    for call in calls.iter().rev() {
        let is_open = match &call.ask {
            Ask::Buy(Attempt { key: Some(key), .. }) => keys.insert(key) && has_order(key.as_str()),
            Ask::Pay(order, report) => payments.insert((order, &report.reference)) && !call.answer.is_final(),
            _ => false,
        };
        asks.extend(is_open.then_some(&call.ask));
    }
    join_all(asks.into_iter().map(|ask| desk.ask(ask))).await;

    let calls = desk.calls.lock().clone();
    let polls = calls.into_iter().filter_map(|call| match (call.ask, call.answer) {
        (Ask::Buy(Attempt { buyer, .. }), Answer::Ticket(ticket)) => {
            Some(Ask::Poll { ticket, buyer, wait: TICKET_WAIT })
        }
        _ => None,
    });
    join_all(polls.map(async |poll| desk.ask(&poll).await)).await;
}

impl Shelf<'_> {
    /// First of what the storm left, then of a unit for each node, and then of those same units, released.
    async fn empty_three_times(self) {
        let Self { desk, sale, item } = self;
        let left = self.empty("the faults").await;
        self.pay(&left).await;

        let add = (desk.cluster.api_nodes().len() as i64).try_into().unwrap();
        desk.ask(&Ask::Restock(sale.id.clone(), Restock { sku: item.sku.clone(), add }, None)).await;
        desk.world.wait_until(desk.world.now_ms() + SPREAD_MS).await;
        let orders = self.empty("a restock").await;

        let release = self.release(&orders).await;
        desk.world.wait_until(desk.world.now_ms() + SPREAD_MS).await;
        self.empty(release).await;
    }

    async fn release(&self, orders: &[Order]) -> &'static str {
        let Self { desk, sale, item } = self;
        let way = if item.price == Money::ZERO { 0 } else { desk.world.dice.within(0..3) };
        if way == 0 {
            self.pay(orders).await;
            join_all(orders.iter().map(async |order| desk.ask(&refund(order, "back", true)).await)).await;
            "a refund"
        } else if way == 1 || sale.hold_seconds.get() > SHORT_HOLD_SECONDS_MAX {
            join_all(orders.iter().map(async |order| desk.ask(&Ask::Cancel(order.id)).await)).await;
            "a cancellation"
        } else {
            // The checker reports a hold that outlasts this.
            let give_up_ms = desk.world.now_ms() + sale.hold_seconds.get().unsigned_abs() * 1000 + RECOVERY_MS;
            let is_held = |commits: &[Commit]| {
                let rows = &commits.last().unwrap().rows;
                orders.iter().filter_map(|order| rows.order(order.id.0)).any(|order| order.status == "held")
            };
            while desk.cluster.database.with_commits(is_held) && desk.world.now_ms() < give_up_ms {
                desk.world.wait(20..21).await;
            }
            "an expiry"
        }
    }

    async fn pay(&self, orders: &[Order]) {
        let owing = orders.iter().filter(|order| order.amount > Money::ZERO);
        join_all(owing.map(async |order| self.desk.ask(&payment(order, "pay")).await)).await;
    }

    /// Sends a new buyer to each node at once, again and again, while units must be on offer.
    async fn empty(&self, after: &str) -> Vec<Order> {
        let (world, mut nodes, mut won) = (&self.desk.world, self.desk.cluster.api_nodes(), Vec::new());
        // Later rounds compete with the traces that the earlier ones left in the gate.
        let mut must_win_by_ms = world.now_ms() + PURCHASE_MS;
        loop {
            let first = world.dice.within(0..nodes.len() as u64) as usize;
            nodes.rotate_left(first);
            let on_offer = self.desk.cluster.database.with_commits(|commits| self.on_offer(commits));
            let buy = |(turn, node)| self.buy(node, won.len() + turn, must_win_by_ms);
            let round = join_all(nodes.iter().copied().take(on_offer).enumerate().map(buy)).await;
            let Some(orders) = round.into_iter().collect::<Option<Vec<_>>>().filter(|orders| !orders.is_empty()) else {
                return won;
            };
            world.reach(&format!("unit sold after {after}"));
            won.extend(orders);
            must_win_by_ms = world.now_ms() + SPREAD_MS;
        }
    }

    /// What is available, less what was released too lately to be promised yet.
    fn on_offer(&self, commits: &[Commit]) -> usize {
        let available = |commit: &Commit| {
            let item = commit.rows.item(self.sale.id.as_str(), self.item.sku.as_str());
            item.filter(|item| item.is_on).map_or(0, |item| item.available())
        };
        let lately = commits.windows(2).rev().take_while(|pair| pair[1].at_ms + SPREAD_MS > self.desk.world.now_ms());
        let released: i64 = lately.map(|pair| (available(&pair[1]) - available(&pair[0])).max(0)).sum();
        usize::try_from(available(commits.last().unwrap()) - released).unwrap_or(0)
    }

    async fn buy(&self, node: &Node, number: usize, must_win_by_ms: u64) -> Option<Order> {
        let Self { desk, sale, item } = self;
        let name = format!("newcomer-{}-{}-{}-{number}", sale.id, item.sku, desk.world.now_ms());
        let wish = Wish { sku: Some(item.sku.clone()), ..Wish::default() };
        let attempt = labelled(
            &Attempt {
                sale: sale.id.clone(),
                buyer: name.parse().unwrap(),
                wish,
                key: None,
                origin: Default::default(),
            },
            &name,
        );
        let mut answer = desk.ask_node(node, &Ask::Buy(attempt.clone()), Some(must_win_by_ms)).await;
        if let Answer::Ticket(ticket) = answer {
            answer = desk.ask(&Ask::Poll { ticket, buyer: attempt.buyer, wait: TICKET_WAIT }).await;
        }
        if let Answer::Order(order) = answer { Some(order) } else { None }
    }
}
