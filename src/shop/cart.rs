//! Buyers' carts: what they mean to buy, and how that stands now. A cart holds no stock.

use std::sync::Arc;

use doorbuster_core::{
    BuyerId, Currency, IdempotencyKey, Moment, Money, Order, Quantity, Refusal, Sale, SaleId, Sku, Wish,
};
use doorbuster_ledger::{CartChanges, CartLine, Fault};
use serde::Serialize;
use tokio::sync::oneshot;
use utoipa::ToSchema;

use crate::{
    engine::{Basket, CHECKOUT_LINES_MAX, Engine, Failure},
    guard::Origin,
    inbox::Inbox,
};

/// Each removal is a statement, and a batch must not keep a sale from the ledger for long.
const BATCH_SIZE_MAX: usize = 128;
const WAITING_MAX: usize = 4096;

pub struct Carts {
    engine: Arc<Engine>,
    /// However many buyers change their carts, they take one commit at a time from the sales.
    changes: Inbox<(CartChanges, oneshot::Sender<Result<(), Fault>>)>,
}

#[derive(Serialize, ToSchema)]
pub struct Cart {
    /// In the order in which they were added.
    lines: Vec<ShownLine>,
    /// Of the goods, at today's prices; `null` for an empty cart.
    #[schema(required)]
    subtotal: Option<Money>,
    /// The highest fee among the lines' sales.
    shipping_fee: Money,
    #[schema(required)]
    currency: Option<Currency>,
}

#[derive(Serialize, ToSchema)]
struct ShownLine {
    sale: SaleId,
    sku: Sku,
    quantity: Quantity,
    /// Of one unit, now. A checkout must name it.
    price: Money,
    /// What it was when the line was last set, if that was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_price: Option<Money>,
    /// `null` where stock is unlimited.
    #[schema(required)]
    available: Option<i64>,
    /// The code of a refusal that anyone would meet with this line now, such as `sold_out`.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<&'static str>,
}

impl Carts {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, changes: Inbox::new(WAITING_MAX) }
    }

    /// Runs until it is dropped.
    pub async fn run(&self) {
        loop {
            let (changes, replies): (Vec<_>, Vec<_>) =
                self.changes.next_batch(BATCH_SIZE_MAX).await.into_iter().unzip();
            let changed = self.engine.ledger().change_carts(changes.into_iter().flatten().collect()).await;
            replies.into_iter().for_each(|reply| drop(reply.send(changed.clone())));
        }
    }

    pub async fn show(&self, buyer: &BuyerId) -> Result<Cart, Failure> {
        let mut cart = Cart { lines: Vec::new(), subtotal: None, shipping_fee: Money::ZERO, currency: None };
        for line in self.engine.ledger().cart(buyer.clone()).await? {
            let sale = self.engine.view_sale(&line.sale).await?;
            cart.shipping_fee = sale.rules.shipping.iter().fold(cart.shipping_fee, |fee, rule| fee.max(rule.fee));
            cart.currency = Some(sale.currency);
            cart.lines.push(ShownLine::of(line, &sale, self.engine.now())?);
        }
        let add = |sum: Money, line: &ShownLine| sum.plus(line.price.times(line.quantity)?);
        cart.subtotal = cart.currency.and_then(|_| cart.lines.iter().try_fold(Money::ZERO, add));
        Ok(cart)
    }

    /// Sets how many of the item are wanted, so a retry changes nothing. `None` removes the line.
    pub async fn set(
        &self,
        buyer: &BuyerId,
        sale: SaleId,
        sku: Sku,
        quantity: Option<Quantity>,
    ) -> Result<Cart, Failure> {
        let mut line = None;
        if let Some(quantity) = quantity {
            let (listing, mut others) =
                (self.engine.view_sale(&sale).await?, self.engine.ledger().cart(buyer.clone()).await?);
            listing.check_everyday()?;
            let price = listing.items[listing.position(&sku)?].price;
            others.retain(|other| (&other.sale, &other.sku) != (&sale, &sku));
            if others.len() >= CHECKOUT_LINES_MAX {
                return Err(Refusal::invalid("sku", format!("a cart holds at most {CHECKOUT_LINES_MAX} items")).into());
            }
            if let Some(other) = others.first()
                && self.engine.view_sale(&other.sale).await?.currency != listing.currency
            {
                return Err(Refusal::invalid("sale", "is in another currency than the cart").into());
            }
            line =
                Some(CartLine { sale: sale.clone(), sku: sku.clone(), quantity, price, added_at: self.engine.now() });
        }
        self.change([((buyer.clone(), sale, sku), line)].into()).await?;
        self.show(buyer).await
    }

    /// What is bought leaves the cart.
    pub async fn check_out(
        &self,
        buyer: &BuyerId,
        origin: &Origin,
        basket: Basket,
        key: Option<IdempotencyKey>,
    ) -> Result<Vec<Order>, Failure> {
        let placed = self.engine.check_out(buyer, origin, basket, key).await?;
        if !placed.is_replay {
            let bought =
                placed.orders.iter().map(|order| ((buyer.clone(), order.sale.clone(), order.sku.clone()), None));
            // The orders stand whatever becomes of this, and the buyer must hear of them.
            let _ = self.change(bought.collect()).await;
        }
        Ok(placed.orders)
    }

    async fn change(&self, changes: CartChanges) -> Result<(), Failure> {
        let (reply, changed) = oneshot::channel();
        self.changes.offer((changes, reply))?;
        Ok(changed.await.map_err(|_| Failure::OutcomeUnknown)??)
    }
}

impl ShownLine {
    fn of(line: CartLine, sale: &Sale, now: Moment) -> Result<Self, Refusal> {
        // Items are never removed, but this node may not have heard of a new one yet.
        let item = &sale.items[sale.position(&line.sku).or(Err(Refusal::Busy))?];
        let wish = Wish { sku: Some(line.sku.clone()), quantity: line.quantity, metadata: None };
        let refusal = sale.check_everyday().and_then(|()| sale.check_newcomer(&wish, now, |_| 0)).err();
        Ok(Self {
            sale: line.sale,
            sku: line.sku,
            quantity: line.quantity,
            price: item.price,
            earlier_price: Some(line.price).filter(|price| *price != item.price),
            available: item.available(),
            problem: refusal.map(|refusal| refusal.code().as_str()),
        })
    }
}
