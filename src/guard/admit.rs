//! The one door through which every claim reaches the writer.

use doorbuster_core::{Claim, Phase, Refusal, Tag};

use super::{Screen, Seals};

const SEALED_AS: &[&str] = &["claim"];

/// Proof that a claim passed [`admit`] or [`admit_entrant`], on this node or another. The writer takes no claim
/// without it.
#[derive(Clone, Debug)]
pub struct Admitted {
    claim: Claim,
    item: Option<usize>,
    barred: Option<Refusal>,
}

/// What a node remembers of the claim's buyer in its sale. It is asked only where the answer matters.
pub trait Memory {
    fn may_have_ordered(&self) -> bool;

    /// The units of the item that the buyer's turn sets aside; `None` if the node is behind the line.
    fn turn_units(&self, item: usize) -> Option<i64>;
}

impl Admitted {
    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    pub fn into_claim(self) -> Claim {
        self.claim
    }

    /// The position of the item that it may win. `None` if it goes on only because the ledger knows more of the buyer.
    pub fn item(&self) -> Option<usize> {
        self.item
    }

    /// What a guard has refused it with. It may then get only the order that its key has already made.
    pub fn barred(&self) -> Option<&Refusal> {
        self.barred.as_ref()
    }

    /// For the journey through the broker.
    pub fn seal(&self, seals: &Seals) -> Vec<u8> {
        assert!(self.barred.is_none(), "a barred claim is never queued");
        seals.seal(SEALED_AS, &(&self.claim, self.item))
    }

    /// `None` for anything that no node of this deployment admitted.
    pub fn unseal(seals: &Seals, sealed: &[u8]) -> Option<Self> {
        seals.open(SEALED_AS, sealed).map(|(claim, item)| Self { claim, item, barred: None })
    }
}

/// Refuses a claim that the sale's guards or the ledger would refuse, as far as memory shows, and lets every other go
/// on.
///
/// A buyer who may have ordered is refused only for what their orders could not change: the ledger alone can
/// replay their key, and tell `limit_reached` from `sold_out`.
pub fn admit(claim: &Claim, screen: &Screen<'_>, memory: &impl Memory) -> Result<Admitted, Refusal> {
    let (sale, mut turn_units) = (screen.sale, Some(0));
    let checked = sale.check_newcomer(&claim.wish, screen.now, |item| {
        turn_units = memory.turn_units(item);
        turn_units.unwrap_or(0)
    });
    let item = checked.map(Some).or_else(|refusal| {
        let follows_limit = matches!(refusal, Refusal::SoldOut | Refusal::LimitReached { .. } | Refusal::TurnRequired);
        let orders_matter = claim.key.is_some() || (sale.per_buyer_limit.is_some() && follows_limit);
        if turn_units.is_none() || (orders_matter && memory.may_have_ordered()) { Ok(None) } else { Err(refusal) }
    })?;

    // One who has waited for a turn is not put off again.
    let admission = || if turn_units > Some(0) { Ok(()) } else { screen.check_admission() };
    let barred = match screen.check_buyer().and_then(|()| screen.check_pass()).and_then(|()| admission()) {
        Ok(()) => None,
        Err(refusal) if claim.key.is_some() && memory.may_have_ordered() => Some(refusal),
        Err(refusal) => return Err(refusal),
    };
    let address = sale.rules.orders_per_address.and(screen.origin.address);
    let address = address.map(|address| Tag::of_address(&sale.id, &address.to_string()));
    Ok(Admitted { claim: Claim { address, ..claim.clone() }, item: item.filter(|_| barred.is_none()), barred })
}

/// For a claim that asks for a place in line. The caller sees to any challenge.
pub fn admit_entrant(claim: Claim, screen: &Screen<'_>) -> Result<Admitted, Refusal> {
    let item = screen.sale.check_entrant(&claim.wish, screen.now)?;
    screen.check_buyer()?;
    // While there is stock, a turn comes at once, and would be a way round the ratio.
    if screen.sale.phase(screen.now) == Phase::Open {
        screen.check_admission()?;
    }
    Ok(Admitted { claim, item: Some(item), barred: None })
}
