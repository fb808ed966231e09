//! An operator who creates one sale, and meddles with it throughout the storm.

use std::sync::Arc;

use doorbuster_core::Restock;

use super::{Ask, Desk};

pub async fn run_sale(desk: Arc<Desk>, position: usize) {
    let (world, dice) = (&desk.world, &desk.world.dice);
    let (created_at_ms, terms) = &world.plan.sales[position];
    let sale = || terms.id.clone();
    world.wait_until(*created_at_ms).await;
    while !world.is_storm_over() && !desk.ask(&Ask::Create(terms.clone().into())).await.is_final() {
        world.wait(10..50).await;
    }
    for step in 0.. {
        world.wait(1..1800).await;
        if world.is_storm_over() {
            break;
        }
        let restock =
            Restock { sku: dice.pick(&terms.items).sku, add: dice.pick(&[-2, -1, 1, 2, 3, 4]).try_into().unwrap() };
        match dice.within(0..8) {
            0 => _ = desk.ask(&Ask::Restock(sale(), restock, None)).await,
            1..5 => {
                let ask = Ask::Restock(sale(), restock, Some(format!("{}-{step}", terms.id).parse().unwrap()));
                for _ in 0..dice.within(1..3) {
                    desk.insist(&ask).await;
                }
            }
            5 => {
                desk.insist(&Ask::Pause(sale())).await;
                world.wait(1..700).await;
                desk.insist(&Ask::Resume(sale())).await;
            }
            _ => _ = desk.insist(&Ask::SetLimit(sale(), dice.pick(&[None, Some(1), Some(2), Some(4)]))).await,
        }
    }
}
