//! Whole numbers with a meaning and a range, checked once at the edge.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::BadValue;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident, $min:literal, $max:literal $(, usually $usual:literal)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(i64);

        impl $name {
            pub const MIN: Self = Self($min);
            pub const MAX: Self = Self($max);

            pub const fn get(self) -> i64 {
                self.0
            }
        }

        $(impl Default for $name {
            fn default() -> Self {
                Self($usual)
            }
        })?

        impl TryFrom<i64> for $name {
            type Error = BadValue;

            fn try_from(number: i64) -> Result<Self, BadValue> {
                if ($min..=$max).contains(&number) {
                    Ok(Self(number))
                } else {
                    Err(BadValue::new(concat!("must be a whole number from ", $min, " to ", $max)))
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                // A fraction, a string or an overflow earns the same message as a number out of range.
                let number = serde_json::Value::deserialize(input)?.as_i64().unwrap_or(i64::MIN);
                number.try_into().map_err(de::Error::custom)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(out)
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::ToSchema for $name {}

        #[cfg(feature = "openapi")]
        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let integer = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::Integer);
                let format = utoipa::openapi::SchemaFormat::KnownFormat(utoipa::openapi::KnownFormat::Int64);
                integer.format(Some(format)).minimum(Some(Self::MIN.0)).maximum(Some(Self::MAX.0)).into()
            }
        }
    };
}

number!(
    /// An amount in minor units. The maximum is the largest integer that JavaScript reads exactly.
    Money, 0, 9007199254740991, usually 0
);
number!(
    /// Units in one order.
    Quantity, 1, 10000, usually 1
);
number!(
    /// Units of an item, sold ones included.
    Stock, 0, 1000000000000
);
number!(
    /// Units added to an item's stock, or taken from it.
    StockDelta, -1000000000000, 1000000000000
);
number!(
    /// The held and paid units that one buyer may have in a sale.
    BuyerLimit, 1, 1000000, usually 1
);
number!(
    /// The held and paid orders that one address may have in a sale.
    AddressLimit, 1, 1000
);
number!(
    /// How long a winner has to pay: at most 30 days.
    HoldSeconds, 1, 2592000, usually 900
);
number!(
    /// Buyers admitted for each unit on offer.
    StockMultiple, 1, 1000000
);
number!(
    /// Buyers who are expected at a sale's start.
    CrowdSize, 1, 1000000000
);
number!(
    /// How long the admitted share takes to double.
    DoublingSeconds, 1, 86400, usually 5
);
number!(
    /// The most keys that a buyer's device must derive, at 1,000 rounds of PBKDF2 each.
    ChallengeWork, 2, 1000000, usually 2000
);
number!(
    /// How long a coupon lasts.
    ValidDays, 1, 3660
);

impl Money {
    pub const ZERO: Self = Self(0);

    pub fn times(self, quantity: Quantity) -> Option<Self> {
        self.0.checked_mul(quantity.0)?.try_into().ok()
    }

    /// Zero if `other` is more.
    pub fn minus(self, other: Self) -> Self {
        Self((self.0 - other.0).max(0))
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        (self.0 + other.0).try_into().ok()
    }
}

/// The id of a claim, and of the order that it becomes. It is a string in JSON, where 63 bits would be rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, pattern = "^[0-9]{1,19}$"))]
pub struct OrderId(pub i64);

impl FromStr for OrderId {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        text.parse().ok().filter(|id| *id > 0).map(Self).ok_or(BadValue::new("must be an order id"))
    }
}

impl fmt::Display for OrderId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl Serialize for OrderId {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&compact_str::ToCompactString::to_compact_string(&self.0))
    }
}

impl<'de> Deserialize<'de> for OrderId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        compact_str::CompactString::deserialize(input)?.parse().map_err(de::Error::custom)
    }
}
