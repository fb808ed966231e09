//! A sale as operators see it.

use doorbuster_core::{
    BuyerLimit, Currency, Demand, HoldSeconds, Item, Moment, Money, Phase, Rules, Sale, SaleId, SaleName, Sku, Stock,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<LineCounts>,
    pub items: Vec<ItemCounts>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LineCounts {
    /// Entries ever made, and turns ever given.
    pub entries: i64,
    pub turns: i64,
    #[schema(required)]
    pub drawn_at: Option<Moment>,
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
    /// With a line: the units that those who wait are asking for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wanted: Option<i64>,
    /// With a line: those of `available` that are set aside for turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved: Option<i64>,
}

impl SaleCounts {
    pub(super) fn of(sale: Sale, now: Moment) -> Self {
        let (line, has_line) = (&sale.line, sale.rules.line.is_some());
        let counts = |(position, item)| ItemCounts::of(item, has_line.then(|| sale.demand(position)));
        Self {
            items: sale.items.iter().enumerate().map(counts).collect(),
            line: has_line.then(|| LineCounts {
                entries: line.entries,
                turns: line.turns,
                drawn_at: line.draw.map(|draw| draw.at),
            }),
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
        }
    }
}

impl ItemCounts {
    fn of(item: &Item, demand: Option<Demand>) -> Self {
        let available = item.available();
        let (wanted, reserved) = demand.map(|demand| (demand.wanted, demand.reserved)).unzip();
        Self {
            sku: item.sku.clone(),
            price: item.price,
            stock: item.stock,
            available,
            held: item.held,
            sold: item.sold,
            wanted,
            reserved,
        }
    }
}
