//! Looks coupons up, and redeems them for the shop.

use doorbuster_core::{BuyerId, Coupon, CouponCode, ExtrasCommand, Order, OrderId, Reference, Refusal};
use doorbuster_ledger::Page;

use super::{Engine, Failure};

impl Engine {
    pub async fn coupon(&self, code: CouponCode) -> Result<Coupon, Failure> {
        let orders = self.ledger().orders(vec![code.order()]).await?;
        let found = self.coupons_among(&orders).await?.into_iter().find(|coupon| coupon.code == code);
        Ok(found.ok_or(Refusal::NotFound("coupon"))?)
    }

    /// Those among the buyer's next `count` orders, so a page may be short, or even empty, and not the last.
    pub async fn coupons_of(
        &self,
        buyer: BuyerId,
        before: Option<OrderId>,
        count: usize,
    ) -> Result<Page<Coupon, OrderId>, Failure> {
        let Page { rows, next } = self.ledger().orders_of_buyer(buyer, before, count).await?;
        Ok(Page { rows: self.coupons_among(&rows).await?, next })
    }

    pub async fn redeem_coupon(&self, code: CouponCode, reference: Reference) -> Result<Coupon, Failure> {
        self.coupon(code).await?;
        let order = self.change_order(code.order(), None, ExtrasCommand::Redeem(code, reference).into()).await?;
        Coupon::of(&order, |_| None, self.now()).ok_or(Failure::Internal)
    }

    /// A rehearsal's are left out, as they are worth nothing.
    async fn coupons_among(&self, orders: &[Order]) -> Result<Vec<Coupon>, Failure> {
        let spent_on = self.ledger().orders(orders.iter().filter_map(Order::coupon_spent_on).collect()).await?;
        let status_of = |id| spent_on.iter().find(|order| order.id == id).map(|order| order.status);
        let mut coupons = Vec::new();
        for coupon in orders.iter().filter_map(|order| Coupon::of(order, status_of, self.now())) {
            if !self.view_sale(&coupon.sale).await?.rehearsal {
                coupons.push(coupon);
            }
        }
        Ok(coupons)
    }
}
