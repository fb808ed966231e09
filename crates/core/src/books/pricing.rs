//! Works out what each order of a checkout costs, and what comes with it.

use super::{Books, placing::Want};
use crate::{Claim, Coupon, Delivery, Discount, Extras, Gift, Money, Refusal, sale::amount_too_large};

pub(super) struct Priced {
    pub amount: Money,
    pub extras: Extras,
}

impl Books {
    /// The highest shipping fee goes on the first order that has it. A coupon pays for goods, in their order, until
    /// it is used up.
    pub(super) fn price(&self, claims: &[Claim], wants: &[Want]) -> Result<Vec<Priced>, Refusal> {
        let sale_of = |want: &Want| &self.sales[want.sale].sale;
        let lead = sale_of(&wants[0]);
        let coupon = self.coupon_for(&claims[0], lead.currency)?;
        let mut to_give = coupon.as_ref().map_or(Money::ZERO, |coupon| coupon.value);
        let mut fee = wants.iter().filter_map(|want| Some(sale_of(want).rules.shipping.as_ref()?.fee)).max();
        let (mut priced, mut total) = (Vec::with_capacity(claims.len()), Money::ZERO);
        for (claim, want) in claims.iter().zip(wants) {
            let (sale, item) = (sale_of(want), &sale_of(want).items[want.item]);
            if (sale.currency, sale.rehearsal) != (lead.currency, lead.rehearsal) {
                return Err(Refusal::invalid("items", "cannot mix currencies, or rehearsals with real sales"));
            }
            if claim.basket.as_ref().is_some_and(|line| line.price != item.price) {
                return Err(Refusal::PriceChanged { sku: item.sku.clone(), price: item.price });
            }
            let goods = item.amount(claim.wish.quantity)?;
            let given = goods.min(to_give);
            to_give = to_give.minus(given);
            let own_fee =
                sale.rules.shipping.as_ref().map(|rule| fee.take_if(|fee| *fee == rule.fee).unwrap_or_default());
            let extras = Extras {
                gift: sale.rules.gift.clone().map(|terms| Box::new(Gift { terms, coupon: None, used: None })),
                discount: coupon.as_ref().map(|Coupon { code, .. }| Box::new(Discount { code: *code, amount: given })),
                delivery: own_fee.map(|fee| Box::new(Delivery { fee, address: None, shipment: None })),
            };
            let amount = goods.minus(given).plus(own_fee.unwrap_or_default()).ok_or_else(amount_too_large)?;
            total = total.plus(amount).ok_or_else(amount_too_large)?;
            priced.push(Priced { amount, extras });
        }
        if coupon.is_some_and(|coupon| coupon.value == to_give) {
            return Err(Refusal::CouponUnusable("these goods are free, so the coupon would be wasted"));
        }
        Ok(priced)
    }
}
