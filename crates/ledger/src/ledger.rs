//! What the rest of Doorbuster may ask of the ledger.

use std::sync::Arc;

use doorbuster_core::{BuyerId, Charge, Checkout, Order, OrderId, Payment, Reference, Refund, Sale, SaleId};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::oneshot;

use crate::{
    Batch, BuyerTags, Decided, EventBatch, Exclusion, Fault, FaultKind, Leases, LedgerAudit, Member, Outcomes,
    SaleAudit, SaleVersions, VersionQuery, audit, batch, copy, migrations,
    sql::{Connections, Link, Purpose, Work, values},
    tables::{charges, events, nodes, orders, payments, sales, tags, verdicts},
};

/// A cheap handle; clones share their connections.
#[derive(Clone)]
pub struct Ledger {
    connections: Arc<dyn Connections>,
}

/// Part of a list, and where the next part starts if there is one.
#[derive(Debug)]
pub struct Page<T, Cursor> {
    pub rows: Vec<T>,
    pub next: Option<Cursor>,
}

/// All that is recorded of one checkout, as of one instant.
#[derive(Debug)]
pub struct CheckoutRecord {
    pub orders: Vec<Order>,
    pub charges: Vec<Charge>,
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
}

/// Runs an async block with `$link` bound to a connection.
macro_rules! on_link {
    ($ledger:expr, $purpose:ident, |$link:ident| $work:expr) => {
        $ledger.with_link($crate::sql::Purpose::$purpose, move |$link| Box::pin(async move { $work })).await
    };
}
pub(crate) use on_link;

/// Runs an async block as one transaction that writes, with `$link` bound to a connection and `$input` to a reference
/// to itself. After a conflict the block runs again.
macro_rules! in_transaction {
    ($ledger:expr, $input:ident, |$link:ident| $work:expr) => {
        $crate::ledger::on_link!($ledger, Write, |link| {
            link.transaction($crate::sql::Purpose::Write, &$input, |$link, $input| Box::pin(async move { $work })).await
        })
    };
}
pub(crate) use in_transaction;

impl Ledger {
    /// Creates or upgrades the tables. A ledger from a newer release is refused and left as it is.
    pub async fn open(connections: Arc<dyn Connections>) -> Result<Self, Fault> {
        let ledger = Self { connections };
        on_link!(ledger, Migrate, |link| migrations::migrate(link).await)?;
        on_link!(ledger, Read, |link| migrations::require_current(link).await)?;
        Ok(ledger)
    }

    /// Opens a ledger that is already in this release's format, and writes nothing.
    pub async fn open_existing(connections: Arc<dyn Connections>) -> Result<Self, Fault> {
        let ledger = Self { connections };
        on_link!(ledger, Read, |link| migrations::require_current(link).await)?;
        Ok(ledger)
    }

    /// Copies this embedded ledger, which nothing may be writing to, into an empty server ledger. Gives the audit,
    /// which is the same for both.
    pub async fn copy_to(&self, target: Arc<dyn Connections>) -> Result<LedgerAudit, Fault> {
        let (source, target) = (self.clone(), Self { connections: target });
        on_link!(target.clone(), Migrate, |link| {
            migrations::lock(link).await?;
            let copied = copy::copy(&source, &target, link).await;
            migrations::unlock(link).await.and(copied)
        })
    }

    /// Writes an embedded ledger, as of one instant, to a file that is empty or absent. Writers do not wait for it.
    pub async fn back_up(&self, path: String) -> Result<(), Fault> {
        on_link!(self, Scan, |link| link.run("VACUUM INTO ?", values![&path]).await.map(drop))
    }

    pub async fn is_empty(&self) -> Result<bool, Fault> {
        on_link!(self, Scan, |link| Ok(copy::table_in_use(link).await?.is_none()))
    }

    /// The ledger's own id. The first caller's `candidate`, which should be random, becomes it.
    pub async fn identity(&self, candidate: String) -> Result<String, Fault> {
        in_transaction!(self, candidate, |link| nodes::identity(link, candidate).await)
    }

    /// Takes or renews a node's leases, which last some seconds. The ledger must have its identity.
    pub async fn heartbeat(&self, member: Member) -> Result<Result<Leases, Exclusion>, Fault> {
        in_transaction!(self, member, |link| nodes::heartbeat(link, member).await)
    }

    /// For an embedded ledger's node: an id that none of its last thousand starts has had.
    pub async fn next_node_id(&self) -> Result<u16, Fault> {
        on_link!(self, Write, |link| {
            link.transaction(Purpose::Write, &(), |link, ()| nodes::next_embedded_id(link).boxed()).await
        })
    }

    /// Whether the nodes that were last seen running, however long ago, have other secrets than this one.
    pub async fn last_seen_nodes_differ(&self, member: Member) -> Result<bool, Fault> {
        on_link!(self, Follow, |link| nodes::last_seen_differ(link, &member).await)
    }

    pub async fn any_node_running(&self) -> Result<bool, Fault> {
        on_link!(self, Follow, |link| nodes::any_running(link).await)
    }

    pub async fn leave(&self, holder: i64) -> Result<(), Fault> {
        on_link!(self, Write, |link| nodes::leave(link, holder).await)
    }

    /// The server's setting that lets it confirm a commit before it is on disk, if it has one.
    pub async fn unflushed_by(&self) -> Result<Option<String>, Fault> {
        on_link!(self, Read, |link| link.one("SELECT {UNFLUSHED_BY}", values![], |row| row.optional()).await)
    }

    pub fn is_shared(&self) -> bool {
        self.connections.is_shared()
    }

    /// Decides the commands in order, in one transaction. `Ok` means that it is on disk.
    pub async fn decide(&self, batch: Arc<Batch>) -> Result<Decided, Fault> {
        in_transaction!(self, batch, |link| batch::decide(link, batch).await)
    }

    /// Whether [`fold_tags`](Self::fold_tags) has anything to do on this kind of database.
    pub fn folds_tags(&self) -> bool {
        self.connections.dialect().pays_per_page()
    }

    /// Tidies one of [`FOLD_SLICES`](crate::FOLD_SLICES) parts of the index of buyers. No answer depends on it.
    pub async fn fold_tags(&self, slice: i64) -> Result<(), Fault> {
        in_transaction!(self, slice, |link| tags::fold(link, *slice).await)
    }

    pub async fn versions(&self, query: VersionQuery) -> Result<SaleVersions, Fault> {
        on_link!(self, Follow, |link| sales::versions(link, &query).await)
    }

    /// Like [`sales`](Self::sales), on a connection that clients' reads cannot fill.
    pub async fn changed_sales(&self, ids: Vec<SaleId>) -> Result<Vec<Sale>, Fault> {
        on_link!(self, Follow, |link| sales::by_ids(link, &ids.iter().collect::<Vec<_>>()).await)
    }

    pub async fn sales(&self, ids: Vec<SaleId>) -> Result<Vec<Sale>, Fault> {
        on_link!(self, Read, |link| sales::by_ids(link, &ids.iter().collect::<Vec<_>>()).await)
    }

    pub async fn sale(&self, id: SaleId) -> Result<Option<Sale>, Fault> {
        Ok(self.sales(vec![id]).await?.pop())
    }

    /// In the order of their ids.
    pub async fn sale_ids(
        &self,
        after: Option<SaleId>,
        with_rehearsals: bool,
        count: usize,
    ) -> Result<Page<SaleId, SaleId>, Fault> {
        let ids =
            on_link!(self, Read, |link| sales::ids_after(link, after.as_ref(), with_rehearsals, count + 1).await)?;
        Ok(Page::of(ids, count, Clone::clone))
    }

    /// The buyers of a sale's orders with places in `after + 1..=until`.
    pub async fn buyer_tags(&self, sale: SaleId, after: i64, until: i64) -> Result<BuyerTags, Fault> {
        on_link!(self, Follow, |link| orders::buyer_tags(link, &sale, after, until).await)
    }

    /// Those that exist, in no particular order.
    pub async fn orders(&self, ids: Vec<OrderId>) -> Result<Vec<Order>, Fault> {
        on_link!(self, Read, |link| orders::by_ids(link, &ids).await)
    }

    /// The order and those placed with it; empty if there is no such order.
    pub async fn orders_placed_with(&self, id: OrderId) -> Result<Vec<Order>, Fault> {
        on_link!(self, Read, |link| orders::placed_with(link, id).await)
    }

    pub async fn checkout_record(&self, order: OrderId) -> Result<CheckoutRecord, Fault> {
        on_link!(self, Read, |link| {
            link.transaction(Purpose::Read, &order, |link, order| read_checkout(link, *order).boxed()).await
        })
    }

    /// In the order in which they were placed. The cursor is a place.
    pub async fn orders_of_sale(&self, sale: SaleId, after: i64, count: usize) -> Result<Page<Order, i64>, Fault> {
        let orders = on_link!(self, Read, |link| orders::of_sale(link, &sale, after, count + 1).await)?;
        Ok(Page::of(orders, count, |order| order.place))
    }

    /// The newest first, over all sales.
    pub async fn orders_of_buyer(
        &self,
        buyer: BuyerId,
        before: Option<OrderId>,
        count: usize,
    ) -> Result<Page<Order, OrderId>, Fault> {
        on_link!(self, Read, |link| {
            let ids = tags::of_buyer(link, &buyer, before.unwrap_or(OrderId(i64::MAX)), count + 1).await?;
            let ids = Page::of(ids, count, |id| *id);
            let mut rows = orders::by_ids(link, &ids.rows).await?;
            rows.retain(|order| order.buyer == buyer);
            rows.sort_by_key(|order| std::cmp::Reverse(order.id));
            Ok(Page { rows, next: ids.next })
        })
    }

    pub async fn payments_due(
        &self,
        after: Option<(OrderId, Reference)>,
        count: usize,
    ) -> Result<Page<Payment, (OrderId, Reference)>, Fault> {
        let due = on_link!(self, Read, |link| payments::due(link, after.as_ref(), count + 1).await)?;
        Ok(Page::of(due, count, |payment| (payment.checkout, payment.reference.clone())))
    }

    /// Held checkouts whose time is up, the oldest first.
    pub async fn overdue_holds(&self, count: usize) -> Result<Vec<Checkout>, Fault> {
        on_link!(self, Follow, |link| orders::overdue(link, count).await)
    }

    /// What became of these queued claims, of which there may be some thousands.
    pub async fn outcomes(&self, claims: Vec<OrderId>) -> Result<Outcomes, Fault> {
        on_link!(self, Read, |link| verdicts::outcomes(link, &claims).await)
    }

    pub async fn last_order_id(&self) -> Result<Option<OrderId>, Fault> {
        on_link!(self, Read, |link| orders::last_id(link).await)
    }

    /// A sale's events since one of its versions, the oldest first.
    pub async fn events(&self, sale: SaleId, after_version: i64, count: usize) -> Result<Vec<EventBatch>, Fault> {
        on_link!(self, Read, |link| events::of_sale(link, &sale, after_version, count).await)
    }

    /// `None` if there is no such sale.
    pub async fn audit(&self, sale: SaleId) -> Result<Option<SaleAudit>, Fault> {
        on_link!(self, Scan, |link| {
            link.transaction(Purpose::Scan, &sale, |link, sale| audit::audit(link, sale).boxed()).await
        })
    }

    /// Each sale is audited in a snapshot of its own, so that no reader stays open for long.
    pub async fn audit_all(&self) -> Result<LedgerAudit, Fault> {
        let differences = on_link!(self, Scan, |link| audit::across_sales(link).await)?;
        let mut all = LedgerAudit { sales: Vec::new(), differences };
        for sale in self.sale_ids(None, true, i32::MAX as usize).await?.rows {
            if let Some(audit) = self.audit(sale).await? {
                all.differences.extend(audit.named_differences());
                all.sales.push(audit);
            }
        }
        Ok(all)
    }

    pub(crate) async fn with_link<T: Send + 'static>(
        &self,
        purpose: Purpose,
        work: impl for<'a> FnOnce(&'a mut Link) -> BoxFuture<'a, Result<T, Fault>> + Send + 'static,
    ) -> Result<T, Fault> {
        let (reply, answer) = oneshot::channel();
        let work: Work = Box::new(move |link| {
            // A broken assertion fails its own work, and leaves the connection fit for the next.
            let attempt = async move {
                let finished = std::panic::AssertUnwindSafe(work(link)).catch_unwind().await;
                let result = match finished {
                    Ok(result) => result,
                    Err(_) => {
                        let _ = link.command("ROLLBACK").await;
                        Err(Fault::rejected("a bug stopped the transaction"))
                    }
                };
                let _ = reply.send(result);
            };
            attempt.boxed()
        });
        self.connections.lend(purpose, work).await?;
        let lost = if matches!(purpose, Purpose::Write | Purpose::Migrate) {
            FaultKind::Unknown
        } else {
            FaultKind::Unavailable
        };
        answer.await.map_err(|_| Fault::new(lost, "its connection was closed"))?
    }
}

async fn read_checkout(link: &mut Link, order: OrderId) -> Result<CheckoutRecord, Fault> {
    let orders = orders::placed_with(link, order).await?;
    let checkout: Vec<_> = orders.first().map(Order::checkout_id).into_iter().collect();
    let payments = payments::payments_of(link, &checkout).await?;
    let charges = charges::of_checkouts(link, &checkout).await?;
    Ok(CheckoutRecord { orders, charges, payments, refunds: payments::refunds_of(link, &checkout).await? })
}

impl<T, Cursor> Page<T, Cursor> {
    /// `rows` was read with room for one more than `count`, which shows whether the list goes on.
    pub fn of(mut rows: Vec<T>, count: usize, cursor: impl Fn(&T) -> Cursor) -> Self {
        let goes_on = rows.len() > count;
        rows.truncate(count);
        Self { next: rows.last().filter(|_| goes_on).map(cursor), rows }
    }
}
