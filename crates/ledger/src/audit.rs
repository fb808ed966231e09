//! Recomputes a sale's books from its order rows, with none of the code that wrote them.

use doorbuster_core::{BuyerId, Demand, OrderId, Sale, SaleId, Sku};
use serde::{Deserialize, Serialize};

use crate::{
    Fault,
    sql::{Columns, Link, values},
    tables::sales,
};

/// Each check names at most this many offenders.
const EXAMPLES_MAX: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SaleAudit {
    pub sale: SaleId,
    pub orders: i64,
    pub items: Vec<ItemRecount>,
    /// Empty if the books balance.
    pub differences: Vec<String>,
}

/// An item's counts according to its orders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ItemRecount {
    pub sku: Sku,
    pub orders: i64,
    pub held: i64,
    pub sold: i64,
}

/// The audit of a whole ledger.
#[derive(Debug, PartialEq)]
pub struct LedgerAudit {
    pub sales: Vec<SaleAudit>,
    /// Those of every sale, and those that no one sale's audit can see. Empty if the books balance.
    pub differences: Vec<String>,
}

impl LedgerAudit {
    pub fn orders(&self) -> i64 {
        self.sales.iter().map(|sale| sale.orders).sum()
    }
}

impl SaleAudit {
    pub fn named_differences(&self) -> impl Iterator<Item = String> {
        self.differences.iter().map(|difference| format!("sale {}: {difference}", self.sale))
    }
}

/// Each statement finds the ids of a sale's orders that are wrong in the way that its sentence says.
const ORDER_CHECKS: &[(&str, &str)] = &[
    (
        "has an unknown status",
        "SELECT id FROM orders WHERE sale_id = ? AND status NOT IN ('held', 'paid', 'cancelled', 'expired', 'refunded')",
    ),
    ("is held with no end", "SELECT id FROM orders WHERE sale_id = ? AND expires_at IS NULL AND status = 'held'"),
    (
        "shares its buyer and idempotency key with another",
        "SELECT MAX(id) FROM orders WHERE sale_id = ? AND idempotency_key IS NOT NULL \
         GROUP BY buyer, idempotency_key HAVING COUNT(*) > 1",
    ),
    (
        "is paid or refunded without exactly one applied payment, or has one and is neither",
        "SELECT id FROM orders o WHERE sale_id = ? AND expires_at IS NOT NULL \
         AND CASE WHEN status IN ('paid', 'refunded') THEN 1 ELSE 0 END <> (SELECT COUNT(*) FROM payments p \
             WHERE p.checkout_id = COALESCE(o.checkout_id, o.id) AND p.status = 'applied')",
    ),
    (
        "has a payment of another amount or currency",
        "SELECT o.id FROM orders o JOIN payments p ON p.checkout_id = o.id WHERE o.sale_id = ? \
         AND (p.currency <> o.currency OR p.amount <> CASE WHEN o.checkout_id IS NULL \
             THEN o.price * o.quantity + COALESCE(o.adjustment, 0) \
             ELSE (SELECT SUM(m.price * m.quantity + COALESCE(m.adjustment, 0)) \
                 FROM orders m WHERE m.checkout_id = o.id) END)",
    ),
    (
        "has a payment that is returned without exactly one refund, or has one and is not returned",
        "SELECT o.id FROM orders o JOIN payments p ON p.checkout_id = o.id WHERE o.sale_id = ? \
         AND CASE WHEN p.status IN ('applied', 'refund_due') THEN 0 ELSE 1 END <> (SELECT COUNT(*) FROM refunds r \
             WHERE r.checkout_id = p.checkout_id AND r.payment_reference = p.reference)",
    ),
    (
        "is refunded without exactly one refund that agrees with it",
        "SELECT id FROM orders o WHERE sale_id = ? AND status = 'refunded' AND 1 <> (SELECT COUNT(*) FROM refunds r \
             WHERE r.checkout_id = COALESCE(o.checkout_id, o.id) AND r.order_id = o.id \
             AND r.payment_reference IS NULL AND r.amount = o.price * o.quantity + COALESCE(o.adjustment, 0) \
             AND r.restock = o.restocked)",
    ),
    (
        "has a refund but is not refunded",
        "SELECT o.id FROM orders o JOIN refunds r ON r.checkout_id = COALESCE(o.checkout_id, o.id) \
         WHERE o.sale_id = ? AND r.order_id = o.id AND r.payment_reference IS NULL AND o.status <> 'refunded'",
    ),
    (
        "has more paid charges than payments",
        "SELECT o.id FROM orders o JOIN charges c ON c.checkout_id = o.id WHERE o.sale_id = ? AND c.status = 'paid' \
         GROUP BY o.id HAVING COUNT(*) > (SELECT COUNT(*) FROM payments p WHERE p.checkout_id = o.id)",
    ),
    (
        "has a refund that is not done, and that neither a job nor a person is to look at",
        "SELECT o.id FROM orders o JOIN refunds r ON r.checkout_id = o.id WHERE o.sale_id = ? \
         AND r.status IN ('pending', 'failed') AND r.check_at IS NULL AND r.problem IS NULL",
    ),
];

/// Runs in one snapshot of the database, so a live sale cannot disturb it.
pub(crate) async fn audit(link: &mut Link, id: &SaleId) -> Result<Option<SaleAudit>, Fault> {
    let Some(sale) = sales::by_ids(link, &[id]).await?.pop() else { return Ok(None) };
    let items = recount(link, id).await?;
    let orders = items.iter().map(|item| item.orders).sum();
    let mut differences = compare_items(&sale, &items);
    differences.extend(check_places_and_events(link, &sale, orders).await?);
    differences.extend(check_limits(link, id).await?);
    differences.extend(check_line(link, &sale).await?);
    for (wrong, statement) in ORDER_CHECKS {
        let found = link.all(&format!("{statement} LIMIT ?"), values![id, EXAMPLES_MAX], |row| row.next()).await?;
        differences.extend(found.iter().map(|order: &OrderId| format!("order {order} {wrong}")));
    }
    Ok(Some(SaleAudit { sale: sale.id, orders, items, differences }))
}

/// The differences that no one sale's audit can see.
pub(crate) async fn across_sales(link: &mut Link) -> Result<Vec<String>, Fault> {
    let statement =
        "SELECT COUNT(*) + COUNT(idempotency_key) + COUNT(address_tag), (SELECT COUNT(*) FROM order_tags) FROM orders";
    let (needed, tags) = link.one(statement, values![], |row| Ok((row.next::<i64>()?, row.next::<i64>()?))).await?;
    let mut differences = orphans(link).await?;
    if tags != needed {
        differences.push(format!("the index of buyers and keys has {tags} entries, but the orders call for {needed}"));
    }
    Ok(differences)
}

/// Sales that orders or items belong to, but that have no row or no items themselves.
async fn orphans(link: &mut Link) -> Result<Vec<String>, Fault> {
    let statement = "SELECT sale_id FROM (SELECT DISTINCT sale_id FROM orders UNION SELECT sale_id FROM items \
                     UNION SELECT id FROM sales) named WHERE NOT EXISTS (SELECT 1 FROM sales \
                     JOIN items ON items.sale_id = id AND ordinal = 0 WHERE id = named.sale_id) LIMIT ?";
    let read = |row: &mut Columns<'_>| Ok(format!("sale {} lacks its own row or its items", row.next::<String>()?));
    link.all(statement, values![EXAMPLES_MAX], read).await
}

async fn recount(link: &mut Link, sale: &SaleId) -> Result<Vec<ItemRecount>, Fault> {
    let statement = "SELECT sku, COUNT(*), CAST(SUM(CASE WHEN status = 'held' THEN quantity ELSE 0 END) {AS_INT}), \
                     CAST(SUM(CASE WHEN status = 'paid' OR (status = 'refunded' AND restocked = 0) \
                         THEN quantity ELSE 0 END) {AS_INT}) \
                     FROM orders WHERE sale_id = ? GROUP BY sku ORDER BY sku";
    let read = |row: &mut Columns<'_>| {
        Ok(ItemRecount { sku: row.next()?, orders: row.next()?, held: row.next()?, sold: row.next()? })
    };
    link.all(statement, values![sale], read).await
}

fn compare_items(sale: &Sale, recounts: &[ItemRecount]) -> Vec<String> {
    let mut differences = Vec::new();
    for item in &sale.items {
        let sku = &item.sku;
        let recount = recounts.iter().find(|recount| recount.sku == *sku);
        let (held, sold) = recount.map_or((0, 0), |recount| (recount.held, recount.sold));
        for (count, stored, recounted) in [("held", item.held, held), ("sold", item.sold, sold)] {
            if stored != recounted {
                differences.push(format!("item {sku}: {count} is {stored}, but its orders come to {recounted}"));
            }
        }
        if let Some(stock) = item.stock.filter(|stock| held + sold > stock.get()) {
            differences.push(format!("item {sku} is oversold: orders take {} of a stock of {stock}", held + sold));
        }
    }
    let strays = recounts.iter().filter(|recount| sale.items.iter().all(|item| item.sku != recount.sku));
    differences.extend(strays.map(|stray| format!("{} orders are for {}, which is no item", stray.orders, stray.sku)));
    differences
}

async fn check_places_and_events(link: &mut Link, sale: &Sale, orders: i64) -> Result<Vec<String>, Fault> {
    let statement = "SELECT MAX(place), CAST(SUM(version) {AS_INT}), \
                     (SELECT COUNT(*) FROM orders o JOIN payments p ON p.checkout_id = o.id \
                         WHERE o.sale_id = ? AND p.status <> 'applied'), \
                     (SELECT CAST(SUM(event_count) {AS_INT}) FROM events WHERE sale_id = ?) \
                     FROM orders WHERE sale_id = ?";
    let read = |row: &mut Columns<'_>| {
        let mut count = || row.optional::<i64>().map(Option::unwrap_or_default);
        Ok((count()?, count()? + count()?, count()?))
    };
    let (last_place, changes, events) = link.one(statement, values![&sale.id, &sale.id, &sale.id], read).await?;
    let mut differences = Vec::new();
    let placed = sale.orders_placed;
    if (orders, last_place) != (placed, placed) {
        differences.push(format!("{placed} orders were placed, but {orders} exist, the last at place {last_place}"));
    }
    let expected = if sale.rehearsal { 0 } else { changes + sale.line.turns };
    if events != expected {
        differences.push(format!("{events} events are recorded, but the orders and payments call for {expected}"));
    }
    Ok(differences)
}

async fn check_line(link: &mut Link, sale: &Sale) -> Result<Vec<String>, Fault> {
    let statement = "SELECT item, COUNT(*), COUNT(turn), \
                     CAST(SUM(CASE WHEN status = 'waiting' THEN quantity ELSE 0 END) {AS_INT}), \
                     CAST(SUM(CASE WHEN status = 'turn' THEN quantity ELSE 0 END) {AS_INT}) \
                     FROM line_entries WHERE sale_id = ? GROUP BY item";
    let (mut entries, mut turns, mut demand) = (0, 0, vec![Demand::default(); sale.line.demand.len()]);
    let read = |row: &mut Columns<'_>| {
        let item = row.next::<usize>()?;
        (entries, turns) = (entries + row.next::<i64>()?, turns + row.next::<i64>()?);
        demand.resize(demand.len().max(item + 1), Demand::default());
        demand[item] = Demand { wanted: row.next()?, reserved: row.next()? };
        Ok(())
    };
    link.each(statement, values![&sale.id], read).await?;
    let statement = "SELECT MAX(number) FROM line_entries WHERE sale_id = ? AND status IN ('waiting', 'turn') \
                     GROUP BY buyer HAVING COUNT(*) > 1 LIMIT ?";
    let read = |row: &mut Columns<'_>| Ok(format!("entry {} is its buyer's second place in line", row.next::<i64>()?));
    let mut differences = link.all(statement, values![&sale.id, EXAMPLES_MAX], read).await?;
    let (stored, recounted) = ((sale.line.entries, sale.line.turns, &sale.line.demand), (entries, turns, &demand));
    if stored != recounted {
        differences.push(format!("the line's entries, turns and demand are {stored:?}, but come to {recounted:?}"));
    }
    Ok(differences)
}

/// The last of a buyer's live orders to be placed or revived was checked against all the others, so their total is
/// within the highest limit among them.
async fn check_limits(link: &mut Link, sale: &SaleId) -> Result<Vec<String>, Fault> {
    let statement = "SELECT buyer, CAST(SUM(quantity) {AS_INT}), MAX(buyer_limit) FROM orders \
                     WHERE sale_id = ? AND status NOT IN ('cancelled', 'expired', 'refunded') GROUP BY buyer \
                     HAVING COUNT(buyer_limit) = COUNT(*) AND SUM(quantity) > MAX(buyer_limit) LIMIT ?";
    let read = |row: &mut Columns<'_>| {
        let (buyer, units, limit) = (row.next::<BuyerId>()?, row.next::<i64>()?, row.next::<i64>()?);
        Ok(format!("buyer {:?} has {units} units, past the limit of {limit}", buyer.as_str()))
    };
    link.all(statement, values![sale, EXAMPLES_MAX], read).await
}
