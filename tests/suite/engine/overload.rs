//! Five times what the ledger can take, in virtual time.

use std::{sync::Arc, time::Duration};

use doorbuster::engine::Failure;
use doorbuster_core::{Order, Refusal};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::rig::{Node, Rig, payment};
use crate::harness::SALE;

const SPAN: Duration = Duration::from_secs(30);
/// The writer needs two slow batches to find the ledger's pace.
const SETTLING: Duration = Duration::from_secs(20);

struct Visit {
    came: Instant,
    left: Instant,
    answer: Result<Order, Failure>,
}

/// An order costs about 4 ms of its time.
async fn throttled_node() -> (Rig, Arc<Node>) {
    let rig = Rig::with_sale(1_000_000, json!({})).await;
    rig.create_sale(1_000_000, json!({"id": "quiet"})).await;
    let mut wire = rig.slow_wire();
    wire.latency_per_value = Duration::from_micros(200);
    let node = Arc::new(rig.node(wire).await);
    (rig, node)
}

/// Buyers arrive on a fixed schedule, however the earlier ones fare.
async fn arrivals(node: &Arc<Node>, sale: &'static str, per_second: u32, span: Duration) -> Vec<Visit> {
    let (start, mut visits) = (Instant::now(), Vec::new());
    for buyer in 0..per_second * span.as_secs() as u32 {
        sleep_until(start + Duration::from_secs(1) * buyer / per_second).await;
        let node = node.clone();
        visits.push(tokio::spawn(async move {
            let came = Instant::now();
            let answer = node.buy_in(sale, &format!("buyer-{buyer}"), None).await;
            Visit { came, left: Instant::now(), answer }
        }));
    }
    join_all(visits).await.into_iter().map(Result::unwrap).collect()
}

/// Orders a second, when the ledger is handed full batches and nothing else.
async fn peak() -> f64 {
    let (_rig, node) = throttled_node().await;
    let began = Instant::now();
    let orders = join_all((0..4096).map(async |buyer| node.buy(&format!("buyer-{buyer}"), None).await.unwrap())).await;
    orders.len() as f64 / began.elapsed().as_secs_f64()
}

#[tokio::test(start_paused = true)]
async fn useful_work_holds_the_excess_is_shed_at_once_and_holders_and_other_sales_are_served() {
    let peak = peak().await;
    let (_rig, node) = throttled_node().await;
    let holds = join_all((0..20).map(async |holder| node.buy(&format!("holder-{holder}"), None).await.unwrap())).await;
    let settled = Instant::now() + SETTLING;

    let others = async {
        sleep(SETTLING).await;
        let payments = join_all(holds.iter().zip(0..).map(async |(order, second)| {
            sleep(Duration::from_secs(second)).await;
            let began = Instant::now();
            node.change_order(order.id, None, payment("pay", 500)).await.unwrap();
            began.elapsed()
        }));
        let queue = join_all((0..SPAN.as_secs()).map(async |second| {
            sleep(Duration::from_secs(second)).await;
            node.metrics().commands_waiting.get()
        }));
        tokio::join!(payments, arrivals(&node, "quiet", 2, SPAN), queue)
    };
    let (crowd, (payments, quiet, queue)) =
        tokio::join!(arrivals(&node, SALE, 5 * peak as u32, SETTLING + SPAN), others);

    let won = crowd.iter().filter(|visit| visit.answer.is_ok() && (settled..settled + SPAN).contains(&visit.left));
    let useful = won.count() as f64 / SPAN.as_secs_f64();
    assert!(useful > 0.8 * peak, "{useful} orders a second, against a peak of {peak}");
    for Visit { came, left, answer } in crowd.iter().filter(|visit| visit.came >= settled) {
        match answer {
            Ok(_) => assert!(*left - *came < Duration::from_secs(4), "a winner waited {:?}", *left - *came),
            Err(failure) => assert_eq!((failure, left), (&Failure::Refused(Refusal::Busy), came)),
        }
    }
    assert!(queue.iter().all(|waiting| (*waiting as f64) < 2.0 * peak), "the queue grew: {queue:?}");
    assert!(payments.iter().all(|took| *took < Duration::from_secs(5)), "{payments:?}");
    assert!(quiet.iter().all(|visit| visit.answer.is_ok() && visit.left - visit.came < Duration::from_secs(4)));
}
