//! Turns claims into orders.

use std::time::Duration;

use super::{Books, Tracked, pricing::Priced};
use crate::{BuyerId, Claim, CouponUse, Money, Order, OrderId, OrderStatus, Refusal, Tag, order::Units};

/// `limit_reached` shows the buyer this many of their latest orders.
const ORDERS_SHOWN_MAX: usize = 20;

/// Units wanted of one item, which is named by its sale's position in the books and its own in the sale.
#[derive(Clone, Copy)]
pub(super) struct Want {
    pub sale: usize,
    pub item: usize,
    pub units: i64,
    pub address: Option<Tag>,
}

impl Want {
    /// With those of the other wants for the same item.
    fn units_among(&self, wants: &[Self]) -> i64 {
        wants.iter().filter(|other| (other.sale, other.item) == (self.sale, self.item)).map(|other| other.units).sum()
    }
}

impl Books {
    /// Places one buyer's claims as a checkout, all or none.
    pub(super) fn place(&mut self, claims: &[Claim]) -> Result<Vec<Order>, Refusal> {
        let first = claims.first().ok_or_else(|| Refusal::invalid("items", "a checkout needs an item"))?;
        if let Some(orders) = self.replay(claims)? {
            return Ok(orders);
        }
        let wants = claims.iter().map(|claim| self.want(claim)).collect::<Result<Vec<_>, _>>()?;
        let priced = self.price(claims, &wants)?;
        self.check_room(&first.buyer, &wants)?;
        for want in &wants {
            let book = &self.sales[want.sale];
            book.sale.check_turn(want.item, want.units_among(&wants), book.turn_units(&first.buyer, want.item)?)?;
        }
        self.check_addresses(&wants)?;

        let hold_ends = wants.iter().map(|want| {
            let sale = &self.sales[want.sale].sale;
            sale.time(self.now) + Duration::from_secs(sale.hold_seconds.get().unsigned_abs())
        });
        let expires_at = hold_ends.min().filter(|_| priced.iter().any(|priced| priced.amount != Money::ZERO));
        let mut orders = Vec::with_capacity(claims.len());
        for ((claim, want), Priced { amount, extras }) in claims.iter().zip(wants).zip(priced) {
            let book = &mut self.sales[want.sale];
            let sale = book.edit(self.now);
            sale.orders_placed += 1;
            let item = &sale.items[want.item];
            let mut order = Order {
                id: claim.id,
                sale: sale.id.clone(),
                sku: item.sku.clone(),
                buyer: first.buyer.clone(),
                quantity: claim.wish.quantity,
                price: item.price,
                amount,
                extras,
                currency: sale.currency,
                status: if expires_at.is_some() { OrderStatus::Held } else { OrderStatus::Paid },
                version: 1,
                created_at: sale.changed_at,
                expires_at,
                metadata: claim.wish.metadata.clone(),
                checkout: (claims.len() > 1).then_some(first.id),
                place: sale.orders_placed,
                key: claim.key.clone().filter(|_| claim.id == first.id),
                restocked: false,
                buyer_limit: sale.per_buyer_limit,
                address: claim.address,
            };
            order.issue_coupon(&self.entropy, order.created_at);
            book.note(&order);
            book.count(&order, Units::default(), self.now);
            book.use_entry(&order.buyer, want.item, self.now);
            orders.push(order.clone());
            let clash = self.orders.insert(order.id, Tracked::new(order));
            assert!(clash.is_none(), "two claims share an id");
        }
        if let Some(code) = first.coupon() {
            self.use_coupon(code, CouponUse { at: self.now, reference: None, checkout: Some(first.id) });
        }
        Ok(orders)
    }

    /// Late money may have what no rule keeps from it, but never a unit that someone in line is owed.
    pub(super) fn has_room_to_revive(&self, buyer: &BuyerId, wants: &[Want]) -> bool {
        let is_spare = |want: &Want| self.sales[want.sale].sale.spares(want.item, want.units_among(wants), 0);
        self.check_room(buyer, wants).is_ok() && wants.iter().all(is_spare) && self.check_addresses(wants).is_ok()
    }

    /// `sale` is its position in the books.
    pub(super) fn check_limit(&self, buyer: &BuyerId, sale: usize, units: i64) -> Result<(), Refusal> {
        let book = &self.sales[sale];
        let holding = book.buyers.get(buyer);
        if book.sale.allows(holding.map_or(0, |had| had.units) + units) {
            return Ok(());
        }
        Err(Refusal::LimitReached { orders: holding.map(|had| self.latest_live(&had.orders)).unwrap_or_default() })
    }

    /// Checks limits and then stock, counting together the wants that share a sale or an item.
    fn check_room(&self, buyer: &BuyerId, wants: &[Want]) -> Result<(), Refusal> {
        for want in wants {
            let units = wants.iter().filter(|other| other.sale == want.sale).map(|other| other.units).sum();
            self.check_limit(buyer, want.sale, units)?;
        }
        let in_stock =
            wants.iter().all(|want| self.sales[want.sale].sale.items[want.item].has(want.units_among(wants)));
        if in_stock { Ok(()) } else { Err(Refusal::SoldOut) }
    }

    fn check_addresses(&self, wants: &[Want]) -> Result<(), Refusal> {
        for want in wants {
            let book = &self.sales[want.sale];
            let Some((address, limit)) = want.address.zip(book.sale.rules.orders_per_address) else { continue };
            let earlier = book.addresses.get(&address).into_iter().flatten().filter_map(|id| self.order(*id));
            let live = earlier.filter(|order| order.units().towards_limit > 0).count();
            if (live + wants.iter().filter(|other| other.sale == want.sale).count()) as i64 > limit.get() {
                return Err(Refusal::AddressLimitReached);
            }
        }
        Ok(())
    }

    /// The orders that the first claim's key already made. It comes before every rule, so a retry always finds them.
    pub(super) fn replay(&self, claims: &[Claim]) -> Result<Option<Vec<Order>>, Refusal> {
        let Some(first) = claims.first() else { return Ok(None) };
        let earlier = first.key.as_ref().and_then(|key| {
            let id = self.sales.get(&first.sale)?.keys.get(&(first.buyer.clone(), key.clone()))?;
            self.order(*id)
        });
        let Some(orders) = earlier.map(|order| self.placed_with(order)) else { return Ok(None) };
        let asks_for = |(Claim { sale, wish, .. }, order): (&Claim, &Order)| {
            wish.sku.as_ref().is_none_or(|sku| *sku == order.sku)
                && (sale, wish.quantity, &wish.metadata) == (&order.sale, order.quantity, &order.metadata)
        };
        let coupon = orders[0].extras.discount.as_ref().map(|discount| discount.code);
        let is_same =
            (claims.len(), first.coupon()) == (orders.len(), coupon) && claims.iter().zip(&orders).all(asks_for);
        if is_same { Ok(Some(orders)) } else { Err(Refusal::KeyReused("Idempotency-Key")) }
    }

    /// The order, and the loaded ones of the same checkout.
    fn placed_with(&self, first: &Order) -> Vec<Order> {
        if first.checkout.is_none() {
            return vec![first.clone()];
        }
        let all = self.orders.values().map(|order| &order.value);
        let mut orders: Vec<_> = all.filter(|order| order.checkout == first.checkout).cloned().collect();
        orders.sort_by_key(|order| (order.id != first.id, order.id));
        orders
    }

    fn want(&self, claim: &Claim) -> Result<Want, Refusal> {
        let (sale, _, book) = self.sales.get_full(&claim.sale).ok_or(Refusal::NotFound("sale"))?;
        if self.now > claim.deadline {
            return Err(Refusal::TimedOut);
        }
        let item = book.sale.check_wish(&claim.wish, self.now)?;
        Ok(Want { sale, item, units: claim.wish.quantity.get(), address: claim.address })
    }

    fn latest_live(&self, ids: &[OrderId]) -> Vec<Order> {
        let mut live: Vec<_> =
            ids.iter().filter_map(|id| self.order(*id)).filter(|order| order.units().towards_limit > 0).collect();
        live.sort_by_key(|order| std::cmp::Reverse(order.place));
        live.into_iter().take(ORDERS_SHOWN_MAX).cloned().collect()
    }
}
