//! A sale as operators see it.

use doorbuster_core::{
    BuyerLimit, Currency, HoldSeconds, Item, Moment, Money, Phase, Rules, Sale, SaleId, SaleName, Sku, Stock,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A sale with its exact counts.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SaleCounts {
    pub id: SaleId,
    pub name: SaleName,
    pub currency: Currency,
    pub status: Phase,
    pub starts_at: Moment,
    #[schema(required)]
    pub ends_at: Option<Moment>,
    #[schema(required)]
    pub per_buyer_limit: Option<BuyerLimit>,
    pub hold_seconds: HoldSeconds,
    pub rehearsal: bool,
    #[serde(default)]
    #[schema(required)]
    pub rules: Rules,
    /// Orders ever placed, whatever became of them.
    pub orders_placed: i64,
    pub created_at: Moment,
    pub items: Vec<ItemCounts>,
}

/// `stock` = `available` + `held` + `sold`; the first two are `null` where stock is unlimited.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ItemCounts {
    pub sku: Sku,
    pub price: Money,
    #[schema(required)]
    pub stock: Option<Stock>,
    #[schema(required)]
    pub available: Option<i64>,
    pub held: i64,
    pub sold: i64,
}

impl SaleCounts {
    pub(super) fn of(sale: Sale, now: Moment) -> Self {
        Self {
            status: sale.phase(now),
            id: sale.id,
            name: sale.name,
            currency: sale.currency,
            starts_at: sale.starts_at,
            ends_at: sale.ends_at,
            per_buyer_limit: sale.per_buyer_limit,
            hold_seconds: sale.hold_seconds,
            rehearsal: sale.rehearsal,
            rules: Rules::clone(&sale.rules),
            orders_placed: sale.orders_placed,
            created_at: sale.created_at,
            items: sale.items.into_iter().map(ItemCounts::of).collect(),
        }
    }
}

impl ItemCounts {
    fn of(item: Item) -> Self {
        let available = item.available();
        Self { sku: item.sku, price: item.price, stock: item.stock, available, held: item.held, sold: item.sold }
    }
}
