//! Money that was taken or given back, by the merchant or through a provider.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{Currency, Moment, Money, Order, OrderId, Reference, Transfer};

/// What a checkout's buyer must pay. Every payment and every charge is held to this.
pub fn owed(orders: &[Order]) -> Money {
    let total = orders.iter().try_fold(Money::ZERO, |total, order| total.plus(order.amount));
    total.expect("the total was in range when the orders were placed")
}

/// The merchant's word that a buyer paid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PaymentReport {
    pub reference: Reference,
    pub amount: Money,
    pub currency: Currency,
}

/// The merchant's word that money went back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct RefundReport {
    pub reference: Reference,
    /// Puts the order's units back on sale.
    #[serde(default)]
    pub restock: bool,
    /// The reference of a payment that is `refund_due`: that payment is settled, and the order stays as it is.
    /// If the order is not paid and one payment is due, it may be left out.
    pub payment: Option<Reference>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Payment {
    /// The order's id, or that of the first order where several were placed together.
    pub checkout: OrderId,
    pub reference: Reference,
    pub amount: Money,
    pub currency: Currency,
    pub status: PaymentStatus,
    pub created_at: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PaymentStatus {
    /// It paid for the orders.
    Applied,
    /// It bought nothing, and is owed back.
    RefundDue,
    /// It bought nothing, and its provider is to send it back.
    Returning,
    /// It bought nothing, and went back.
    Returned,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Refund {
    pub checkout: OrderId,
    pub reference: Reference,
    /// The order that it was reported for.
    pub order: OrderId,
    /// The payment that it settled, if it was not a refund of the order.
    pub payment: Option<Reference>,
    pub amount: Money,
    pub restock: bool,
    pub status: RefundStatus,
    /// Left out where the merchant gave the money back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Transfer>,
    pub created_at: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefundStatus {
    /// Its provider is asked until it is done.
    Pending,
    Succeeded,
    /// Its provider gave up, and the money is still owed.
    Failed,
    /// Its provider did not do it, and a person did.
    Settled,
}
