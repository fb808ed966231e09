//! A sale and its items, and what they allow at a given time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{
    Admission, BuyerLimit, Currency, HoldSeconds, LineState, Moment, Money, Quantity, Refusal, Rules, SaleId, SaleName,
    Seed, Sku, Stock, Wish,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Sale {
    pub id: SaleId,
    pub name: SaleName,
    pub currency: Currency,
    pub starts_at: Moment,
    pub ends_at: Option<Moment>,
    pub per_buyer_limit: Option<BuyerLimit>,
    pub hold_seconds: HoldSeconds,
    pub switch: Switch,
    /// A rehearsal yields no events and stays out of lists.
    pub rehearsal: bool,
    pub rules: Arc<Rules>,
    /// Made when a rule first needs it.
    pub seed: Option<Seed>,
    pub admission: Option<Admission>,
    pub line: LineState,
    /// Items are only ever appended, so a position names one for good.
    pub items: Vec<Item>,
    /// The place of the latest order. Places count from 1 with no gaps.
    pub orders_placed: i64,
    /// Queued claims that were decided and made no order of their own.
    pub verdicts: i64,
    /// Rises by one with each transaction that changes the sale, its items, its orders or their payments.
    pub version: i64,
    pub created_at: Moment,
    pub changed_at: Moment,
}

/// What the operator has done to a sale, whatever its window says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Switch {
    On,
    Paused,
    Ended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub sku: Sku,
    pub price: Money,
    pub stock: Option<Stock>,
    pub held: i64,
    pub sold: i64,
}

/// Where a sale stands. `sold_out` can become `open` again when units return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Upcoming,
    Open,
    SoldOut,
    Paused,
    Ended,
}

impl Item {
    /// `None` where stock is unlimited.
    pub fn available(&self) -> Option<i64> {
        self.stock.map(|stock| stock.get() - self.held - self.sold)
    }

    pub fn has(&self, units: i64) -> bool {
        self.available().is_none_or(|available| available >= units)
    }

    pub(crate) fn amount(&self, quantity: Quantity) -> Result<Money, Refusal> {
        self.price.times(quantity).ok_or_else(amount_too_large)
    }
}

pub(crate) fn amount_too_large() -> Refusal {
    Refusal::invalid("quantity", format!("takes the amount past {}", Money::MAX))
}

impl Sale {
    /// A sale's time never runs backwards, whatever the clock does.
    pub fn time(&self, now: Moment) -> Moment {
        now.max(self.changed_at)
    }

    pub fn phase(&self, now: Moment) -> Phase {
        match self.check_open(now) {
            Err(Refusal::NotStarted { .. }) => Phase::Upcoming,
            Err(Refusal::Paused) => Phase::Paused,
            Err(_) => Phase::Ended,
            Ok(()) if self.items.iter().any(|item| item.has(1)) => Phase::Open,
            Ok(()) => Phase::SoldOut,
        }
    }

    /// The next instant at which the phase changes with no command.
    pub fn next_turn(&self, now: Moment) -> Option<Moment> {
        [Some(self.starts_at), self.ends_at].into_iter().flatten().find(|turn| *turn > self.time(now))
    }

    pub fn has_ended(&self, now: Moment) -> bool {
        self.switch == Switch::Ended || self.ends_at.is_some_and(|end| self.time(now) >= end)
    }

    /// Decides a wish as the ledger would for a buyer with no orders here, and gives the item's position.
    /// `turn_units` is asked, only where there is a line, what the buyer's turn sets aside of an item.
    pub fn check_newcomer(
        &self,
        wish: &Wish,
        now: Moment,
        turn_units: impl FnOnce(usize) -> i64,
    ) -> Result<usize, Refusal> {
        let position = self.check_wish(wish, now)?;
        if !self.allows(wish.quantity.get()) {
            return Err(Refusal::LimitReached { orders: Vec::new() });
        }
        if !self.items[position].has(wish.quantity.get()) {
            return Err(Refusal::SoldOut);
        }
        if self.rules.line.is_some() {
            self.check_turn(position, wish.quantity.get(), turn_units(position))?;
        }
        Ok(position)
    }

    /// A cart would jump the gate and the queue, so it takes only listings that no crowd is timed to rush.
    pub fn check_everyday(&self) -> Result<(), Refusal> {
        if self.ends_at.is_none() && self.starts_at <= self.created_at {
            return Ok(());
        }
        Err(Refusal::invalid(
            "sale",
            format!("{} has a start or an end, and is bought by itself, not by cart", self.id),
        ))
    }

    /// The rules that depend on neither the buyer nor the stock.
    pub(crate) fn check_wish(&self, wish: &Wish, now: Moment) -> Result<usize, Refusal> {
        let position = self.wished_item(wish)?;
        self.check_open(now)?;
        Ok(position)
    }

    pub(crate) fn wished_item(&self, wish: &Wish) -> Result<usize, Refusal> {
        let position = match &wish.sku {
            Some(sku) => self.position(sku)?,
            None if self.items.len() == 1 => 0,
            None => return Err(Refusal::invalid("sku", "is required, because the sale has several items")),
        };
        self.items[position].amount(wish.quantity)?;
        Ok(position)
    }

    pub(crate) fn allows(&self, units_of_one_buyer: i64) -> bool {
        self.per_buyer_limit.is_none_or(|limit| units_of_one_buyer <= limit.get())
    }

    pub fn position(&self, sku: &Sku) -> Result<usize, Refusal> {
        let found = self.items.iter().position(|item| item.sku == *sku);
        found.ok_or_else(|| Refusal::invalid("sku", "is not an item of this sale"))
    }

    pub fn check_open(&self, now: Moment) -> Result<(), Refusal> {
        if self.has_ended(now) {
            Err(Refusal::Ended)
        } else if self.switch == Switch::Paused {
            Err(Refusal::Paused)
        } else if self.time(now) < self.starts_at {
            Err(Refusal::NotStarted { starts_at: self.starts_at })
        } else {
            Ok(())
        }
    }
}
