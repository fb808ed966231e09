//! What names a built-in account: its id and its e-mail address.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{BadValue, BuyerId};

const EMAIL_BYTES_MAX: usize = 254;
const LOCAL_PART_BYTES_MAX: usize = 64;

/// A random number. Written out, it is the account's id as a buyer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
#[serde(try_from = "String", into = "String")]
pub struct AccountId(pub i64);

/// An ASCII address with no quotes, comments or name, which is therefore safe in a header.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, format = Email))]
#[serde(try_from = "String")]
pub struct Email(String);

/// Of the mails to an account.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    #[strum(serialize = "en")]
    English,
    #[serde(rename = "zh-CN", alias = "zh", alias = "zh-Hans")]
    #[strum(serialize = "zh-CN")]
    Chinese,
}

impl AccountId {
    /// No shop's token may name a buyer whose id starts with it.
    pub const PREFIX: &str = "doorbuster:";

    pub fn buyer(self) -> BuyerId {
        self.to_string().parse().expect("it is short and has no NUL")
    }
}

impl fmt::Display for AccountId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{:016x}", Self::PREFIX, self.0)
    }
}

impl FromStr for AccountId {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let number = text.strip_prefix(Self::PREFIX).and_then(|digits| i64::from_str_radix(digits, 16).ok());
        number.map(Self).filter(|id| id.to_string() == text).ok_or(BadValue::new("must be an account's id"))
    }
}

impl TryFrom<String> for AccountId {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}

impl From<AccountId> for String {
    fn from(id: AccountId) -> Self {
        id.to_string()
    }
}

impl Email {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The same for the spellings that reach one inbox, each of which would otherwise be a buyer with a limit of its
    /// own: any case, any `+tag`, and at Gmail any dots.
    pub fn mailbox(&self) -> String {
        let address = self.0.to_ascii_lowercase();
        let (local, domain) = address.split_once('@').expect("an address has an @");
        let name = local.split_once('+').map_or(local, |(name, _)| name);
        match domain {
            "gmail.com" | "googlemail.com" => format!("{}@gmail.com", name.replace('.', "")),
            _ => format!("{name}@{domain}"),
        }
    }
}

impl FromStr for Email {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let is_word = |word: &str, others: &[u8]| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
        };
        let is_label = |label: &str| is_word(label, b"-") && label.len() < 64 && label.trim_matches('-') == label;
        let is_valid = |(local, domain): (&str, &str)| {
            // Relays may route by `%` and `!`, which would give one inbox endless addresses.
            local.split('.').all(|word| is_word(word, b"#$&'*+-/=?^_`{|}~"))
                && local.len() <= LOCAL_PART_BYTES_MAX
                && domain.contains('.')
                && domain.split('.').all(is_label)
        };
        let text = text.trim_matches(' ');
        if text.len() <= EMAIL_BYTES_MAX && text.split_once('@').is_some_and(is_valid) {
            Ok(Self(text.to_owned()))
        } else {
            Err(BadValue::new("must be an e-mail address such as ann@example.com, in at most 254 ASCII characters"))
        }
    }
}

impl TryFrom<String> for Email {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}
