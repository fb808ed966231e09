//! Short, stable hashes by which orders are found.

use std::{hash::Hasher, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::{BuyerId, IdempotencyKey, SaleId};

/// A 64-bit hash of a buyer, an idempotency key or an address, within a sale. Tags are stored, so they must never change.
///
/// A collision costs a needless look-up and nothing else: the rows that a tag finds are compared in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag(pub i64);

/// The sale sets only these bits of a buyer's tag, so one index finds a buyer's orders in one sale or in all.
const SALE_BITS: i64 = 0xFFFF;

impl Tag {
    pub fn of_buyer(sale: &SaleId, buyer: &BuyerId) -> Self {
        Self(hash(&[buyer.as_str()]) & !SALE_BITS | hash(&[sale.as_str()]) & SALE_BITS)
    }

    pub fn of_buyer_in_any_sale(buyer: &BuyerId) -> RangeInclusive<Self> {
        let hash = hash(&[buyer.as_str()]);
        Self(hash & !SALE_BITS)..=Self(hash | SALE_BITS)
    }

    pub fn of_address(sale: &SaleId, address: &str) -> Self {
        Self(hash(&[sale.as_str(), address]))
    }

    pub fn of_key(sale: &SaleId, buyer: &BuyerId, key: &IdempotencyKey) -> Self {
        Self(hash(&[sale.as_str(), buyer.as_str(), key.as_str()]))
    }
}

fn hash(parts: &[&str]) -> i64 {
    let mut hasher = SipHasher13::new();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write_u8(0);
    }
    hasher.finish().cast_signed()
}
