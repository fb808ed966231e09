//! ISO 4217 currencies.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, Serializer};

use crate::{BadValue, Money};

/// An ISO 4217 code, such as `CNY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, pattern = "^[A-Za-z]{3}$"))]
#[serde(try_from = "String")]
pub struct Currency(iso_currency::Currency);

impl Currency {
    pub fn as_str(self) -> &'static str {
        self.0.code()
    }

    /// In major units, as people write it: `4499.00 CNY`.
    pub fn display(self, money: Money) -> String {
        format!("{} {self}", self.major_units(money))
    }

    /// Such as `¥`. Several currencies may share one.
    pub fn symbol(self) -> String {
        self.0.symbol().symbol
    }

    /// The digits after the decimal point.
    pub fn exponent(self) -> u16 {
        self.0.exponent().unwrap_or(0)
    }

    /// The number alone: `4499.00`.
    pub fn major_units(self, money: Money) -> String {
        let digits = usize::from(self.exponent());
        let padded = format!("{money:0>width$}", width = digits + 1);
        let (major, minor) = padded.split_at(padded.len() - digits);
        format!("{major}{}{minor}", if digits == 0 { "" } else { "." })
    }
}

impl FromStr for Currency {
    type Err = BadValue;

    /// Either case is taken, because some payment providers write `cny`.
    fn from_str(code: &str) -> Result<Self, BadValue> {
        iso_currency::Currency::from_code(&code.to_ascii_uppercase())
            .map(Self)
            .ok_or(BadValue::new("must be an ISO 4217 currency code, such as CNY or USD"))
    }
}

impl TryFrom<String> for Currency {
    type Error = BadValue;

    fn try_from(code: String) -> Result<Self, BadValue> {
        code.parse()
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

impl Serialize for Currency {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_str())
    }
}
