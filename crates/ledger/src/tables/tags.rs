//! Finds orders by buyer, by idempotency key and by address.
//!
//! Buyers arrive in no order, so in an ordinary index each new order dirties a page of its own, and on SQLite that
//! costs more than the rest of the purchase. New tags therefore go to a small run, chosen by the order's place, where
//! a batch shares a few pages. Once the rush is over, the runs are folded into run 0 in key order. A look-up probes
//! every run that could hold its tag, so it is right whether or not a fold has happened.

use doorbuster_core::{BuyerId, Order, OrderId, Tag};

use crate::{
    Fault,
    sql::{Dialect, Link, Table, Value, list, values},
};

pub(crate) const ORDER_TAGS: Table =
    Table { name: "order_tags", columns: &["run", "tag", "order_id"], key: "run, tag, order_id", changeable: &[] };

/// A run of this size spans about 8 pages.
pub const TAGS_PER_RUN: i64 = 1024;
/// Each costs a buyer's order list one probe. It is part of the format: it may rise but never fall.
const RUNS: i64 = 255;
/// A fold takes the tags in this many ranges, one transaction each, so that it never holds the writer for long.
pub const FOLD_SLICES: i64 = 256;

/// The orders with these tags, among the first `orders_placed` of one sale.
pub(crate) async fn find(link: &mut Link, tags: &[Tag], orders_placed: i64) -> Result<Vec<OrderId>, Fault> {
    let runs = runs_up_to(link.dialect(), 1 + orders_placed / TAGS_PER_RUN);
    let statement = "SELECT order_id FROM order_tags WHERE run IN ? AND tag IN ?";
    link.all(statement, vec![runs, list(tags.iter().copied())], |row| row.next()).await
}

/// The newest first. A collision could bring in another buyer's order, so the caller compares.
pub(crate) async fn of_buyer(
    link: &mut Link,
    buyer: &BuyerId,
    before: OrderId,
    count: usize,
) -> Result<Vec<OrderId>, Fault> {
    let (runs, tags) = (runs_up_to(link.dialect(), RUNS), Tag::of_buyer_in_any_sale(buyer));
    let statement = "SELECT order_id FROM order_tags WHERE run IN ? AND tag BETWEEN ? AND ? AND order_id < ? \
                     ORDER BY order_id DESC LIMIT ?";
    link.all(statement, values![runs, *tags.start(), *tags.end(), before, count], |row| row.next()).await
}

pub(crate) async fn save(link: &mut Link, new_orders: &[Order]) -> Result<(), Fault> {
    let has_runs = link.dialect().pays_per_page();
    let mut rows = Vec::with_capacity(new_orders.len());
    for order in new_orders {
        let run = if has_runs { 1 + order.place / TAGS_PER_RUN % RUNS } else { 0 };
        rows.push((run, Tag::of_buyer(&order.sale, &order.buyer), order.id));
        rows.extend(order.key.as_ref().map(|key| (run, Tag::of_key(&order.sale, &order.buyer, key), order.id)));
        rows.extend(order.address.map(|address| (run, address, order.id)));
    }
    rows.sort_unstable();
    rows.dedup();
    let cells = rows.into_iter().flat_map(|(run, tag, order)| [run.into(), tag.into(), order.into()]);
    link.insert(&ORDER_TAGS, cells.collect()).await
}

pub(crate) async fn fold(link: &mut Link, slice: i64) -> Result<(), Fault> {
    let width = 1 << (i64::BITS - FOLD_SLICES.ilog2());
    let first = (slice - FOLD_SLICES / 2) * width;
    let range = || values![list(1..=RUNS), first, first + (width - 1)];
    let source = "FROM order_tags WHERE run IN ? AND tag BETWEEN ? AND ?";
    let copy = format!("INSERT INTO order_tags (run, tag, order_id) SELECT 0, tag, order_id {source} ORDER BY tag");
    if link.run(&copy, range()).await? > 0 {
        link.run(&format!("DELETE {source}"), range()).await?;
    }
    Ok(())
}

fn runs_up_to(dialect: Dialect, last: i64) -> Value<'static> {
    list(0..=if dialect.pays_per_page() { last.min(RUNS) } else { 0 })
}
