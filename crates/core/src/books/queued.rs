//! Decides each queued claim once, however often it is delivered.

use super::{Books, Tracked};
use crate::{BuyerId, Claim, IdempotencyKey, Order, OrderId, Refusal, SaleId, Verdict};

impl Books {
    pub(super) fn place_once(&mut self, claim: &Claim) -> Result<Order, Refusal> {
        let outcome = self.earlier_outcome(claim.id).unwrap_or_else(|| {
            let outcome = self.place(std::slice::from_ref(claim)).map(|mut orders| orders.swap_remove(0));
            self.record(&claim.sale, claim.id, outcome)
        });
        let is_own = |order: &Order| order.buyer == claim.buyer && order.sale == claim.sale;
        assert!(outcome.as_ref().ok().is_none_or(is_own), "two claims share an id");
        outcome
    }

    /// A replay comes before the deadline here too, or a retry that the broker lost would be told it had failed.
    pub(super) fn time_out(
        &mut self,
        sale: &SaleId,
        claim: OrderId,
        key: Option<&(BuyerId, IdempotencyKey)>,
    ) -> Result<Order, Refusal> {
        self.earlier_outcome(claim).unwrap_or_else(|| {
            let replayed = key.and_then(|key| self.order(*self.sales.get(sale)?.keys.get(key)?)).cloned();
            self.record(sale, claim, replayed.ok_or(Refusal::TimedOut))
        })
    }

    fn earlier_outcome(&self, claim: OrderId) -> Option<Result<Order, Refusal>> {
        Verdict::outcome(claim, self.verdicts.get(&claim).map(|verdict| &verdict.value), |id| self.order(id))
    }

    /// An order that bears the claim's id is record enough.
    fn record(&mut self, sale: &SaleId, claim: OrderId, outcome: Result<Order, Refusal>) -> Result<Order, Refusal> {
        // `busy` is no decision: the claim comes again.
        if !outcome.as_ref().is_ok_and(|order| order.id == claim) && outcome != Err(Refusal::Busy) {
            if let Some(book) = self.sales.get_mut(sale) {
                book.edit(self.now).verdicts += 1;
            }
            self.verdicts.insert(claim, Tracked::new(Verdict::of(&outcome)));
        }
        outcome
    }
}
