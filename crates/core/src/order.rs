//! A claim that won.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{
    BuyerId, BuyerLimit, Currency, Extras, IdempotencyKey, Metadata, Moment, Money, OrderId, Quantity, SaleId, Sku, Tag,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Order {
    pub id: OrderId,
    pub sale: SaleId,
    pub sku: Sku,
    pub buyer: BuyerId,
    pub quantity: Quantity,
    /// Of one unit, when the order was placed.
    pub price: Money,
    /// The price times the quantity, with any shipping fee and less any discount.
    pub amount: Money,
    pub currency: Currency,
    pub status: OrderStatus,
    /// 1 when placed, and one more with each change.
    pub version: i64,
    pub created_at: Moment,
    /// When the hold ends or ended; `null` for a free order.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub expires_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub metadata: Option<Metadata>,
    /// The id of the first order, where several were placed together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub checkout: Option<OrderId>,
    #[serde(flatten)]
    pub extras: Extras,
    /// The order's number within its sale.
    #[serde(skip)]
    pub place: i64,
    #[serde(skip)]
    pub key: Option<IdempotencyKey>,
    /// Whether a refund put the units back on sale.
    #[serde(skip)]
    pub restocked: bool,
    /// The limit in force when the order was placed or revived, which the audit holds it to.
    #[serde(skip)]
    pub buyer_limit: Option<BuyerLimit>,
    /// Where it was placed from, if the sale capped orders per address then.
    #[serde(skip)]
    pub address: Option<Tag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OrderStatus {
    Held,
    Paid,
    Cancelled,
    Expired,
    Refunded,
}

/// The units that one order adds to each count. Every count changes by the difference of two of these, which is
/// why no sequence of changes can return a unit twice.
#[derive(Clone, Copy, Default)]
pub(crate) struct Units {
    pub held: i64,
    pub sold: i64,
    pub towards_limit: i64,
}

impl Order {
    /// A lone order is its own checkout.
    pub fn checkout_id(&self) -> OrderId {
        self.checkout.unwrap_or(self.id)
    }

    pub(crate) fn units(&self) -> Units {
        let units = self.quantity.get();
        match self.status {
            OrderStatus::Held => Units { held: units, sold: 0, towards_limit: units },
            OrderStatus::Paid => Units { held: 0, sold: units, towards_limit: units },
            OrderStatus::Refunded if !self.restocked => Units { sold: units, ..Units::default() },
            OrderStatus::Refunded | OrderStatus::Cancelled | OrderStatus::Expired => Units::default(),
        }
    }
}
