//! Payments and refunds, keyed by checkout.

use doorbuster_core::{OrderId, Payment, Reference, Refund};

use crate::{
    Fault,
    sql::{Columns, Link, Table, Value, list, values},
};

pub(super) const PAYMENTS: Table = Table {
    name: "payments",
    columns: &["checkout_id", "reference", "amount", "currency", "status", "created_at"],
    key: "checkout_id, reference",
    changeable: &["status"],
};

pub(super) const REFUNDS: Table = Table {
    name: "refunds",
    columns: &["checkout_id", "reference", "order_id", "payment_reference", "amount", "restock", "created_at"],
    key: "checkout_id, reference",
    changeable: &[],
};

const OF_CHECKOUTS: &str = "checkout_id IN ? ORDER BY created_at, reference";

pub(crate) async fn payments_of(link: &mut Link, checkouts: &[OrderId]) -> Result<Vec<Payment>, Fault> {
    link.all(&PAYMENTS.select(OF_CHECKOUTS), vec![list(checkouts.iter().copied())], read_payment).await
}

pub(crate) async fn refunds_of(link: &mut Link, checkouts: &[OrderId]) -> Result<Vec<Refund>, Fault> {
    link.all(&REFUNDS.select(OF_CHECKOUTS), vec![list(checkouts.iter().copied())], read_refund).await
}

pub(crate) async fn due(
    link: &mut Link,
    after: Option<&(OrderId, Reference)>,
    count: usize,
) -> Result<Vec<Payment>, Fault> {
    let (checkout, reference) = after.map_or((OrderId(0), ""), |(checkout, reference)| (*checkout, reference.as_str()));
    let condition = "status = 'refund_due' AND checkout_id >= ? AND (checkout_id > ? OR reference > ?) \
                     AND (SELECT rehearsal FROM orders o JOIN sales s ON s.id = o.sale_id \
                         WHERE o.id = payments.checkout_id) = 0 \
                     ORDER BY checkout_id, reference LIMIT ?";
    link.all(&PAYMENTS.select(condition), values![checkout, checkout, reference, count], read_payment).await
}

pub(crate) async fn save(
    link: &mut Link,
    new: &[Payment],
    updated: &[Payment],
    refunds: &[Refund],
) -> Result<(), Fault> {
    link.insert(&PAYMENTS, new.iter().flat_map(payment_cells).collect()).await?;
    link.upsert(&PAYMENTS, updated.iter().flat_map(payment_cells).collect()).await?;
    link.insert(&REFUNDS, refunds.iter().flat_map(refund_cells).collect()).await
}

fn payment_cells(payment: &Payment) -> Vec<Value<'_>> {
    let Payment { checkout, reference, amount, currency, status, created_at } = payment;
    values![*checkout, reference, *amount, currency, status, *created_at]
}

fn read_payment(row: &mut Columns<'_>) -> Result<Payment, Fault> {
    Ok(Payment {
        checkout: row.next()?,
        reference: row.next()?,
        amount: row.next()?,
        currency: row.next()?,
        status: row.next()?,
        created_at: row.next()?,
    })
}

fn refund_cells(refund: &Refund) -> Vec<Value<'_>> {
    let Refund { checkout, reference, order, payment, amount, restock, created_at } = refund;
    values![*checkout, reference, *order, payment.as_ref(), *amount, *restock, *created_at]
}

fn read_refund(row: &mut Columns<'_>) -> Result<Refund, Fault> {
    Ok(Refund {
        checkout: row.next()?,
        reference: row.next()?,
        order: row.next()?,
        payment: row.optional()?,
        amount: row.next()?,
        restock: row.next()?,
        created_at: row.next()?,
    })
}
