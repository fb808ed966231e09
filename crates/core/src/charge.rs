//! Money on its way through a payment provider: in as a charge, and back as a refund's transfer.

use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{BadValue, Currency, Moment, Money, OrderId, Reference, SaleName};

/// How long past its end a hold waits for a provider to close its charge.
pub const CLOSE_WAIT: Duration = Duration::from_secs(15);
/// For a provider's clock, and for a payment that was begun at the last moment.
const LAPSE_MARGIN: Duration = Duration::from_secs(600);

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProviderName {
    Stripe,
    Alipay,
    Wechat,
    Sandbox,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PaymentMethod {
    Stripe,
    AlipayDesktop,
    AlipayMobile,
    AlipayApp,
    WechatNative,
    WechatH5,
    WechatApp,
    WechatJsapi,
    Sandbox,
}

/// A charge's name at its provider, and the reference of the payment that it becomes: `db<checkout>_<number>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChargeId {
    pub checkout: OrderId,
    pub number: i64,
}

/// One try at a refund, as its provider knows it: `<charge>_r<number>`. A provider carries each out at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransferId {
    pub charge: ChargeId,
    pub number: i64,
}

/// One invitation to pay. It is on disk before its provider hears of it, so no money can move unwatched.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Charge {
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub reference: ChargeId,
    pub method: PaymentMethod,
    /// Fixed here, because a provider takes a repeated request only if nothing in it has changed.
    #[serde(skip)]
    pub title: SaleName,
    pub amount: Money,
    pub currency: Currency,
    pub status: ChargeStatus,
    pub created_at: Moment,
    /// The provider is asked to take no money after this.
    #[serde(skip)]
    pub lapses_at: Moment,
    /// From when it is to be closed.
    #[serde(skip)]
    pub closes_at: Moment,
    /// When its provider is next asked about it.
    pub check_at: Option<Moment>,
    /// The provider's id for the invitation, where that is not ours.
    pub session: Option<Reference>,
    /// The provider's id for the money.
    pub transaction: Option<Reference>,
    /// What the buyer was last given, and when.
    #[serde(skip)]
    pub handoff: Option<(Handoff, Moment)>,
    /// What the provider says that it took, where that is not what was asked.
    pub mismatch: Option<Sum>,
    /// Why it needs a person.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChargeStatus {
    /// The buyer can pay it, and the hold waits for it to be closed.
    Open,
    /// It could not be closed, so money may yet come. The hold does not wait for it.
    Lingering,
    Closed,
    /// It is among the payments.
    Paid,
    /// Another amount or currency was taken, which bought nothing.
    Mismatched,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Sum {
    pub amount: Money,
    pub currency: Currency,
}

/// How a buyer gets to the provider. It is stored as JSON, so this shape is part of the ledger's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handoff {
    Redirect(String),
    QrCode(String),
    /// For the provider's SDK in an app, or its bridge in a page.
    Parameters(BTreeMap<String, String>),
}

/// The part of a refund that a provider carries out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Transfer {
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub id: TransferId,
    pub provider: ProviderName,
    pub began_at: Moment,
    /// When its provider is next asked about it.
    pub check_at: Option<Moment>,
    /// Why it needs a person.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderCommand {
    /// Opens a charge, unless one of this method is open. Only the demo may use the sandbox on a real sale.
    Open {
        method: PaymentMethod,
        is_demo: bool,
    },
    Charge(ProviderName, ChargeId, ChargeNews),
    Transfer(TransferId, TransferNews),
    Resolve(Resolution),
}

/// What came of asking a provider about a charge, or what it said unasked.
#[derive(Clone, Debug, PartialEq)]
pub enum ChargeNews {
    /// Refused if the charge is no longer open: the buyer must then not be given it.
    Ready {
        handoff: Handoff,
        session: Option<Reference>,
    },
    Paid {
        sum: Sum,
        transaction: Reference,
    },
    Closed,
    /// It is not paid, and was not to be closed.
    Waiting,
    /// It was to be closed, and its money is under way.
    Unclosable,
    /// It was to be closed or cannot be opened, and the provider has not heard of it yet.
    Absent,
    Trouble(Trouble),
}

#[derive(Clone, Debug, PartialEq)]
pub enum TransferNews {
    Succeeded,
    Pending,
    /// For good: this transfer will move no money.
    Failed(String),
    Trouble(Trouble),
}

/// A call to a provider that settled nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Trouble {
    /// It may have been done, and asking again may help.
    #[error("{0}")]
    Silent(String),
    /// Asking again will not help until something is put right.
    #[error("{0}")]
    Refused(String),
}

/// An operator's answer to a problem.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    /// Of the refund or the charge.
    pub reference: Reference,
    pub action: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Asks the provider again, now.
    Retry,
    /// A person has dealt with the money.
    Settle,
}

impl ProviderName {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
}

impl PaymentMethod {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    pub fn provider(self) -> ProviderName {
        match self {
            Self::Stripe => ProviderName::Stripe,
            Self::AlipayDesktop | Self::AlipayMobile | Self::AlipayApp => ProviderName::Alipay,
            Self::WechatNative | Self::WechatH5 | Self::WechatApp | Self::WechatJsapi => ProviderName::Wechat,
            Self::Sandbox => ProviderName::Sandbox,
        }
    }
}

impl Charge {
    pub fn is_payable(&self, now: Moment) -> bool {
        self.status == ChargeStatus::Open && now < self.closes_at
    }

    /// Whether a provider that has not heard of it by then never will.
    pub fn has_lapsed(&self, at: Moment) -> bool {
        at >= self.lapses_at + LAPSE_MARGIN
    }

    pub fn sum(&self) -> Sum {
        Sum { amount: self.amount, currency: self.currency }
    }
}

impl ChargeId {
    /// Whether the reference has the form that is kept for this checkout's charges.
    pub fn is_named_by(reference: &Reference, checkout: OrderId) -> bool {
        reference.as_str().parse().is_ok_and(|charge: Self| charge.checkout == checkout)
    }

    pub fn to_reference(self) -> Reference {
        self.to_string().parse().expect("a charge's name is short and printable")
    }
}

impl fmt::Display for ChargeId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "db{}_{}", self.checkout, self.number)
    }
}

impl fmt::Display for TransferId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}_r{}", self.charge, self.number)
    }
}

impl FromStr for ChargeId {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let parts = text.strip_prefix("db").and_then(|rest| rest.split_once('_'));
        parts
            .and_then(|(checkout, number)| {
                Some(Self { checkout: checkout.parse().ok()?, number: number.parse().ok()? })
            })
            .filter(|id| id.to_string() == text)
            .ok_or(BadValue::new("must name a charge"))
    }
}

impl FromStr for TransferId {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        text.split_once("_r")
            .and_then(|(charge, number)| Some(Self { charge: charge.parse().ok()?, number: number.parse().ok()? }))
            .ok_or(BadValue::new("must name a transfer"))
    }
}

impl Serialize for ChargeId {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl Serialize for TransferId {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
