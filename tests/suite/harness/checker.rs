//! Holds what buyers were told against what the ledger stores, with none of the audit's code.

use std::collections::{BTreeMap, BTreeSet};

use doorbuster_core::{Order, OrderId, OrderStatus};
use doorbuster_ledger::Ledger;

use super::SALE;

const ORDERS_MAX: usize = 1_000_000;

/// The broken promises of [`SALE`], whose limit must not have been lowered. `told` are the orders that buyers heard of.
pub async fn broken_promises(ledger: &Ledger, told: &[OrderId]) -> Vec<String> {
    let sale = ledger.sale(SALE.parse().unwrap()).await.unwrap().expect("the sale exists");
    let orders = ledger.orders_of_sale(sale.id, 0, ORDERS_MAX).await.unwrap().rows;
    let mut broken = Vec::new();

    let stored: BTreeSet<_> = orders.iter().map(|order| order.id).collect();
    broken.extend(told.iter().filter(|id| !stored.contains(id)).map(|id| format!("order {id} is lost")));

    let is_live = |order: &Order| matches!(order.status, OrderStatus::Held | OrderStatus::Paid);
    let takes_stock = |order: &Order| is_live(order) || (order.status == OrderStatus::Refunded && !order.restocked);
    for item in &sale.items {
        let of_item = orders.iter().filter(|order| order.sku == item.sku && takes_stock(order));
        let taken: i64 = of_item.map(|order| order.quantity.get()).sum();
        if let Some(stock) = item.stock.filter(|stock| taken > stock.get()) {
            broken.push(format!("{} is oversold: {taken} of {stock}", item.sku));
        }
    }

    let mut holdings = BTreeMap::<_, i64>::new();
    for order in orders.iter().filter(|order| is_live(order)) {
        *holdings.entry(&order.buyer).or_default() += order.quantity.get();
    }
    holdings.retain(|_, units| sale.per_buyer_limit.is_some_and(|limit| *units > limit.get()));
    broken.extend(holdings.iter().map(|(buyer, units)| format!("{buyer} is past the limit with {units}")));
    broken
}

/// Neither the checker nor the audit finds fault.
pub async fn assert_sound(ledger: &Ledger, told: &[OrderId]) {
    assert_eq!(broken_promises(ledger, told).await, [""; 0]);
    assert_eq!(ledger.audit_all().await.unwrap().differences, [""; 0]);
}
