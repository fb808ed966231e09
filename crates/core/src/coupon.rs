//! Gifts, and the coupons that they become when their order is paid.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize, Serializer};

use crate::{
    BadValue, BuyerId, Currency, Moment, Money, Order, OrderId, OrderStatus, Reference, Refusal, SaleId, ValidDays,
    seed,
};

/// Crockford's, which has no letter that can be taken for a digit.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const CODE_LENGTH: usize = 24;
const SECRET_BITS: u32 = 57;

/// Takes `expires_at`, `valid_days` or both, and then the earlier counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct GiftRule {
    /// In the sale's currency.
    pub value: Money,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Moment>,
    /// From the payment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_days: Option<ValidDays>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Gift {
    /// The rule when the order was placed.
    pub terms: GiftRule,
    /// From the payment on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coupon: Option<IssuedCoupon>,
    /// Its last use. One by a checkout that was then cancelled or expired does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<CouponUse>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct IssuedCoupon {
    pub code: CouponCode,
    pub expires_at: Moment,
}

/// Has the shop's `reference`, or the `checkout` that it was spent on here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CouponUse {
    pub at: Moment,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<OrderId>,
}

/// The part of a coupon that one order was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Discount {
    pub code: CouponCode,
    pub amount: Money,
}

/// 24 letters and digits, in any case and with any dashes or spaces.
// It holds its order's id, so that no index is needed to find it, and a secret that cannot be guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
#[serde(try_from = "String")]
pub struct CouponCode(u128);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Coupon {
    pub code: CouponCode,
    pub status: CouponStatus,
    pub value: Money,
    pub currency: Currency,
    pub expires_at: Moment,
    pub buyer: BuyerId,
    /// The sale and the order that gave it.
    pub sale: SaleId,
    pub order: OrderId,
    /// With `redeemed`.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub redemption: Option<CouponUse>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum CouponStatus {
    Active,
    Redeemed,
    /// Its order was refunded before it was redeemed.
    Withdrawn,
    Expired,
}

impl GiftRule {
    pub(crate) fn check(&self, first_given_at: Moment) -> Result<(), Refusal> {
        if self.value == Money::ZERO {
            return Err(Refusal::invalid("rules.gift.value", "must be more than zero"));
        }
        if self.expires_at.is_none() && self.valid_days.is_none() {
            return Err(Refusal::invalid("rules.gift", "needs `expires_at` or `valid_days`"));
        }
        if self.expires_at.is_some_and(|end| end <= first_given_at) {
            let reason = format!("must be after {first_given_at}, when the first coupon can be given");
            return Err(Refusal::invalid("rules.gift.expires_at", reason));
        }
        Ok(())
    }
}

impl Order {
    /// Does nothing unless the order is paid and its gift has no coupon yet.
    pub(crate) fn issue_coupon(&mut self, entropy: &[u8; 32], now: Moment) {
        let Some(gift) = self.extras.gift.as_mut().filter(|_| self.status == OrderStatus::Paid) else { return };
        let secret = u64::from_be_bytes(seed::first(&[entropy, b"coupon", &self.id.0.to_be_bytes()]));
        let code =
            CouponCode(u128::from(self.id.0.unsigned_abs()) << SECRET_BITS | u128::from(secret >> (64 - SECRET_BITS)));
        let after_days =
            gift.terms.valid_days.map(|days| now + Duration::from_secs(days.get().unsigned_abs() * 86_400));
        let expires_at = after_days.into_iter().chain(gift.terms.expires_at).min().unwrap_or(now);
        gift.coupon.get_or_insert(IssuedCoupon { code, expires_at });
    }

    /// The checkout on which this order's coupon was last spent. [`Coupon::of`] will ask for it.
    pub fn coupon_spent_on(&self) -> Option<OrderId> {
        self.extras.gift.as_ref()?.used.as_ref()?.checkout
    }
}

impl Coupon {
    /// `None` unless the order has been given one.
    pub fn of(order: &Order, status_of: impl Fn(OrderId) -> Option<OrderStatus>, now: Moment) -> Option<Self> {
        let gift = order.extras.gift.as_ref()?;
        let IssuedCoupon { code, expires_at } = gift.coupon.clone()?;
        let fell_through =
            |checkout| matches!(status_of(checkout), Some(OrderStatus::Cancelled | OrderStatus::Expired));
        let redemption = gift.used.clone().filter(|used| !used.checkout.is_some_and(fell_through));
        let status = match order.status {
            _ if redemption.is_some() => CouponStatus::Redeemed,
            OrderStatus::Refunded => CouponStatus::Withdrawn,
            _ if now >= expires_at => CouponStatus::Expired,
            _ => CouponStatus::Active,
        };
        let (buyer, sale, value) = (order.buyer.clone(), order.sale.clone(), gift.terms.value);
        Some(Self {
            code,
            status,
            value,
            currency: order.currency,
            expires_at,
            buyer,
            sale,
            order: order.id,
            redemption,
        })
    }

    pub(crate) fn check_active(&self) -> Result<(), Refusal> {
        match self.status {
            CouponStatus::Active => Ok(()),
            CouponStatus::Redeemed => Err(Refusal::CouponUnusable("the coupon has been redeemed")),
            CouponStatus::Withdrawn => Err(Refusal::CouponUnusable("the coupon was withdrawn by a refund")),
            CouponStatus::Expired => Err(Refusal::CouponUnusable("the coupon has expired")),
        }
    }
}

impl CouponCode {
    pub fn order(self) -> OrderId {
        OrderId((self.0 >> SECRET_BITS) as i64)
    }
}

impl FromStr for CouponCode {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let digit = |symbol: char| {
            let meant = match symbol.to_ascii_uppercase() {
                'O' => '0',
                'I' | 'L' => '1',
                other => other,
            };
            ALPHABET.iter().position(|known| char::from(*known) == meant)
        };
        let digits: Option<Vec<_>> =
            text.chars().filter(|symbol| *symbol != '-' && !symbol.is_whitespace()).map(digit).collect();
        let digits = digits.filter(|digits| digits.len() == CODE_LENGTH);
        let code = digits.map(|digits| digits.into_iter().fold(0, |code, digit| code << 5 | digit as u128));
        code.map(Self).ok_or(BadValue::new("must be a coupon's code, of 24 letters and digits"))
    }
}

impl TryFrom<String> for CouponCode {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}

impl fmt::Display for CouponCode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(CODE_LENGTH * 5 / 4);
        for place in (0..CODE_LENGTH).rev() {
            text.push(ALPHABET[(self.0 >> (5 * place)) as usize % 32].into());
            text.extend((place > 0 && place % 4 == 0).then_some('-'));
        }
        out.pad(&text)
    }
}

impl Serialize for CouponCode {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
