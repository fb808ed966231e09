//! All that clients asked and were told, with times.

use doorbuster::clock::SystemClock;
use doorbuster_core::{Clock, OrderId, OrderStatus};

/// One wish for one order. A retry with a key repeats it; a retry with none is another purchase.
#[derive(Clone, Debug, PartialEq)]
pub struct Purchase {
    /// Sent as metadata, so that each order in the ledger names the purchase that made it.
    pub label: String,
    pub buyer: String,
    pub key: Option<String>,
    pub sku: &'static str,
    pub quantity: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Asked {
    Buy(Purchase),
    /// With the ticket's location.
    Poll(Purchase, String),
    /// With the amount.
    Pay(OrderId, i64),
    Cancel(OrderId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Told {
    Order(OrderId, OrderStatus),
    /// With the ticket's location.
    Queued(String),
    /// With its code.
    Refused(String),
    OutcomeUnknown,
    /// The request was sent, and no answer came.
    Nothing,
    /// No connection was made, so nothing was asked.
    Unreached,
}

/// Times are milliseconds since 1970, on the clock that the ledger reads too.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub node: usize,
    pub sent_ms: i64,
    pub answered_ms: i64,
    pub asked: Asked,
    pub told: Told,
}

pub fn now_ms() -> i64 {
    SystemClock.now().millis()
}

impl Told {
    pub fn is_refusal(&self, code: &str) -> bool {
        matches!(self, Self::Refused(told) if told == code)
    }

    /// Whether the client may stop asking.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Order(..) | Self::Refused(_)) && !self.is_refusal("busy")
    }
}

impl Exchange {
    pub fn purchase(&self) -> Option<&Purchase> {
        match &self.asked {
            Asked::Buy(purchase) | Asked::Poll(purchase, _) => Some(purchase),
            Asked::Pay(..) | Asked::Cancel(_) => None,
        }
    }

    /// The order that a purchase was told it had.
    pub fn won(&self) -> Option<OrderId> {
        match self.told {
            Told::Order(id, _) => self.purchase().map(|_| id),
            _ => None,
        }
    }

    pub fn is_attempt(&self) -> bool {
        matches!(self.asked, Asked::Buy(_))
    }

    /// The ticket that an attempt was given.
    pub fn ticket(&self) -> Option<&str> {
        match &self.told {
            Told::Queued(ticket) if self.is_attempt() => Some(ticket),
            _ => None,
        }
    }
}
