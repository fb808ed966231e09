//! Money that the merchant reports as taken or given back.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{Currency, Moment, Money, OrderId, Reference};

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
    pub created_at: Moment,
}
