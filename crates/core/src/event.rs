//! The record of one committed change.

use serde::{Deserialize, Serialize};

use crate::{OrderId, OrderStatus, Reference};

/// An event names only what can change; the rest of its order is in the order's row.
///
/// Events are stored as JSON arrays, so this shape is part of the ledger's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Event {
    /// An order reached this status, at this version.
    Order(OrderId, OrderStatus, i64),
    /// This checkout's payment with this reference is owed back.
    RefundDue(OrderId, Reference),
}
