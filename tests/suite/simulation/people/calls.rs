//! The record of who asked what, and what they were told.

use std::time::Duration;

use doorbuster::engine::{Attempt, Failure, NodeId, Purchase};
use doorbuster_core::{
    BuyerId, IdempotencyKey, Moment, Order, OrderId, PaymentReport, RefundReport, RefusalCode, Restock, Sale, SaleId,
    SaleTerms,
};

#[derive(Clone, Debug)]
pub struct Call {
    pub ask: Ask,
    pub node: NodeId,
    /// What the node took the time to be when it began on the request.
    pub node_time: Option<Moment>,
    pub began: Stamp,
    pub ended: Stamp,
    pub answer: Answer,
    /// For a buyer who was sent for a unit that had to be on offer: the time by which it had to be theirs.
    pub must_win_by_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub at_ms: u64,
    /// The position of the ledger's latest commit.
    pub commit: usize,
}

#[derive(Clone, Debug)]
pub enum Ask {
    Buy(Attempt),
    Poll { ticket: String, buyer: BuyerId, wait: Duration },
    Cancel(OrderId),
    Pay(OrderId, PaymentReport),
    Refund(OrderId, RefundReport),
    Create(Box<SaleTerms>),
    Restock(SaleId, Restock, Option<IdempotencyKey>),
    SetLimit(SaleId, Option<i64>),
    Pause(SaleId),
    Resume(SaleId),
}

#[derive(Clone, Debug)]
pub enum Answer {
    Order(Order),
    Ticket(String),
    Sale(Sale),
    Refused(RefusalCode),
    /// It too says that nothing changed.
    Internal,
    Unknown,
    /// The node was down or died, or the client hung up.
    Silence,
}

impl Ask {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Buy(_) => "buy",
            Self::Poll { .. } => "poll",
            Self::Cancel(_) => "cancel",
            Self::Pay(..) => "pay",
            Self::Refund(..) => "refund",
            Self::Create(_) => "create",
            Self::Restock(..) => "restock",
            Self::SetLimit(..) => "set limit",
            Self::Pause(_) => "pause",
            Self::Resume(_) => "resume",
        }
    }
}

impl Answer {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Order(_) => "order",
            Self::Ticket(_) => "ticket",
            Self::Sale(_) => "sale",
            Self::Refused(code) => code.as_str(),
            Self::Internal => "internal",
            Self::Unknown => "unknown",
            Self::Silence => "silence",
        }
    }

    /// Whether asking again could not tell the client more.
    pub fn is_final(&self) -> bool {
        !matches!(
            self,
            Self::Ticket(_) | Self::Refused(RefusalCode::Busy) | Self::Internal | Self::Unknown | Self::Silence
        )
    }
}

impl From<Purchase> for Answer {
    fn from(purchase: Purchase) -> Self {
        match purchase {
            Purchase::Order(order) => Self::Order(order),
            Purchase::Queued(ticket) => Self::Ticket(ticket.text),
        }
    }
}

impl From<Failure> for Answer {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => Self::Refused(refusal.code()),
            Failure::OutcomeUnknown => Self::Unknown,
            Failure::Internal => Self::Internal,
        }
    }
}
