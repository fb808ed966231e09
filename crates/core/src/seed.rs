//! A sale's secret, from which all of its chance follows in ways that anyone can recompute once it is revealed.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{BadValue, SaleId};

/// 32 random bytes, written as 64 hex digits. Everything is hashed as text, so that a shell can repeat it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, pattern = "^[0-9a-f]{64}$"))]
#[serde(try_from = "String")]
pub struct Seed(String);

impl Seed {
    pub fn new(entropy: &[u8; 32], sale: &SaleId) -> Self {
        Self(hex(&[entropy, sale.as_str().as_bytes()]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Published before the draw.
    pub fn commitment(&self) -> String {
        hex(&[self.0.as_bytes()])
    }

    /// Published once the sale is open, so that apps can work out their buyer's lot. It does not give the seed away.
    pub fn salt(&self) -> String {
        hex(&[self.0.as_bytes(), b":admission"])
    }

    /// Entries are served in the order of these. The count is part of it, so that nobody who has seen the seed can
    /// tell a good number before the line closes.
    pub fn draw_key(&self, entries_drawn: i64, number: i64) -> u64 {
        let numbers = compact_str::format_compact!(":{entries_drawn}:{number}");
        u64::from_be_bytes(first(&[self.0.as_bytes(), numbers.as_bytes()]))
    }

    pub(crate) fn key_for(&self, name: &str) -> [u8; 16] {
        first(&[self.0.as_bytes(), b":", name.as_bytes()])
    }
}

pub(crate) fn first<const COUNT: usize>(parts: &[&[u8]]) -> [u8; COUNT] {
    let digest = parts.iter().fold(Sha256::new(), Digest::chain_update).finalize();
    *digest.first_chunk().expect("no more than a digest is asked for")
}

fn hex(parts: &[&[u8]]) -> String {
    const_hex::encode(first::<32>(parts))
}

impl FromStr for Seed {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let is_hex = text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_hex.then(|| Self(text.to_owned())).ok_or(BadValue::new("must be 64 lower-case hex digits"))
    }
}

impl TryFrom<String> for Seed {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}

impl fmt::Debug for Seed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Seed(..)")
    }
}
