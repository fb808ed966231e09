//! The ways in which a request is turned down.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use strum::{EnumCount, EnumDiscriminants, IntoStaticStr, VariantArray};

use crate::{Moment, Money, Order, Sku, WebAddress};

/// A value that its type does not allow. The message completes a sentence that starts with the field's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadValue(&'static str);

impl BadValue {
    pub const fn new(rule: &'static str) -> Self {
        Self(rule)
    }
}

/// A definite no, named for the rule that the request broke.
#[derive(Clone, Debug, PartialEq, thiserror::Error, EnumDiscriminants)]
#[strum_discriminants(
    name(RefusalCode),
    derive(Hash, EnumCount, IntoStaticStr, VariantArray, Serialize, Deserialize),
    strum(serialize_all = "snake_case"),
    serde(rename_all = "snake_case")
)]
pub enum Refusal {
    #[error("{0}")]
    Unauthorized(&'static str),
    /// The caller is known, and may not do this.
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("{field}: {reason}")]
    Invalid { field: Cow<'static, str>, reason: Cow<'static, str> },
    #[error("this {0} was already used for a different request")]
    KeyReused(&'static str),
    #[error("{0} exists")]
    AlreadyExists(&'static str),
    #[error("only a held order can be cancelled")]
    NotCancellable,
    #[error("the order is not paid, and no payment for it awaits a refund")]
    NotRefundable,
    #[error("only a held order whose time is not up can start a payment")]
    NotPayable,
    #[error("the payment provider did not start the payment; try again, or use another method")]
    ProviderFailed,
    #[error("the sale starts at {starts_at}")]
    NotStarted { starts_at: Moment },
    #[error("the sale has ended")]
    Ended,
    #[error("the sale is paused")]
    Paused,
    #[error("there are not enough units left")]
    SoldOut,
    #[error("the claim was not decided in time")]
    TimedOut,
    #[error("the order would take the buyer past the sale's limit")]
    LimitReached { orders: Vec<Order> },
    #[error("this buyer or address may not take part")]
    Denied,
    #[error("the sale is for members only")]
    MembersOnly { until: Option<Moment> },
    #[error("the sale is in the app only")]
    AppOnly { download_url: WebAddress },
    #[error("buy at your own address, which the sale's `passes` route gives and which lasts two minutes")]
    PassRequired,
    #[error("{0}")]
    ChallengeFailed(&'static str),
    #[error("too many want this; the buyer is let through in {retry_after_seconds} s, if units are left")]
    NotAdmitted { retry_after_seconds: u32 },
    #[error("the units that are left are for those whose turn it is in the line")]
    TurnRequired,
    #[error("{0}")]
    LineClosed(&'static str),
    #[error("this address has as many orders as the sale allows")]
    AddressLimitReached,
    #[error("the price of {sku} is now {price} in minor units")]
    PriceChanged { sku: Sku, price: Money },
    #[error("{0}")]
    CouponUnusable(&'static str),
    #[error("the order has no address yet")]
    AddressRequired,
    #[error("{0}")]
    NotShippable(&'static str),
    /// The one refusal that leaves a record: the payment, marked as owed back.
    #[error("the payment cannot be honoured, and is recorded as due for a refund")]
    RefundDue,
    #[error("too many requests; wait {retry_after_seconds} s")]
    RateLimited { retry_after_seconds: u32 },
    #[error("the server cannot take this now, and changed nothing")]
    Busy,
}

impl Refusal {
    pub fn invalid(field: impl Into<Cow<'static, str>>, reason: impl Into<Cow<'static, str>>) -> Self {
        Self::Invalid { field: field.into(), reason: reason.into() }
    }

    pub fn rate_limited(wait: std::time::Duration) -> Self {
        Self::RateLimited { retry_after_seconds: wait.as_secs_f64().ceil() as u32 }
    }

    pub fn code(&self) -> RefusalCode {
        self.into()
    }
}

impl RefusalCode {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
