//! What imports and exports ask of the books: many sales at once, and all orders and payments a page at a time.

use std::{collections::BTreeMap, sync::Arc};

use doorbuster_core::{Books, Command, Order, OrderId, Payment, Reference, Refund, Refusal, SaleTerms};

use crate::{
    Batch, Fault, FaultKind, Ledger, Page, SaleUpdate, batch,
    ledger::{in_transaction, on_link},
    sql::Link,
    tables::{orders, payments, sales},
};

/// Each after the position of the sale that it is for.
pub type SaleRefusals = Vec<(usize, Refusal)>;

pub struct PaymentRecord {
    pub payment: Payment,
    /// The first of its checkout.
    pub order: Order,
    /// All of its checkout's.
    pub refunds: Vec<Refund>,
}

impl Ledger {
    /// Creates all of them or none. `entropy` is as in a [`Batch`].
    pub async fn create_sales(
        &self,
        sales: Vec<SaleTerms>,
        entropy: [u8; 32],
    ) -> Result<Result<Vec<SaleUpdate>, SaleRefusals>, Fault> {
        let batch = Arc::new(Batch { entropy, ..creating(sales) });
        in_transaction!(self, batch, |link| {
            let refusals = refusals(link, batch).await?;
            if !refusals.is_empty() {
                return Ok(Err(refusals));
            }
            let decided = batch::decide(link, batch).await?;
            if decided.outcomes.iter().any(Result::is_err) {
                return Err(Fault::new(FaultKind::Conflict, "one of the sales was created meanwhile"));
            }
            Ok(Ok(decided.sales))
        })
    }

    /// What [`create_sales`](Self::create_sales) would refuse now.
    pub async fn check_sales(&self, sales: Vec<SaleTerms>) -> Result<SaleRefusals, Fault> {
        on_link!(self, Read, |link| refusals(link, &creating(sales)).await)
    }

    /// Of all sales, in the order of their ids.
    pub async fn orders_after(&self, after: OrderId, count: usize) -> Result<Page<Order, OrderId>, Fault> {
        let orders = on_link!(self, Read, |link| orders::after(link, after, count + 1).await)?;
        Ok(Page::of(orders, count, |order| order.id))
    }

    /// In the order of their checkouts.
    pub async fn payments_after(
        &self,
        after: Option<(OrderId, Reference)>,
        count: usize,
    ) -> Result<Page<PaymentRecord, (OrderId, Reference)>, Fault> {
        on_link!(self, Read, |link| {
            let found = payments::after_key(link, "TRUE", after.as_ref(), count + 1).await?;
            let Page { rows, next } = Page::of(found, count, |payment| (payment.checkout, payment.reference.clone()));
            let ids: Vec<_> = rows.iter().map(|payment| payment.checkout).collect();
            let orders: BTreeMap<_, _> =
                orders::by_ids(link, &ids).await?.into_iter().map(|order| (order.id, order)).collect();
            let refunds = payments::refunds_of(link, &ids).await?;
            let record = |payment: Payment| {
                let order =
                    orders.get(&payment.checkout).ok_or_else(|| Fault::rejected("a payment lacks its order"))?;
                let refunds = refunds.iter().filter(|refund| refund.checkout == payment.checkout).cloned().collect();
                Ok(PaymentRecord { payment, order: order.clone(), refunds })
            };
            Ok(Page { rows: rows.into_iter().map(record).collect::<Result<_, Fault>>()?, next })
        })
    }
}

fn creating(sales: Vec<SaleTerms>) -> Batch {
    let commands = sales.into_iter().map(|terms| Command::CreateSale(Box::new(terms))).collect();
    Batch { commands, ..Batch::default() }
}

async fn refusals(link: &mut Link, batch: &Batch) -> Result<SaleRefusals, Fault> {
    let ids: Vec<_> = batch.commands.iter().flat_map(Command::sales).collect();
    let mut books = Books::new(sales::now(link).await?, batch.entropy);
    sales::by_ids(link, &ids).await?.into_iter().for_each(|sale| books.load_sale(sale));
    let outcomes = batch.commands.iter().map(|command| books.apply(command));
    Ok(outcomes.enumerate().filter_map(|(position, outcome)| Some((position, outcome.err()?))).collect())
}
