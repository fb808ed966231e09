//! Who gets an order.

use doorbuster_core::{
    BuyerId, Claim, Event, Item, Moment, Money, Order, OrderStatus, RefusalCode, Sale, SaleId, Sku, Switch,
};

use super::{Model, Reason, Verdict, invalid, none_of, refuse};
use crate::samples::number;

const ORDERS_SHOWN_MAX: usize = 20;

/// Units of one item of one sale.
pub type Share = (SaleId, Sku, i64);

impl Model {
    pub(super) fn place(&mut self, claims: &[Claim]) -> Verdict<Vec<Order>> {
        let Some(first) = claims.first() else { return invalid("items") };
        let mut keyed = self.orders.iter().filter(|order| order.key.is_some() && order.key == first.key);
        if let Some(earlier) = keyed.find(|order| order.sale == first.sale && order.buyer == first.buyer) {
            let orders = self.orders_in(earlier.id);
            let differs = |(claim, order): (&Claim, &Order)| {
                let asked = (&claim.sale, claim.wish.sku.as_ref().unwrap_or(&order.sku), claim.wish.quantity);
                asked != (&order.sale, &order.sku, order.quantity) || claim.wish.metadata != order.metadata
            };
            let is_other = claims.len() != orders.len() || claims.iter().zip(&orders).any(differs);
            return if is_other { refuse(RefusalCode::KeyReused) } else { Ok(orders) };
        }

        let lines: Vec<_> = claims.iter().filter_map(|claim| self.line(claim)).collect();
        let mut reasons: Vec<_> = claims.iter().flat_map(|claim| self.objections(claim)).collect();
        if lines.windows(2).any(|pair| is_mismatch(&pair[0].sale, &pair[1].sale)) {
            reasons.push(Reason::Invalid("items".into()));
        }
        let total: i128 = lines.iter().map(|line| i128::from(line.item.price.get()) * i128::from(line.units)).sum();
        if total > Money::MAX.get().into() {
            reasons.push(Reason::Invalid("quantity".into()));
        }
        none_of(reasons)?;
        let shares: Vec<_> =
            lines.iter().map(|line| (line.sale.id.clone(), line.item.sku.clone(), line.units)).collect();
        self.room_for(&first.buyer, &shares)?;

        let hold_ends =
            lines.iter().map(|line| self.time_of(&line.sale.id).millis() + line.sale.hold_seconds.get() * 1000);
        let expires_at = if total == 0 { None } else { hold_ends.min().map(Moment::from_millis) };
        let status = if total == 0 { OrderStatus::Paid } else { OrderStatus::Held };
        for (index, (claim, Line { sale, item, units })) in claims.iter().zip(lines).enumerate() {
            let order = Order {
                address: None,
                extras: Default::default(),
                id: claim.id,
                sale: sale.id.clone(),
                sku: item.sku,
                buyer: claim.buyer.clone(),
                quantity: claim.wish.quantity,
                price: item.price,
                amount: number(item.price.get() * units),
                currency: sale.currency,
                status,
                version: 1,
                created_at: self.touch(&sale.id),
                expires_at,
                metadata: claim.wish.metadata.clone(),
                checkout: if claims.len() == 1 { None } else { Some(first.id) },
                place: self.counted(&sale).orders_placed + 1,
                key: if index == 0 { claim.key.clone() } else { None },
                restocked: false,
                buyer_limit: sale.per_buyer_limit,
            };
            self.orders.push(order);
            self.events.push((sale.id, Event::Order(claim.id, status, 1)));
        }
        Ok(self.orders_in(first.id))
    }

    /// `limit_reached` comes before `sold_out`.
    pub(super) fn room_for(&self, buyer: &BuyerId, shares: &[Share]) -> Verdict<()> {
        let (mut over_limit, mut is_short) = (Vec::new(), false);
        for (id, sku, _) in shares {
            let sale = self.sale(id);
            let in_sale = shares.iter().filter(|share| share.0 == *id);
            let mut had = self.held_and_paid(id, buyer);
            let would_have: i64 =
                had.iter().map(|order| order.quantity.get()).chain(in_sale.clone().map(|share| share.2)).sum();
            if sale.per_buyer_limit.is_some_and(|limit| would_have > limit.get()) {
                had.truncate(ORDERS_SHOWN_MAX);
                over_limit.push(Reason::LimitReached(had));
            }
            let wanted: i64 = in_sale.filter(|share| share.1 == *sku).map(|share| share.2).sum();
            let stock = sale.items.iter().find(|item| item.sku == *sku).and_then(|item| item.stock);
            is_short |= stock.is_some_and(|stock| self.taken(id, sku) + wanted > stock.get());
        }
        none_of(over_limit)?;
        if is_short { refuse(RefusalCode::SoldOut) } else { Ok(()) }
    }

    fn line(&self, claim: &Claim) -> Option<Line> {
        let sale = self.find_sale(&claim.sale)?;
        let item = match (&claim.wish.sku, &sale.items[..]) {
            (None, [only]) => only,
            (None, _) => return None,
            (Some(sku), items) => items.iter().find(|item| item.sku == *sku)?,
        };
        Some(Line { sale: sale.clone(), item: item.clone(), units: claim.wish.quantity.get() })
    }

    fn objections(&self, claim: &Claim) -> Vec<Reason> {
        let Some(sale) = self.find_sale(&claim.sale) else { return vec![Reason::Code(RefusalCode::NotFound)] };
        let rules = [
            // A deadline is set from the clock, so the clock judges it, and not the sale's time.
            (claim.deadline < self.clock, Reason::Code(RefusalCode::TimedOut)),
            (self.line(claim).is_none(), Reason::Invalid("sku".into())),
            (self.time_of(&sale.id) < sale.starts_at, Reason::NotStarted(sale.starts_at)),
            (sale.switch == Switch::Paused, Reason::Code(RefusalCode::Paused)),
            (self.is_over(sale), Reason::Code(RefusalCode::Ended)),
        ];
        rules.into_iter().filter_map(|(is_broken, reason)| is_broken.then_some(reason)).collect()
    }
}

struct Line {
    sale: Sale,
    item: Item,
    units: i64,
}

fn is_mismatch(one: &Sale, other: &Sale) -> bool {
    one.currency != other.currency || one.rehearsal != other.rehearsal
}
