//! The one door through which every claim reaches the writer.

use doorbuster_core::{Claim, Moment, Refusal, Sale};

/// Proof that a claim passed [`admit`]. The writer takes no claim without it.
#[derive(Debug)]
pub struct Admitted(Claim);

impl Admitted {
    pub fn into_claim(self) -> Claim {
        self.0
    }
}

/// Refuses a claim that the ledger would refuse, as far as `sale` shows, and lets every other go on.
///
/// A buyer who may have ordered is refused only for what their orders could not change: the ledger alone can
/// replay their key, and tell `limit_reached` from `sold_out`.
pub fn admit(
    claim: &Claim,
    sale: &Sale,
    now: Moment,
    may_have_ordered: impl FnOnce() -> bool,
) -> Result<Admitted, Refusal> {
    if let Err(refusal) = sale.check_newcomer(&claim.wish, now) {
        let orders_matter = claim.key.is_some()
            || (sale.per_buyer_limit.is_some() && matches!(refusal, Refusal::SoldOut | Refusal::LimitReached { .. }));
        if !(orders_matter && may_have_ordered()) {
            return Err(refusal);
        }
    }
    Ok(Admitted(claim.clone()))
}
