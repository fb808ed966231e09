//! Payments and refunds, keyed by checkout.

use doorbuster_core::{Changes, OrderId, Payment, Reference, Refund, Transfer};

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
    columns: &[
        "checkout_id",
        "reference",
        "order_id",
        "payment_reference",
        "amount",
        "restock",
        "created_at",
        "status",
        "transfer_id",
        "provider",
        "began_at",
        "check_at",
        "problem",
    ],
    key: "checkout_id, reference",
    changeable: &["status", "transfer_id", "began_at", "check_at", "problem"],
};

/// Owed back by the merchant. A rehearsal's money is not real.
pub(super) const IS_DUE: &str = "status = 'refund_due' AND (SELECT rehearsal FROM orders o \
                                 JOIN sales s ON s.id = o.sale_id WHERE o.id = payments.checkout_id) = 0";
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
    after_key(link, IS_DUE, after, count).await
}

/// Those that meet the condition, in the order of their keys.
pub(crate) async fn after_key(
    link: &mut Link,
    condition: &str,
    after: Option<&(OrderId, Reference)>,
    count: usize,
) -> Result<Vec<Payment>, Fault> {
    let (checkout, reference) = after.map_or((OrderId(0), ""), |(checkout, reference)| (*checkout, reference.as_str()));
    let condition = format!(
        "{condition} AND checkout_id >= ? AND (checkout_id > ? OR reference > ?) ORDER BY checkout_id, reference LIMIT ?"
    );
    link.all(&PAYMENTS.select(&condition), values![checkout, checkout, reference, count], read_payment).await
}

pub(crate) async fn save(link: &mut Link, changes: &Changes) -> Result<(), Fault> {
    link.insert(&PAYMENTS, changes.new_payments.iter().flat_map(payment_cells).collect()).await?;
    link.upsert(&PAYMENTS, changes.updated_payments.iter().flat_map(payment_cells).collect()).await?;
    let transfer_ids = |refunds: &[Refund]| -> Vec<_> {
        refunds.iter().map(|refund| Some(refund.transfer.as_ref()?.id.to_string())).collect()
    };
    let (new, updated) = (&changes.new_refunds, &changes.updated_refunds);
    link.insert(&REFUNDS, new.iter().zip(&transfer_ids(new)).flat_map(refund_cells).collect()).await?;
    link.upsert(&REFUNDS, updated.iter().zip(&transfer_ids(updated)).flat_map(refund_cells).collect()).await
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

fn refund_cells<'a>((refund, transfer_id): (&'a Refund, &'a Option<String>)) -> Vec<Value<'a>> {
    let Refund { checkout, reference, order, payment, amount, restock, status, transfer, created_at } = refund;
    let transfer = transfer.as_ref();
    values![
        *checkout,
        reference,
        *order,
        payment.as_ref(),
        *amount,
        *restock,
        *created_at,
        status,
        transfer_id.as_ref(),
        transfer.map(|transfer| &transfer.provider),
        transfer.map(|transfer| transfer.began_at),
        transfer.and_then(|transfer| transfer.check_at),
        transfer.and_then(|transfer| transfer.problem.as_ref())
    ]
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
        status: row.next()?,
        transfer: row.optional::<String>()?.map(|id| read_transfer(&id, row)).transpose()?,
    })
}

fn read_transfer(id: &str, row: &mut Columns<'_>) -> Result<Transfer, Fault> {
    Ok(Transfer {
        id: id.parse().map_err(Fault::rejected)?,
        provider: row.next()?,
        began_at: row.next()?,
        check_at: row.optional()?,
        problem: row.optional()?,
    })
}
