//! The recorded outcome of a queued claim that made no order of its own.

use serde::{Deserialize, Serialize};

use crate::{Moment, Order, OrderId, Refusal};

/// Verdicts are stored as JSON, so this shape is part of the ledger's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The claim's key had already made this order.
    Replayed(OrderId),
    LimitReached(Vec<OrderId>),
    Invalid {
        field: String,
        reason: String,
    },
    NotStarted(Moment),
    NotFound,
    KeyReused,
    Ended,
    Paused,
    SoldOut,
    TimedOut,
    TurnRequired,
    AddressLimitReached,
}

impl Verdict {
    pub(crate) fn of(outcome: &Result<Order, Refusal>) -> Self {
        match outcome {
            Ok(order) => Self::Replayed(order.id),
            Err(Refusal::LimitReached { orders }) => Self::LimitReached(orders.iter().map(|order| order.id).collect()),
            Err(Refusal::Invalid { field, reason }) => {
                Self::Invalid { field: field.to_string(), reason: reason.to_string() }
            }
            Err(Refusal::NotStarted { starts_at }) => Self::NotStarted(*starts_at),
            Err(Refusal::NotFound(_)) => Self::NotFound,
            Err(Refusal::KeyReused(_)) => Self::KeyReused,
            Err(Refusal::Ended) => Self::Ended,
            Err(Refusal::Paused) => Self::Paused,
            Err(Refusal::SoldOut) => Self::SoldOut,
            Err(Refusal::TimedOut) => Self::TimedOut,
            Err(Refusal::TurnRequired) => Self::TurnRequired,
            Err(Refusal::AddressLimitReached) => Self::AddressLimitReached,
            Err(other) => unreachable!("the books refused a claim as {}", other.code().as_str()),
        }
    }

    /// The orders that [`outcome`](Self::outcome) will ask for.
    pub fn orders(&self) -> &[OrderId] {
        match self {
            Self::Replayed(id) => std::slice::from_ref(id),
            Self::LimitReached(ids) => ids,
            _ => &[],
        }
    }

    /// What became of a claim, given its verdict if it has one. `None` while it is undecided.
    pub fn outcome<'a>(
        claim: OrderId,
        verdict: Option<&Self>,
        find: impl Fn(OrderId) -> Option<&'a Order>,
    ) -> Option<Result<Order, Refusal>> {
        let find = |id: &OrderId| find(*id).cloned();
        let refusal = match verdict {
            None => return find(&claim).map(Ok),
            Some(Self::Replayed(id)) => return Some(find(id).ok_or(Refusal::NotFound("order"))),
            Some(Self::LimitReached(ids)) => Refusal::LimitReached { orders: ids.iter().filter_map(find).collect() },
            Some(Self::Invalid { field, reason }) => Refusal::invalid(field.clone(), reason.clone()),
            Some(Self::NotStarted(starts_at)) => Refusal::NotStarted { starts_at: *starts_at },
            Some(Self::NotFound) => Refusal::NotFound("sale"),
            Some(Self::KeyReused) => Refusal::KeyReused("Idempotency-Key"),
            Some(Self::Ended) => Refusal::Ended,
            Some(Self::Paused) => Refusal::Paused,
            Some(Self::SoldOut) => Refusal::SoldOut,
            Some(Self::TimedOut) => Refusal::TimedOut,
            Some(Self::TurnRequired) => Refusal::TurnRequired,
            Some(Self::AddressLimitReached) => Refusal::AddressLimitReached,
        };
        Some(Err(refusal))
    }
}
