//! The books as one commit left them, read with none of the product's code.

use doorbuster_ledger::{
    SqliteConnection,
    sql::{Row, Sql},
};

use super::database::at_once;

pub struct Commit {
    pub at_ms: u64,
    pub rows: Rows,
}

pub struct Rows {
    pub items: Vec<ItemRow>,
    pub orders: Vec<OrderRow>,
    pub payments: Vec<PaymentRow>,
    pub refunds: Vec<RefundRow>,
    pub restocks: Vec<RestockRow>,
    /// Only those that this commit added, each a JSON array.
    pub new_events: Vec<String>,
    events_so_far: usize,
    pub feed: FeedRow,
}

#[derive(Debug)]
pub struct FeedRow {
    pub end: i64,
    /// Of the events that some row of the feed names, however often.
    pub distinct_events: i64,
    pub oldest_left_out_at: Option<i64>,
}

/// With the columns of its sale.
#[derive(Debug)]
pub struct ItemRow {
    pub sale: String,
    pub sku: String,
    pub stock: Option<i64>,
    pub held: i64,
    pub sold: i64,
    pub limit: Option<i64>,
    pub is_on: bool,
    pub sale_version: i64,
}

#[derive(Debug)]
pub struct OrderRow {
    pub id: i64,
    pub sale: String,
    pub sku: String,
    pub buyer: String,
    pub quantity: i64,
    pub amount: i64,
    pub status: String,
    pub version: i64,
    pub is_restocked: bool,
    pub expires_at: Option<i64>,
    pub key: Option<String>,
    pub metadata: Option<String>,
}

#[derive(Debug)]
pub struct PaymentRow {
    pub order: i64,
    pub reference: String,
    pub amount: i64,
    pub status: String,
}

#[derive(Debug)]
pub struct RefundRow {
    pub order: i64,
    pub reference: String,
    pub amount: i64,
}

#[derive(Debug)]
pub struct RestockRow {
    pub key: String,
}

struct Columns<'a>(&'a dyn Row, usize);

impl Rows {
    pub(super) fn read(connection: &mut SqliteConnection, before: Option<&Self>) -> Self {
        let items = "SELECT sale_id, sku, stock, held, sold, per_buyer_limit, switch = 'on', version \
                     FROM items JOIN sales ON id = sale_id ORDER BY sale_id, ordinal";
        let items = table(connection, items, |row| ItemRow {
            sale: row.text(),
            sku: row.text(),
            stock: row.maybe_int(),
            held: row.int(),
            sold: row.int(),
            limit: row.maybe_int(),
            is_on: row.int() == 1,
            sale_version: row.int(),
        });
        let orders = "SELECT id, sale_id, sku, buyer, quantity, price * quantity, status, version, restocked, \
                      expires_at, idempotency_key, metadata FROM orders";
        let orders = table(connection, orders, |row| OrderRow {
            id: row.int(),
            sale: row.text(),
            sku: row.text(),
            buyer: row.text(),
            quantity: row.int(),
            amount: row.int(),
            status: row.text(),
            version: row.int(),
            is_restocked: row.int() == 1,
            expires_at: row.maybe_int(),
            key: row.maybe_text(),
            metadata: row.maybe_text(),
        });
        let payments = "SELECT checkout_id, reference, amount, status FROM payments";
        let payments = table(connection, payments, |row| PaymentRow {
            order: row.int(),
            reference: row.text(),
            amount: row.int(),
            status: row.text(),
        });
        let refunds = "SELECT order_id, reference, amount FROM refunds";
        let refunds =
            table(connection, refunds, |row| RefundRow { order: row.int(), reference: row.text(), amount: row.int() });
        let restocks = "SELECT idempotency_key FROM restocks";
        let restocks = table(connection, restocks, |row| RestockRow { key: row.text() });
        let (mut new_events, mut events_so_far) = (Vec::new(), 0);
        each(connection, "SELECT changes FROM events ORDER BY rowid", |row| {
            events_so_far += 1;
            if events_so_far > before.map_or(0, |rows| rows.events_so_far) {
                new_events.push(row.text());
            }
        });
        let feed = "SELECT (SELECT COALESCE(MAX(last_position), 0) FROM feed), COALESCE(SUM(event_count * is_fed), 0), \
                    MIN(CASE WHEN NOT is_fed THEN happened_at END) FROM (SELECT *, (sale_id, sale_version) IN \
                    (SELECT sale_id, sale_version FROM feed) AS is_fed FROM events)";
        let read = |row: &mut Columns<'_>| FeedRow {
            end: row.int(),
            distinct_events: row.int(),
            oldest_left_out_at: row.maybe_int(),
        };
        let feed = table(connection, feed, read).remove(0);
        Self { feed, items, orders, payments, refunds, restocks, new_events, events_so_far }
    }

    pub fn order(&self, id: i64) -> Option<&OrderRow> {
        self.orders.iter().find(|order| order.id == id)
    }

    pub fn item(&self, sale: &str, sku: &str) -> Option<&ItemRow> {
        self.items.iter().find(|item| item.sale == sale && item.sku == sku)
    }
}

impl ItemRow {
    pub fn available(&self) -> i64 {
        self.stock.unwrap_or(i64::from(i32::MAX)) - self.held - self.sold
    }
}

impl OrderRow {
    /// Whether it counts towards its buyer's limit.
    pub fn is_live(&self) -> bool {
        self.status == "held" || self.status == "paid"
    }
}

impl Columns<'_> {
    fn maybe_int(&mut self) -> Option<i64> {
        self.1 += 1;
        self.0.int(self.1 - 1).unwrap()
    }

    fn maybe_text(&mut self) -> Option<String> {
        self.1 += 1;
        self.0.text(self.1 - 1).unwrap().map(str::to_owned)
    }

    fn int(&mut self) -> i64 {
        self.maybe_int().unwrap()
    }

    fn text(&mut self) -> String {
        self.maybe_text().unwrap()
    }
}

fn each(connection: &mut SqliteConnection, query: &str, mut read: impl FnMut(&mut Columns<'_>) + Send) {
    let mut read = |row: &dyn Row| {
        read(&mut Columns(row, 0));
        Ok(())
    };
    at_once(connection.query(query, &[], &mut read)).unwrap();
}

fn table<T: Send>(connection: &mut SqliteConnection, query: &str, read: fn(&mut Columns<'_>) -> T) -> Vec<T> {
    let mut rows = Vec::new();
    each(connection, query, |row| rows.push(read(row)));
    rows
}
