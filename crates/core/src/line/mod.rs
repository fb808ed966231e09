//! Buyers in rank order. A waiting room, a raffle and a waiting list are all this.
//!
//! An entry is owed units from the moment that it joins, and nobody else can take those. The draw at the sale's start
//! puts the entries so far in a random order, and later ones follow as they came. A turn sets units aside for the entry
//! at the front until it buys or its time is up.

mod counts;
mod entry;
mod roster;
mod verify;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::{
    entry::{Entry, EntryStatus, Place, PlaceStatus, Turn},
    roster::Roster,
    verify::{DrawRecord, PublishedEntry},
};
use crate::{BuyerId, HoldSeconds, Moment, Note, Refusal, Sale, Switch, Wish};

/// Each takes a node about 60 bytes.
pub(crate) const ENTRIES_MAX: i64 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct LineRule {
    pub kind: LineKind,
    /// How long a turn lasts. If left out: 2 minutes in a waiting room, 6 hours in a raffle, 1 hour on a waiting list.
    pub turn_seconds: Option<HoldSeconds>,
    /// Nobody may join before this.
    pub opens_at: Option<Moment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    /// Takes entries before and after the start, for as long as a unit is left or may come back.
    WaitingRoom,
    /// Takes entries until the start, and sells to nobody without a turn.
    Raffle,
    /// Takes entries from the start on, also when nothing is left.
    WaitingList,
}

/// The counts of a sale's line. They are stored as JSON, so this shape is part of the ledger's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineState {
    /// Entries and turns are numbered from 1 with no gaps.
    pub entries: i64,
    pub turns: i64,
    /// Rises by one each time that an entry is made or changed.
    pub changes: i64,
    pub draw: Option<Draw>,
    /// By the item's position, as far as the last that has had an entry.
    pub demand: Vec<Demand>,
    /// A turn's time stands still while the sale is paused.
    pub paused_since: Option<Moment>,
    pub paused_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draw {
    pub at: Moment,
    /// The entries up to this number are shuffled.
    pub entries: i64,
}

/// The units that one item's line is owed. They are part of what is `available`, as far as that goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demand {
    /// By those who wait.
    pub wanted: i64,
    /// For those whose turn it is.
    pub reserved: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LineCommand {
    Leave(BuyerId),
    Strike(Vec<BuyerId>, Note),
    /// Makes the draw if it is due, ends the turns in `lapse` whose time is up, and gives turns to the entries in
    /// `call`, in that order, while units are free. A [`Roster`] names both.
    Advance {
        lapse: Vec<i64>,
        call: Vec<i64>,
    },
}

impl LineRule {
    pub fn turn_time(&self) -> Duration {
        let usual = match self.kind {
            LineKind::WaitingRoom => 120,
            LineKind::Raffle => 6 * 3600,
            LineKind::WaitingList => 3600,
        };
        Duration::from_secs(self.turn_seconds.map_or(usual, |seconds| seconds.get().unsigned_abs()))
    }
}

impl LineState {
    /// The time by which turns are measured, which leaves out every pause.
    pub(crate) fn time(&self, now: Moment) -> Moment {
        Moment::from_millis(self.paused_since.unwrap_or(now).millis() - self.paused_ms)
    }

    /// When the line's time will reach `end`, if the sale runs on from now.
    fn real_time_of(&self, end: Moment, now: Moment) -> Moment {
        Moment::from_millis(end.millis() + now.millis() - self.time(now).millis())
    }
}

impl Sale {
    /// Nothing is owed while the sale has no line, or once it has been ended for good, though its entries are kept.
    pub fn demand(&self, item: usize) -> Demand {
        let is_owed = self.rules.line.is_some() && self.switch != Switch::Ended;
        self.line.demand.get(item).copied().filter(|_| is_owed).unwrap_or_default()
    }

    /// By when a buyer must order, whose turn lasts until `end` in the line's own time.
    pub(crate) fn turn_deadline(&self, end: Moment, now: Moment) -> Moment {
        let end = self.line.real_time_of(end, now);
        self.ends_at.map_or(end, |sale_end| sale_end.min(end))
    }

    /// Decides an entry as the ledger would for a buyer with no orders and no place, and gives the item's position.
    pub fn check_entrant(&self, wish: &Wish, now: Moment) -> Result<usize, Refusal> {
        let kind = self.check_line_open(now)?;
        let position = self.wished_item(wish)?;
        if wish.metadata.is_some() {
            return Err(Refusal::invalid("metadata", "goes with the purchase, not with the place in line"));
        }
        if !self.allows(wish.quantity.get()) {
            return Err(Refusal::LimitReached { orders: Vec::new() });
        }
        if kind == LineKind::WaitingRoom && self.has_started(now) && self.units_in_play(position) == Some(0) {
            return Err(Refusal::SoldOut);
        }
        Ok(position)
    }

    pub fn check_line_open(&self, now: Moment) -> Result<LineKind, Refusal> {
        let rule = self.rules.line.as_ref().ok_or(Refusal::NotFound("line"))?;
        match self.check_open(now) {
            Err(Refusal::Ended) => return Err(Refusal::Ended),
            // A pause must not cost anyone their place in the draw.
            _ if !self.has_started(now) && rule.kind != LineKind::WaitingList => {}
            _ if rule.kind == LineKind::Raffle => return Err(Refusal::LineClosed("the raffle has been drawn")),
            open => open?,
        }
        if let Some(starts_at) = rule.opens_at.filter(|opening| self.time(now) < *opening) {
            return Err(Refusal::NotStarted { starts_at });
        }
        if self.line.entries >= ENTRIES_MAX {
            return Err(Refusal::LineClosed("the line has reached its limit of 10000000 entries"));
        }
        Ok(rule.kind)
    }

    pub fn is_draw_due(&self, now: Moment) -> bool {
        self.rules.line.is_some() && self.line.draw.is_none() && self.has_started(now)
    }

    /// Whether `units` can go to a buyer whose turn, if any, is for `own`, and leave what the others are owed.
    pub(crate) fn spares(&self, item: usize, units: i64, own: i64) -> bool {
        let Demand { wanted, reserved } = self.demand(item);
        units <= own || self.items[item].has(units + wanted + reserved - own)
    }

    pub(crate) fn check_turn(&self, item: usize, units: i64, own: i64) -> Result<(), Refusal> {
        let Some(rule) = &self.rules.line else { return Ok(()) };
        let may = if rule.kind == LineKind::Raffle { units <= own } else { self.spares(item, units, own) };
        if may { Ok(()) } else { Err(Refusal::TurnRequired) }
    }

    /// What further turns can be given for. `None` where stock is unlimited.
    pub(crate) fn units_free(&self, item: usize) -> Option<i64> {
        self.items[item].available().map(|available| (available - self.demand(item).reserved).max(0))
    }

    /// Those that are not sold, and so may yet reach the line. `None` where stock is unlimited.
    pub(crate) fn units_in_play(&self, item: usize) -> Option<i64> {
        self.items[item].available().map(|available| available + self.items[item].held)
    }

    pub(crate) fn has_started(&self, now: Moment) -> bool {
        self.time(now) >= self.starts_at
    }
}
