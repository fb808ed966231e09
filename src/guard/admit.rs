//! The one door through which every claim reaches the writer.

use doorbuster_core::{Claim, Moment, Refusal, Sale};

use super::Seals;

const SEALED_AS: &[&str] = &["claim"];

/// Proof that a claim passed [`admit`], on this node or another. The writer takes no claim without it.
#[derive(Clone, Debug)]
pub struct Admitted {
    claim: Claim,
    item: Option<usize>,
}

impl Admitted {
    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    pub fn into_claim(self) -> Claim {
        self.claim
    }

    /// The position of the item that it may win. `None` if it goes on only so that the ledger can find the buyer's
    /// earlier orders.
    pub fn item(&self) -> Option<usize> {
        self.item
    }

    /// For the journey through the broker.
    pub fn seal(&self, seals: &Seals) -> Vec<u8> {
        seals.seal(SEALED_AS, &(&self.claim, self.item))
    }

    /// `None` for anything that no node of this deployment admitted.
    pub fn unseal(seals: &Seals, sealed: &[u8]) -> Option<Self> {
        seals.open(SEALED_AS, sealed).map(|(claim, item)| Self { claim, item })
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
    let item = sale.check_newcomer(&claim.wish, now).map(Some).or_else(|refusal| {
        let orders_matter = claim.key.is_some()
            || (sale.per_buyer_limit.is_some() && matches!(refusal, Refusal::SoldOut | Refusal::LimitReached { .. }));
        if orders_matter && may_have_ordered() { Ok(None) } else { Err(refusal) }
    })?;
    Ok(Admitted { claim: claim.clone(), item })
}
