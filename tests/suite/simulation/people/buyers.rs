//! One visit of a buyer during the storm, and what the merchant then reports of their money.

use std::{sync::Arc, time::Duration};

use doorbuster::engine::Attempt;
use doorbuster_core::{Money, Order, Wish};
use futures_util::future::join_all;

use super::{
    Answer, Ask, Desk,
    desk::{payment, refund},
};

/// Fewer than the visits, so that buyers come back and meet their limits.
const BUYERS: u64 = 14;

pub async fn visit(desk: Arc<Desk>, number: u64, arrival_ms: u64) {
    let (world, dice) = (&desk.world, &desk.world.dice);
    world.wait_until(arrival_ms).await;
    let (_, sale) = &world.plan.sales[dice.pick(&[0, 0, 1, 2]) % world.plan.sales.len()];
    let wish = Wish {
        sku: Some(dice.pick(&sale.items).sku),
        quantity: dice.pick(&[1, 1, 1, 1, 2, 3]).try_into().unwrap(),
        metadata: None,
    };
    let buyer = format!("buyer-{}", dice.within(0..BUYERS)).parse().unwrap();
    let attempt = Attempt { sale: sale.id.clone(), buyer, wish, key: None, origin: Default::default() };

    if dice.one_in(3) {
        // With no key, each try is an attempt of its own, which its order will name.
        let click = async |click| {
            world.wait(0..dice.pick(&[3, 30, 600])).await;
            if let Some(order) = buy(&desk, &labelled(&attempt, &format!("{number}.{click}"))).await {
                settle(&desk, &order).await;
            }
        };
        join_all((0..dice.within(1..4)).map(click)).await;
        return;
    }
    let attempt = Attempt { key: Some(format!("key-{number}").parse().unwrap()), ..attempt };
    let retry = async {
        for _ in 0..dice.within(0..3) {
            world.wait(0..dice.pick(&[3, 30, 300, 2000])).await;
            buy(&desk, &attempt).await;
        }
    };
    let buy_and_settle = async {
        // Some keep trying for a released unit, and win it while other nodes still take the sale to be sold out.
        for tries in 0..dice.pick(&[1, 1, 1, 10]) {
            if let Some(order) = buy(&desk, &attempt).await {
                for _ in 0..if tries > 0 { 2 } else { dice.pick(&[0, 0, 1]) } {
                    buy(&desk, &attempt).await;
                }
                return settle(&desk, &order).await;
            }
            world.wait(20..150).await;
        }
    };
    tokio::join!(buy_and_settle, retry);
}

pub fn labelled(attempt: &Attempt, label: &str) -> Attempt {
    let metadata = Some(format!(r#"{{"attempt":"{label}"}}"#).parse().unwrap());
    Attempt { wish: Wish { metadata, ..attempt.wish.clone() }, ..attempt.clone() }
}

async fn buy(desk: &Desk, attempt: &Attempt) -> Option<Order> {
    let (world, ask) = (&desk.world, Ask::Buy(attempt.clone()));
    let mut answer = match attempt.key {
        _ if world.is_storm_over() => return None,
        Some(_) => desk.insist(&ask).await,
        None => desk.ask(&ask).await,
    };
    if let Answer::Ticket(ticket) = answer.clone() {
        while !answer.is_final() && !world.is_storm_over() && !world.dice.one_in(12) {
            world.wait(1..world.dice.pick(&[20, 700])).await;
            let wait = Duration::from_secs(world.dice.pick(&[0, 0, 1]));
            answer = desk.ask(&Ask::Poll { ticket: ticket.clone(), buyer: attempt.buyer.clone(), wait }).await;
        }
    }
    if let Answer::Order(order) = answer { Some(order) } else { None }
}

/// The steps follow no plan, so money also comes after a cancellation, after the hold, and twice.
async fn settle(desk: &Desk, order: &Order) {
    let (world, dice) = (&desk.world, &desk.world.dice);
    for step in 0..dice.within(0..4) {
        world.wait(1..dice.pick(&[20, 300, 3000])).await;
        let ask = match dice.within(0..6) {
            0 | 1 if step == 0 => Ask::Cancel(order.id),
            0..3 if step > 0 => refund(order, dice.pick(&["back-1", "back-2"]), !dice.one_in(3)),
            _ if order.amount == Money::ZERO || dice.one_in(6) => Ask::Cancel(order.id),
            _ => payment(order, dice.pick(&["pay-1", "pay-1", "pay-2"])),
        };
        desk.insist(&ask).await;
    }
}
