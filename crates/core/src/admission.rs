//! Lets only a share of the crowd through to the stock, and widens that share for as long as stock is left.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{BuyerId, CrowdSize, DoublingSeconds, Moment, Refusal, Sale, StockMultiple, seed};

const SHARE_MIN: f64 = 0.000_001;
const CROWD_USUAL: i64 = 1_000_000;

/// Takes either `share` or `stock_multiple`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AdmissionRule {
    /// From 0.000001 to 1: 0.005 is half a percent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<f64>,
    /// So many buyers for each unit on offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stock_multiple: Option<StockMultiple>,
    /// With `stock_multiple`: the buyers that are expected, 1,000,000 if left out. Too high a guess costs a few
    /// doublings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crowd: Option<CrowdSize>,
    /// 5 if left out.
    #[serde(default)]
    pub doubles_every_seconds: DoublingSeconds,
}

/// The rule as it stands for the units now on offer. A buyer is admitted once the share is above their lot.
///
/// It is stored as JSON, so this shape is part of the ledger's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Admission {
    /// As of `since`.
    pub share: f64,
    pub since: Moment,
    pub doubles_every_seconds: DoublingSeconds,
    /// A lot is the first four bytes of SHA-256 of the salt and then the buyer's id, big-endian, over 2^32.
    pub salt: String,
}

impl AdmissionRule {
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        match (self.share, self.stock_multiple, self.crowd) {
            (Some(share), None, None) if (SHARE_MIN..=1.0).contains(&share) => Ok(()),
            (Some(_), None, None) => {
                Err(Refusal::invalid("rules.admission.share", "must be from 0.000001 to 1: 0.005 is half a percent"))
            }
            (None, Some(_), _) => Ok(()),
            _ => Err(Refusal::invalid("rules.admission", "takes either `share`, or `stock_multiple` and `crowd`")),
        }
    }

    pub(crate) fn begin(&self, sale: &Sale, salt: String, now: Moment) -> Admission {
        let units: Option<i64> = sale.items.iter().map(|item| item.available()).sum();
        let of_stock = self.stock_multiple.zip(units).map(|(multiple, units)| {
            multiple.get() as f64 * units.max(1) as f64 / self.crowd.map_or(CROWD_USUAL, CrowdSize::get) as f64
        });
        Admission {
            share: self.share.or(of_stock).unwrap_or(1.0).clamp(SHARE_MIN, 1.0),
            since: sale.starts_at.max(now),
            doubles_every_seconds: self.doubles_every_seconds,
            salt,
        }
    }
}

impl Admission {
    /// A buyer's lot never changes, so asking again before the time that the refusal names is of no use.
    pub fn check(&self, buyer: &BuyerId, now: Moment) -> Result<(), Refusal> {
        let lot = u32::from_be_bytes(seed::first(&[self.salt.as_bytes(), buyer.as_str().as_bytes()]));
        let lot = f64::from(lot) / 2_f64.powi(32);
        let doublings = (0..).take_while(|count| self.share * 2_f64.powi(*count) <= lot).count() as u64;
        let admitted_at = self.since + Duration::from_secs(doublings * self.doubles_every_seconds.get().unsigned_abs());
        if doublings == 0 || now >= admitted_at {
            return Ok(());
        }
        Err(Refusal::NotAdmitted { retry_after_seconds: admitted_at.since(now).as_secs_f64().ceil() as u32 })
    }
}
