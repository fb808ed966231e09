//! The record of one committed change.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{OrderId, OrderStatus, Reference, Step, Turn};

/// An event names only what can change; the rest of its order is in the order's row.
///
/// Events are stored as JSON arrays, so this shape is part of the ledger's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Event {
    /// An order reached this status, at this version.
    Order(OrderId, OrderStatus, i64),
    /// An order took this step, at this status and version.
    Step(OrderId, OrderStatus, i64, Step),
    /// This checkout's payment with this reference is owed back.
    RefundDue(OrderId, Reference),
    Turn(Box<Turn>),
}

macro_rules! event_types {
    ($($variant:ident = $name:literal,)*) => {
        /// What consumers know an event by.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, EnumString, IntoStaticStr)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum EventType {
            $(#[serde(rename = $name)] #[strum(serialize = $name)] $variant,)*
        }
    };
}

event_types! {
    OrderHeld = "order.held",
    OrderPaid = "order.paid",
    OrderCancelled = "order.cancelled",
    OrderExpired = "order.expired",
    OrderRefunded = "order.refunded",
    OrderAddressed = "order.addressed",
    OrderShipped = "order.shipped",
    PaymentRefundDue = "payment.refund_due",
    LineTurn = "line.turn",
}

impl From<Step> for EventType {
    fn from(step: Step) -> Self {
        match step {
            Step::Addressed => Self::OrderAddressed,
            Step::Shipped => Self::OrderShipped,
        }
    }
}

impl From<OrderStatus> for EventType {
    fn from(reached: OrderStatus) -> Self {
        match reached {
            OrderStatus::Held => Self::OrderHeld,
            OrderStatus::Paid => Self::OrderPaid,
            OrderStatus::Cancelled => Self::OrderCancelled,
            OrderStatus::Expired => Self::OrderExpired,
            OrderStatus::Refunded => Self::OrderRefunded,
        }
    }
}
