//! Text that names something, checked once at the edge.

use std::{borrow::Borrow, fmt, str::FromStr};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::BadValue;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $bytes_max:literal, $allowed:expr, $rule:literal, $pattern:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, pattern = $pattern))]
        #[serde(try_from = "CompactString")]
        pub struct $name(CompactString);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<CompactString> for $name {
            type Error = BadValue;

            fn try_from(text: CompactString) -> Result<Self, BadValue> {
                if (1..=$bytes_max).contains(&text.len()) && $allowed(text.as_str()) {
                    Ok(Self(text))
                } else {
                    Err(BadValue::new(concat!("must be 1 to ", $bytes_max, " bytes of ", $rule)))
                }
            }
        }

        impl FromStr for $name {
            type Err = BadValue;

            fn from_str(text: &str) -> Result<Self, BadValue> {
                CompactString::new(text).try_into()
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(&self.0)
            }
        }
    };
}

name!(
    /// A sale's id, which stands in URLs unescaped.
    SaleId, 64, is_path_segment, "ASCII letters, digits, `-`, `_` and `.`, starting with a letter or digit",
    "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
);
name!(
    /// A sale's name, for people.
    SaleName, 600, is_printable, "text with no control characters", "^[^\\x00-\\x1f\\x7f-\\x9f]{1,600}$"
);
name!(
    /// The shop's code for an item.
    Sku, 128, is_printable, "text with no control characters", "^[^\\x00-\\x1f\\x7f-\\x9f]{1,128}$"
);
name!(
    /// The shop's id for a buyer: opaque, and compared byte for byte.
    BuyerId, 255, has_no_nul, "text with no NUL", "^[^\\x00]{1,255}$"
);
name!(
    /// A client's name for one attempt, which makes a retry safe.
    IdempotencyKey, 255, is_printable, "text with no control characters", "^[^\\x00-\\x1f\\x7f-\\x9f]{1,255}$"
);
name!(
    /// The merchant's own id for a payment or a refund.
    Reference, 255, is_printable, "text with no control characters", "^[^\\x00-\\x1f\\x7f-\\x9f]{1,255}$"
);
name!(
    /// An operator's reason, for other operators.
    Note, 255, is_printable, "text with no control characters", "^[^\\x00-\\x1f\\x7f-\\x9f]{1,255}$"
);
name!(
    /// The name of a list of buyers and addresses, which stands in URLs unescaped.
    ListName, 64, is_path_segment, "ASCII letters, digits, `-`, `_` and `.`, starting with a letter or digit",
    "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
);
name!(
    /// The name of an operator's key, which stands in URLs unescaped.
    KeyName, 64, is_path_segment, "ASCII letters, digits, `-`, `_` and `.`, starting with a letter or digit",
    "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
);
name!(
    /// Where a buyer's browser is sent. Any other scheme could run a script there.
    WebAddress, 2048, is_web_address, "an address that starts with https:// or http://, with no spaces",
    "^https?://[^\\x00-\\x20\\x7f-\\x9f]{1,2040}$"
);
name!(
    /// A name, a street or the like.
    AddressPart, 600, is_printable_and_not_blank, "text with no control characters, and not only spaces",
    "^[^\\x00-\\x1f\\x7f-\\x9f]{1,600}$"
);
name!(
    /// A telephone number.
    Phone, 32, is_phone, "ASCII digits, at least five, with any `+`, `-`, `.`, brackets and spaces", "^[0-9+(). -]{5,32}$"
);

fn is_printable_and_not_blank(text: &str) -> bool {
    is_printable(text) && !text.trim().is_empty()
}

fn is_phone(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.() ".contains(&byte))
        && text.bytes().filter(u8::is_ascii_digit).count() >= 5
}

fn is_web_address(text: &str) -> bool {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"));
    rest.is_some_and(|rest| !rest.is_empty() && is_printable(rest) && !rest.contains(' '))
}

fn is_path_segment(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

fn is_printable(text: &str) -> bool {
    !text.contains(char::is_control)
}

/// PostgreSQL cannot store NUL in text.
fn has_no_nul(text: &str) -> bool {
    !text.contains('\0')
}
