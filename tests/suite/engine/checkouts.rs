//! Orders that are placed, paid, cancelled and expired together.

use std::time::Duration;

use doorbuster_core::{
    CheckoutCommand, Command, Order, OrderId,
    OrderStatus::{self, Cancelled, Expired, Held, Paid, Refunded},
    Refusal,
};
use serde_json::json;
use tokio::time::sleep;

use super::rig::{Rig, claim, payment, refund};
use crate::harness::{SALE, assert_sound};

const CASES: &str = "cases";
const TOTAL: i64 = 550;
const SHORTER_HOLD: Duration = Duration::from_secs(60);

/// Two phones at 500, and in another sale one case at 50, on a shorter hold.
async fn two_sales() -> Rig {
    let rig = Rig::with_sale(2, json!({})).await;
    let items = json!([{"sku": "case", "price": 50, "stock": 1}]);
    rig.create_sale(0, json!({"id": CASES, "hold_seconds": SHORTER_HOLD.as_secs(), "items": items})).await;
    rig
}

/// A phone and a case, as the orders `id` and `id + 1`.
fn cart(id: i64, buyer: &str) -> Command {
    Command::ClaimTogether(vec![claim(id, SALE, buyer, Some("cart")), claim(id + 1, CASES, buyer, None)])
}

fn statuses(orders: &[Order]) -> Vec<OrderStatus> {
    orders.iter().map(|order| order.status).collect()
}

async fn assert_counts(rig: &Rig, phones: [i64; 3], cases: [i64; 3]) {
    assert_eq!([rig.counts(SALE).await, rig.counts(CASES).await], [phones, cases]);
    assert_sound(&rig.ledger, &[]).await;
}

async fn expire(rig: &Rig) -> Vec<Order> {
    sleep(SHORTER_HOLD).await;
    // One row is enough to find the whole checkout.
    let checkout = rig.ledger.overdue_holds(1).await.unwrap().remove(0);
    rig.apply(Command::Checkout(checkout, CheckoutCommand::Expire)).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_checkout_holds_all_its_orders_for_the_shortest_hold() {
    let rig = two_sales().await;

    let orders = rig.apply(cart(1, "alice")).await.unwrap();

    assert_eq!(statuses(&orders), [Held, Held]);
    for order in &orders {
        assert_eq!((order.checkout, order.expires_at), (Some(OrderId(1)), Some(order.created_at + SHORTER_HOLD)));
        assert_eq!(rig.ledger.orders_placed_with(order.id).await.unwrap(), orders);
    }
    assert_counts(&rig, [1, 1, 0], [0, 1, 0]).await;
}

#[tokio::test(start_paused = true)]
async fn a_checkout_with_one_item_sold_out_takes_nothing() {
    let rig = two_sales().await;

    let outcomes =
        rig.decide(vec![cart(1, "alice"), cart(3, "bob"), Command::Claim(claim(5, SALE, "bob", None))]).await;

    assert_eq!(outcomes.into_iter().map(Result::err).collect::<Vec<_>>(), [None, Some(Refusal::SoldOut), None]);
    assert_eq!(rig.ledger.orders_placed_with(OrderId(3)).await.unwrap(), []);
    assert_counts(&rig, [0, 2, 0], [0, 1, 0]).await;
}

#[tokio::test(start_paused = true)]
async fn a_checkouts_claims_count_together_towards_the_limit() {
    let rig = two_sales().await;

    let two_phones = Command::ClaimTogether(vec![claim(1, SALE, "alice", None), claim(2, SALE, "alice", None)]);

    assert_eq!(rig.apply(two_phones).await, Err(Refusal::LimitReached { orders: Vec::new() }));
    assert_counts(&rig, [2, 0, 0], [1, 0, 0]).await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_gets_the_whole_checkout() {
    let rig = two_sales().await;
    let orders = rig.apply(cart(1, "alice")).await.unwrap();

    assert_eq!(rig.apply(cart(3, "alice")).await, Ok(orders));
    assert_counts(&rig, [1, 1, 0], [0, 1, 0]).await;
}

#[tokio::test(start_paused = true)]
async fn one_payment_of_the_total_pays_every_order_and_each_is_refunded_alone() {
    let rig = two_sales().await;
    rig.apply(cart(1, "alice")).await.unwrap();

    assert!(
        matches!(rig.change(1, payment("pay-1", 500)).await, Err(Refusal::Invalid { field, .. }) if field == "amount")
    );
    assert_eq!(statuses(&rig.change(2, payment("pay-1", TOTAL)).await.unwrap()), [Paid, Paid]);
    assert_counts(&rig, [1, 0, 1], [0, 0, 1]).await;

    assert_eq!(statuses(&rig.change(2, refund(2, true)).await.unwrap()), [Paid, Refunded]);
    assert_counts(&rig, [1, 0, 1], [1, 0, 0]).await;
}

#[tokio::test(start_paused = true)]
async fn cancelling_one_order_cancels_its_checkout() {
    let rig = two_sales().await;
    rig.apply(cart(1, "alice")).await.unwrap();

    assert_eq!(statuses(&rig.change(2, CheckoutCommand::Cancel).await.unwrap()), [Cancelled, Cancelled]);
    assert_counts(&rig, [2, 0, 0], [1, 0, 0]).await;
}

#[tokio::test(start_paused = true)]
async fn a_checkout_expires_together_and_a_late_payment_revives_it_together() {
    let rig = two_sales().await;
    rig.apply(cart(1, "alice")).await.unwrap();
    assert_eq!(rig.ledger.overdue_holds(9).await.unwrap(), []);

    assert_eq!(statuses(&expire(&rig).await), [Expired, Expired]);
    assert_counts(&rig, [2, 0, 0], [1, 0, 0]).await;

    assert_eq!(statuses(&rig.change(1, payment("late", TOTAL)).await.unwrap()), [Paid, Paid]);
    assert_counts(&rig, [1, 0, 1], [0, 0, 1]).await;
}

#[tokio::test(start_paused = true)]
async fn a_late_payment_revives_none_if_one_item_has_gone() {
    let rig = two_sales().await;
    rig.apply(cart(1, "alice")).await.unwrap();
    expire(&rig).await;
    rig.apply(Command::Claim(claim(3, CASES, "bob", None))).await.unwrap();

    assert_eq!(rig.change(1, payment("late", TOTAL)).await, Err(Refusal::RefundDue));

    assert_eq!(rig.ledger.payments_due(None, 9).await.unwrap().rows[0].amount.get(), TOTAL);
    assert_counts(&rig, [2, 0, 0], [0, 1, 0]).await;
}
