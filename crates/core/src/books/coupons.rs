//! Spends a coupon once, at the shop's checkout or at ours. A coupon is locked with the sale that gave it.

use super::Books;
use crate::{Claim, Coupon, CouponCode, CouponUse, Currency, Reference, Refusal};

const NO_SUCH_COUPON: Refusal = Refusal::NotFound("coupon");

impl Books {
    /// The same reference again changes nothing.
    pub(super) fn redeem(&mut self, code: CouponCode, reference: &Reference) -> Result<(), Refusal> {
        let coupon = self.coupon(code)?;
        if coupon.redemption.as_ref().is_some_and(|used| used.reference.as_ref() == Some(reference)) {
            return Ok(());
        }
        coupon.check_active()?;
        self.use_coupon(code, CouponUse { at: self.now, reference: Some(reference.clone()), checkout: None });
        Ok(())
    }

    /// The coupon that a checkout's first claim brings, if it brings one.
    pub(super) fn coupon_for(&self, first: &Claim, currency: Currency) -> Result<Option<Coupon>, Refusal> {
        let Some(code) = first.coupon() else { return Ok(None) };
        let coupon = Some(self.coupon(code)?).filter(|coupon| coupon.buyer == first.buyer).ok_or(NO_SUCH_COUPON)?;
        coupon.check_active()?;
        if coupon.currency != currency {
            return Err(Refusal::CouponUnusable("the coupon is in another currency"));
        }
        Ok(Some(coupon))
    }

    pub(super) fn use_coupon(&mut self, code: CouponCode, used: CouponUse) {
        self.orders[&code.order()].edit().extras.gift.as_mut().expect("a coupon is part of a gift").used = Some(used);
    }

    /// A rehearsal's coupons are worth nothing.
    fn coupon(&self, code: CouponCode) -> Result<Coupon, Refusal> {
        let order = self.order(code.order()).filter(|order| self.sale(&order.sale).is_some_and(|sale| !sale.rehearsal));
        let coupon = order.and_then(|order| Coupon::of(order, |id| Some(self.order(id)?.status), self.now));
        coupon.filter(|coupon| coupon.code == code).ok_or(NO_SUCH_COUPON)
    }
}
