//! Buyers, the merchant and the operator. They know the engine only through its answers.

mod aftermath;
mod buyers;
mod calls;
mod desk;
mod operator;

use std::sync::Arc;

use tokio::task::JoinSet;

pub use self::{
    calls::{Answer, Ask, Call, Stamp},
    desk::Desk,
};

/// Returns when the aftermath is over.
pub async fn come_and_go(desk: &Arc<Desk>) {
    let (world, mut people) = (&desk.world, JoinSet::new());
    let (dice, end_ms) = (&world.dice, world.plan.storm_ms.end);
    for sale in 0..world.plan.sales.len() {
        people.spawn(operator::run_sale(desk.clone(), sale));
    }
    // Rushes fill batches and race for the last unit; the stragglers meet what the rushes left.
    let rushes_ms: Vec<_> = (0..4).map(|_| dice.within(100..end_ms)).collect();
    for visit in 0..dice.within(20..50) {
        let arrival_ms =
            if dice.one_in(3) { dice.within(0..end_ms) } else { dice.pick(&rushes_ms) + dice.within(0..20) };
        people.spawn(buyers::visit(desk.clone(), visit, arrival_ms));
    }
    aftermath::run(desk).await;
    people.join_all().await;
    aftermath::ask_again(desk).await;
}
