//! Claims that may arrive again, or after they were given up.

use doorbuster_core::{BuyerId, Claim, IdempotencyKey, Order, OrderId, RefusalCode, SaleId};

use super::{Model, Reason, Verdict, refuse};

impl Model {
    /// The claims whose outcome needs a row of its own, in the order of their ids.
    pub fn claims_with_verdicts(&self) -> Vec<OrderId> {
        let made_no_order = |claim: &&OrderId| self.orders.iter().all(|order| order.id != **claim);
        self.decided.keys().filter(made_no_order).copied().collect()
    }

    pub(super) fn deliver(&mut self, claim: &Claim) -> Verdict<Vec<Order>> {
        self.once(&claim.sale, claim.id, |model| model.place(std::slice::from_ref(claim)).map(|orders| orders[0].id))
    }

    pub(super) fn time_out(
        &mut self,
        sale: &SaleId,
        claim: OrderId,
        key: Option<&(BuyerId, IdempotencyKey)>,
    ) -> Verdict<Vec<Order>> {
        let has_key = |order: &&Order| {
            key.is_some_and(|(buyer, key)| (&order.sale, &order.buyer, order.key.as_ref()) == (sale, buyer, Some(key)))
        };
        let keyed = self.orders.iter().find(has_key).map(|order| order.id);
        self.once(sale, claim, |_| keyed.map_or(refuse(RefusalCode::TimedOut), Ok))
    }

    /// The first outcome stands for good, but the orders in it are shown as they are now.
    fn once(
        &mut self,
        sale: &SaleId,
        claim: OrderId,
        decide: impl FnOnce(&mut Self) -> Verdict<OrderId>,
    ) -> Verdict<Vec<Order>> {
        if !self.decided.contains_key(&claim) {
            let outcome = decide(self);
            if outcome != Ok(claim) && self.find_sale(sale).is_some() {
                self.touch(sale);
                self.sale_mut(sale).verdicts += 1;
            }
            self.decided.insert(claim, outcome);
        }
        let as_now = |id| self.orders.iter().find(|order| order.id == id).expect("the order exists").clone();
        let refresh = |reason: &Reason| match reason {
            Reason::LimitReached(orders) => Reason::LimitReached(orders.iter().map(|order| as_now(order.id)).collect()),
            other => other.clone(),
        };
        match &self.decided[&claim] {
            Ok(order) => Ok(vec![as_now(*order)]),
            Err(reasons) => Err(reasons.iter().map(refresh).collect()),
        }
    }
}
