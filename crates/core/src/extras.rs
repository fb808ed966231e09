//! What an order may carry beyond its item: a gift, a discount and a delivery.

use serde::{Deserialize, Serialize};

use crate::{
    CouponCode, Delivery, Discount, Gift, Money, Order, OrderId, OrderStatus, PostalAddress, Reference, ShipmentReport,
};

/// They are stored as JSON, so these shapes are part of the ledger's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub gift: Option<Box<Gift>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub discount: Option<Box<Discount>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub delivery: Option<Box<Delivery>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExtrasCommand {
    /// For every order of the checkout that is to be shipped. Only an operator may change it once they are paid.
    Address {
        address: PostalAddress,
        by_operator: bool,
    },
    Ship(OrderId, ShipmentReport),
    /// The shop takes a coupon at its own checkout.
    Redeem(CouponCode, Reference),
}

/// A change to an order that leaves its status as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Addressed,
    Shipped,
}

impl Extras {
    /// What an order's amount has beyond its price times its quantity.
    pub fn adjustment(&self) -> i64 {
        let fee = self.delivery.as_ref().map_or(Money::ZERO, |delivery| delivery.fee);
        fee.get() - self.discount.as_ref().map_or(0, |discount| discount.amount.get())
    }
}

impl Order {
    /// As it was at an earlier version. An address or a shipment that has since been replaced is left out.
    pub fn as_of(&self, status: OrderStatus, version: i64) -> Self {
        let mut order = Self { status, version, ..self.clone() };
        if let Some(gift) = &mut order.extras.gift {
            gift.used = None;
            gift.coupon.take_if(|_| !matches!(status, OrderStatus::Paid | OrderStatus::Refunded));
        }
        if let Some(delivery) = &mut order.extras.delivery {
            delivery.address.take_if(|address| address.version > version);
            delivery.shipment.take_if(|shipment| shipment.version > version);
        }
        order
    }
}
