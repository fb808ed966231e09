//! One buyer's place in a line, as it is stored and as they see it.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{BuyerId, Demand, Moment, Note, Quantity, SaleId, Sku};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub sale: SaleId,
    pub number: i64,
    pub buyer: BuyerId,
    /// The item's position in the sale.
    pub item: usize,
    /// What is wanted, or from the turn on what was set aside.
    pub quantity: Quantity,
    pub status: EntryStatus,
    /// 1, and one more each time that the buyer joins again.
    pub attempt: i64,
    pub joined_at: Moment,
    /// Turns are numbered in the order in which they were given.
    pub turn: Option<i64>,
    /// In the line's own time.
    pub turn_ends_at: Option<Moment>,
    /// Why it was struck.
    pub note: Option<Note>,
    /// The line's count of changes when this one last changed.
    pub change: i64,
}

/// Every change leads away from `waiting`, and none leads back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EntryStatus {
    Waiting,
    Turn,
    /// The buyer ordered.
    Used,
    Lapsed,
    Left,
    Struck,
}

/// A buyer's turn has come. It is stored among the events, so this shape is part of the ledger's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Turn {
    pub sale: SaleId,
    pub number: i64,
    pub buyer: BuyerId,
    pub sku: Sku,
    pub quantity: Quantity,
    /// A pause of the sale moves it later.
    pub ends_at: Moment,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Place {
    pub status: PlaceStatus,
    /// The entry's number, under which the published draw lists it.
    pub number: i64,
    pub sku: Sku,
    pub quantity: Quantity,
    /// While `waiting` or `nothing_left`: 1 for the next to be called for this item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<i64>,
    /// While `waiting`: how long it takes if those ahead give up. If they buy, no turn comes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_wait_seconds: Option<u64>,
    /// While `waiting`: the item's units that are not sold, unless its stock is unlimited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units_left: Option<i64>,
    /// With `turn`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_ends_at: Option<Moment>,
    /// When to ask again, unless the place is final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_after_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum PlaceStatus {
    /// The draw is still to come.
    Entered,
    Waiting,
    /// Every unit is sold, or the sale has ended. The place is kept, in case of a restock.
    NothingLeft,
    Turn,
    Used,
    Lapsed,
    Left,
    Struck,
}

impl EntryStatus {
    pub fn is_in_line(self) -> bool {
        matches!(self, Self::Waiting | Self::Turn)
    }

    /// Joining then changes nothing.
    pub fn bars_new_entry(self) -> bool {
        self.is_in_line() || self == Self::Struck
    }
}

impl Entry {
    /// What this entry adds to its item's counts, which change only by the difference of two of these.
    pub(crate) fn demand(&self) -> Demand {
        let units = |status| if self.status == status { self.quantity.get() } else { 0 };
        Demand { wanted: units(EntryStatus::Waiting), reserved: units(EntryStatus::Turn) }
    }
}
