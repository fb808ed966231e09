//! Buyers' carts. They hold no stock, so they take no lock.

use std::collections::BTreeMap;

use doorbuster_core::{BuyerId, Moment, Money, Quantity, SaleId, Sku};

use crate::{
    Fault, Ledger,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, values},
};

pub(super) const CART_LINES: Table = Table {
    name: "cart_lines",
    columns: &["buyer", "sale_id", "sku", "quantity", "price", "added_at"],
    key: "buyer, sale_id, sku",
    changeable: &["quantity", "price"],
};

#[derive(Clone, Debug)]
pub struct CartLine {
    pub sale: SaleId,
    pub sku: Sku,
    pub quantity: Quantity,
    /// When the buyer last set the line.
    pub price: Money,
    pub added_at: Moment,
}

/// What each line is to be; `None` removes it.
pub type CartChanges = BTreeMap<(BuyerId, SaleId, Sku), Option<CartLine>>;

impl Ledger {
    /// In the order in which the lines were added.
    pub async fn cart(&self, buyer: BuyerId) -> Result<Vec<CartLine>, Fault> {
        let statement = "SELECT sale_id, sku, quantity, price, added_at FROM cart_lines WHERE buyer = ? \
                         ORDER BY added_at, sale_id, sku";
        let read = |row: &mut Columns<'_>| {
            Ok(CartLine {
                sale: row.next()?,
                sku: row.next()?,
                quantity: row.next()?,
                price: row.next()?,
                added_at: row.next()?,
            })
        };
        on_link!(self, Read, |link| link.all(statement, values![&buyer], read).await)
    }

    pub async fn change_carts(&self, changes: CartChanges) -> Result<(), Fault> {
        in_transaction!(self, changes, |link| change(link, changes).await)
    }
}

async fn change(link: &mut Link, changes: &CartChanges) -> Result<(), Fault> {
    let mut cells = Vec::new();
    for ((buyer, sale, sku), line) in changes {
        match line {
            Some(line) => cells.extend(values![buyer, sale, sku, line.quantity, line.price, line.added_at]),
            None => {
                let statement = "DELETE FROM cart_lines WHERE buyer = ? AND sale_id = ? AND sku = ?";
                link.run(statement, values![buyer, sale, sku]).await?;
            }
        }
    }
    link.upsert(&CART_LINES, cells).await
}
