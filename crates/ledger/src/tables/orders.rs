//! Orders.

use doorbuster_core::{CLOSE_WAIT, Checkout, Moment, Money, Order, OrderId, SaleId, Tag};

use crate::{
    Fault,
    sql::{Columns, Link, Table, Value, json_unless_default, list, values},
};

pub(super) const ORDERS: Table = Table {
    name: "orders",
    columns: &[
        "id",
        "sale_id",
        "sku",
        "buyer",
        "quantity",
        "price",
        "currency",
        "status",
        "version",
        "created_at",
        "expires_at",
        "metadata",
        "checkout_id",
        "place",
        "idempotency_key",
        "restocked",
        "buyer_limit",
        "address_tag",
        "extras",
        "adjustment",
    ],
    key: "id",
    changeable: &["status", "version", "restocked", "buyer_limit", "extras"],
};

/// Well under every database's limit on the values of one statement.
const IDS_PER_STATEMENT_MAX: usize = 4096;

/// The buyers of consecutive orders of one sale.
#[derive(Clone, Debug, PartialEq)]
pub struct BuyerTags {
    /// The place before the first of them.
    pub after_place: i64,
    pub tags: Vec<Tag>,
}

pub(crate) async fn by_ids(link: &mut Link, ids: &[OrderId]) -> Result<Vec<Order>, Fault> {
    select_among(link, "id IN ?", ids).await
}

pub(crate) async fn live_by_ids(link: &mut Link, ids: &[OrderId]) -> Result<Vec<Order>, Fault> {
    // Phrased so that no planner prefers an index on the status.
    select_among(link, "id IN ? AND status NOT IN ('cancelled', 'expired', 'refunded')", ids).await
}

/// The orders of those checkouts that have several.
pub(crate) async fn by_checkouts(link: &mut Link, checkouts: &[OrderId]) -> Result<Vec<Order>, Fault> {
    select_among(link, "checkout_id IN ? ORDER BY id", checkouts).await
}

/// The order and those placed with it; empty if there is no such order.
pub(crate) async fn placed_with(link: &mut Link, id: OrderId) -> Result<Vec<Order>, Fault> {
    let found = by_ids(link, &[id]).await?;
    match found.first().and_then(|order| order.checkout) {
        Some(checkout) => by_checkouts(link, &[checkout]).await,
        None => Ok(found),
    }
}

pub(crate) async fn of_sale(link: &mut Link, sale: &SaleId, after: i64, count: usize) -> Result<Vec<Order>, Fault> {
    select(link, "sale_id = ? AND place > ? ORDER BY place LIMIT ?", values![sale, after, count]).await
}

pub(crate) async fn after(link: &mut Link, after: OrderId, count: usize) -> Result<Vec<Order>, Fault> {
    select(link, "id > ? ORDER BY id LIMIT ?", values![after, count]).await
}

pub(crate) async fn buyer_tags(link: &mut Link, sale: &SaleId, after: i64, until: i64) -> Result<BuyerTags, Fault> {
    let statement = "SELECT buyer FROM orders WHERE sale_id = ? AND place > ? AND place <= ? ORDER BY place";
    let tags = link.all(statement, values![sale, after, until], |row| Ok(Tag::of_buyer(sale, &row.next()?))).await?;
    Ok(BuyerTags { after_place: after, tags })
}

/// Held checkouts whose time is up, the oldest first. Those that wait for a charge to be closed are passed over.
pub(crate) async fn overdue(link: &mut Link, count: usize) -> Result<Vec<Checkout>, Fault> {
    let now = super::sales::now(link).await?;
    let statement = "SELECT sale_id, id, checkout_id FROM orders WHERE status = 'held' AND expires_at <= ? \
                     AND (expires_at <= ? OR 0 = (SELECT COUNT(*) FROM charges c \
                         WHERE c.checkout_id = COALESCE(orders.checkout_id, orders.id) AND c.status = 'open')) \
                     ORDER BY expires_at LIMIT ?";
    let waited_out = Moment::from_millis(now.millis() - CLOSE_WAIT.as_millis() as i64);
    let (mut checkouts, mut of_several) = (Vec::new(), Vec::new());
    let read = |row: &mut Columns<'_>| {
        let (sale, id) = (row.next()?, row.next()?);
        match row.optional::<OrderId>()? {
            None => checkouts.push(Checkout { id, orders: vec![(sale, id)] }),
            Some(checkout) => of_several.push(checkout),
        }
        Ok(())
    };
    link.each(statement, values![now, waited_out, count], read).await?;
    let mut members = by_checkouts(link, &of_several).await?;
    members.sort_by_key(|order| (order.checkout, order.id));
    checkouts.extend(members.chunk_by(|a, b| a.checkout == b.checkout).filter_map(Checkout::of));
    Ok(checkouts)
}

pub(crate) async fn last_id(link: &mut Link) -> Result<Option<OrderId>, Fault> {
    link.one("SELECT MAX(id) FROM orders", values![], |row| row.optional()).await
}

pub(crate) async fn save(link: &mut Link, new: &[Order], updated: &[Order]) -> Result<(), Fault> {
    link.insert(&ORDERS, cells(new, &documents(new)?)).await?;
    link.upsert(&ORDERS, cells(updated, &documents(updated)?)).await
}

async fn select_among(link: &mut Link, condition: &str, ids: &[OrderId]) -> Result<Vec<Order>, Fault> {
    let mut orders = Vec::new();
    for some in ids.chunks(IDS_PER_STATEMENT_MAX) {
        orders.append(&mut select(link, condition, vec![list(some.iter().copied())]).await?);
    }
    Ok(orders)
}

async fn select(link: &mut Link, condition: &str, values: Vec<Value<'_>>) -> Result<Vec<Order>, Fault> {
    link.all(&ORDERS.select(condition), values, read).await
}

fn documents(orders: &[Order]) -> Result<Vec<Option<String>>, Fault> {
    orders.iter().map(|order| json_unless_default(&order.extras)).collect()
}

fn cells<'a>(orders: &'a [Order], documents: &'a [Option<String>]) -> Vec<Value<'a>> {
    let mut cells = Vec::with_capacity(orders.len() * ORDERS.columns.len());
    for (order, extras) in orders.iter().zip(documents) {
        cells.append(&mut values![
            order.id,
            &order.sale,
            &order.sku,
            &order.buyer,
            order.quantity,
            order.price,
            &order.currency,
            &order.status,
            order.version,
            order.created_at,
            order.expires_at,
            order.metadata.as_ref(),
            order.checkout,
            order.place,
            order.key.as_ref(),
            order.restocked,
            order.buyer_limit,
            order.address,
            extras.as_ref(),
            Some(order.extras.adjustment()).filter(|adjustment| *adjustment != 0),
        ]);
    }
    cells
}

fn read(row: &mut Columns<'_>) -> Result<Order, Fault> {
    let (id, sale, sku, buyer) = (row.next()?, row.next()?, row.next()?, row.next()?);
    let (quantity, price) = (row.next()?, row.next::<Money>()?);
    let order = Order {
        id,
        sale,
        sku,
        buyer,
        quantity,
        price,
        amount: Money::ZERO,
        currency: row.next()?,
        status: row.next()?,
        version: row.next()?,
        created_at: row.next()?,
        expires_at: row.optional()?,
        metadata: row.optional()?,
        checkout: row.optional()?,
        place: row.next()?,
        key: row.optional()?,
        restocked: row.next()?,
        buyer_limit: row.optional()?,
        address: row.optional()?,
        extras: row.optional_json()?.unwrap_or_default(),
    };
    let amount = price.times(quantity).and_then(|goods| Money::try_from(goods.get() + order.extras.adjustment()).ok());
    Ok(Order {
        amount: amount.ok_or_else(|| Fault::rejected(format!("order {id} has an amount out of range")))?,
        ..order
    })
}
