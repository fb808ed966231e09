//! What the ledger holds of the sale, as plain values that a test of the checker can doctor.

use std::collections::BTreeMap;

use doorbuster_core::{Order, OrderId, OrderStatus, PaymentStatus};
use doorbuster_ledger::Ledger;

use super::{client::LABEL_FIELD, history::now_ms};
use crate::harness::SALE;

const ORDERS_MAX: usize = 1_000_000;

#[derive(Debug)]
pub struct Books {
    pub read_ms: i64,
    /// By SKU.
    pub stock: BTreeMap<String, i64>,
    pub orders: Vec<Entry>,
    /// What the product's own audit found.
    pub differences: Vec<String>,
}

/// One order.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: OrderId,
    pub label: String,
    pub buyer: String,
    pub sku: String,
    pub quantity: i64,
    pub status: OrderStatus,
    pub created_ms: i64,
    pub expires_ms: i64,
    pub payments: Vec<PaymentStatus>,
}

impl Books {
    pub async fn read(ledger: &Ledger) -> Self {
        let read_ms = now_ms();
        let sale = ledger.sale(SALE.parse().unwrap()).await.unwrap().expect("lost: the sale itself");
        let stock = sale.items.iter().map(|item| (item.sku.to_string(), item.stock.unwrap().get())).collect();
        let due = ledger.payments_due(None, ORDERS_MAX).await.unwrap().rows;
        let mut orders = entries(ledger).await;
        for order in &mut orders {
            if order.status == OrderStatus::Paid || due.iter().any(|payment| payment.checkout == order.id) {
                let payments = ledger.checkout_record(order.id).await.unwrap().payments;
                order.payments = payments.iter().map(|payment| payment.status).collect();
            }
        }
        Self { read_ms, stock, orders, differences: ledger.audit_all().await.unwrap().differences }
    }
}

/// Without their payments.
pub async fn entries(ledger: &Ledger) -> Vec<Entry> {
    ledger.orders_of_sale(SALE.parse().unwrap(), 0, ORDERS_MAX).await.unwrap().rows.iter().map(Entry::of).collect()
}

impl Entry {
    pub fn is_live(&self) -> bool {
        matches!(self.status, OrderStatus::Held | OrderStatus::Paid)
    }

    fn of(order: &Order) -> Self {
        let metadata = serde_json::to_value(&order.metadata).unwrap();
        Self {
            id: order.id,
            label: metadata[LABEL_FIELD].as_str().unwrap_or_default().to_owned(),
            buyer: order.buyer.to_string(),
            sku: order.sku.to_string(),
            quantity: order.quantity.get(),
            status: order.status,
            created_ms: order.created_at.millis(),
            expires_ms: order.expires_at.expect("no item is free").millis(),
            payments: Vec::new(),
        }
    }
}
