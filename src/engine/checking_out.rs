//! Places several lines as one checkout, each through the same door as a lone purchase.

use std::collections::BTreeMap;

use doorbuster_core::{
    BasketLine, BuyerId, Claim, CouponCode, Done, IdempotencyKey, Money, Order, Quantity, Refusal, SaleId, Sku, Wish,
};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Engine, Failure};
use crate::guard::{Admitted, Origin};

pub const CHECKOUT_LINES_MAX: usize = 50;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Basket {
    /// 1 to 50. Two for one item count together.
    pub lines: Vec<WantedLine>,
    /// One of the buyer's own.
    pub coupon: Option<CouponCode>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WantedLine {
    pub sale: SaleId,
    pub sku: Sku,
    /// 1 if left out.
    #[serde(default)]
    pub quantity: Quantity,
    /// Of one unit, as the buyer was shown it. If it is another now, nothing is placed.
    pub price: Money,
}

pub struct CheckedOut {
    pub orders: Vec<Order>,
    /// Whether an earlier request with the same key placed them.
    pub is_replay: bool,
}

impl Engine {
    pub async fn check_out(
        &self,
        buyer: &BuyerId,
        origin: &Origin,
        basket: Basket,
        key: Option<IdempotencyKey>,
    ) -> Result<CheckedOut, Failure> {
        let claims = self.claims_for(buyer, basket, key).await?;
        let mut admitted = Vec::with_capacity(claims.len());
        let admission = async {
            for claim in &claims {
                admitted.push(self.admit_line(claim, origin).await?);
            }
            Ok::<_, Failure>(())
        };
        let first_id = claims[0].id;
        let done = match admission.await {
            Ok(()) => self.writer.checkout(admitted)?.await?,
            Err(Failure::Refused(refusal)) if claims[0].key.is_some() => self.replay_or(claims, refusal).await?,
            Err(failure) => return Err(failure),
        };
        let Done::Orders(orders) = done else { return Err(Failure::Internal) };
        Ok(CheckedOut { is_replay: orders.iter().all(|order| order.id != first_id), orders })
    }

    /// The lines are merged and sorted, so that a retry is the same whatever order it lists them in.
    async fn claims_for(
        &self,
        buyer: &BuyerId,
        basket: Basket,
        mut key: Option<IdempotencyKey>,
    ) -> Result<Vec<Claim>, Failure> {
        if !(1..=CHECKOUT_LINES_MAX).contains(&basket.lines.len()) {
            return Err(Refusal::invalid("lines", format!("a checkout has 1 to {CHECKOUT_LINES_MAX} lines")).into());
        }
        let mut merged = BTreeMap::new();
        for (index, WantedLine { sale, sku, quantity, price }) in basket.lines.into_iter().enumerate() {
            let (units, first_price) = merged.entry((sale, sku)).or_insert((0, price));
            *units += quantity.get();
            if price != *first_price {
                return Err(Refusal::invalid(
                    format!("lines[{index}].price"),
                    "differs from another line's for this item",
                )
                .into());
            }
        }
        let mut coupon = match basket.coupon {
            Some(code) => Some((self.coupon(code).await?.sale, code)),
            None => None,
        };
        let now = self.now();
        let claim = |((sale, sku), (units, price))| {
            let quantity = Quantity::try_from(units)
                .map_err(|rule| Refusal::invalid("lines", format!("the quantity of {sku} {rule}")))?;
            let wish = Wish { sku: Some(sku), quantity, metadata: None };
            let basket = Some(Box::new(BasketLine { price, coupon: coupon.take() }));
            Ok(Claim { basket, ..self.new_claim(sale, buyer.clone(), wish, key.take(), now) })
        };
        merged.into_iter().map(claim).collect()
    }

    async fn admit_line(&self, claim: &Claim, origin: &Origin) -> Result<Admitted, Failure> {
        self.view_sale(&claim.sale).await?.check_everyday()?;
        let admitted = self.admit(claim, origin, self.now())?;
        admitted.barred().cloned().map_or(Ok(admitted), |refusal| Err(refusal.into()))
    }
}
