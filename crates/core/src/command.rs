//! Everything that can be asked of the books, and what comes of it.

use serde::{Deserialize, Serialize};

use crate::{
    BuyerId, CouponCode, Entry, ExtrasCommand, IdempotencyKey, LineCommand, Metadata, Moment, Money, Order, OrderId,
    PaymentReport, ProviderCommand, Quantity, RefundReport, Refusal, Sale, SaleEdit, SaleId, SaleTerms, Sku,
    StockDelta, Tag,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Claim(Claim),
    /// One buyer's claims, with rising ids, placed as one checkout or not at all. The first one's id and key stand
    /// for it.
    ClaimTogether(Vec<Claim>),
    /// Claims that a guard has refused. They get the orders that their key has made, or else `not_found`.
    Replay(Vec<Claim>),
    /// Asks for a place in the sale's line instead of an order.
    Join(Claim),
    Line(SaleId, LineCommand),
    /// A claim that may arrive again, so its outcome is recorded under its id, whatever it is.
    Queued(Claim),
    /// Records `timed_out` for a queued claim, unless it has an outcome or its buyer's key has made an order.
    TimeOut(SaleId, OrderId, Option<(BuyerId, IdempotencyKey)>),
    Checkout(Checkout, CheckoutCommand),
    CreateSale(Box<SaleTerms>),
    Sale(SaleId, SaleCommand),
}

/// What a buyer asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Wish {
    /// Required where the sale has several items.
    pub sku: Option<Sku>,
    /// 1 if left out.
    #[serde(default)]
    pub quantity: Quantity,
    pub metadata: Option<Metadata>,
}

/// One attempt on its way to the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Becomes the order's id.
    pub id: OrderId,
    pub sale: SaleId,
    pub buyer: BuyerId,
    pub wish: Wish,
    pub key: Option<IdempotencyKey>,
    pub deadline: Moment,
    /// Set while the sale caps orders per address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Tag>,
    /// Set for a line of a cart, which is never queued.
    #[serde(skip)]
    pub basket: Option<Box<BasketLine>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BasketLine {
    /// What the buyer was shown.
    pub price: Money,
    /// On the first line alone, with the sale that gave it.
    pub coupon: Option<(SaleId, CouponCode)>,
}

/// The orders that were placed together. That never changes, so it can be read before any lock is taken.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    pub id: OrderId,
    pub orders: Vec<(SaleId, OrderId)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CheckoutCommand {
    Cancel,
    /// Does nothing unless the checkout is held, its time is up, and no open charge is worth waiting for.
    Expire,
    Pay(PaymentReport),
    Refund(OrderId, RefundReport),
    Extras(Box<ExtrasCommand>),
    Provider(Box<ProviderCommand>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum SaleCommand {
    Edit(Box<SaleEdit>),
    Pause,
    Resume,
    End,
    Restock(Restock, Option<IdempotencyKey>),
}

/// Adds units to an item, or takes away available ones.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Restock {
    pub sku: Sku,
    pub add: StockDelta,
}

pub type Outcome = Result<Done, Refusal>;

/// What a command left behind.
#[derive(Clone, Debug, PartialEq)]
pub enum Done {
    /// The orders of a checkout, as they are now.
    Orders(Vec<Order>),
    Sale(Box<Sale>),
    Entries(Vec<Entry>),
}

impl Command {
    pub fn claims(&self) -> &[Claim] {
        match self {
            Self::Claim(claim) | Self::Queued(claim) | Self::Join(claim) => std::slice::from_ref(claim),
            Self::ClaimTogether(claims) | Self::Replay(claims) => claims,
            _ => &[],
        }
    }

    /// Those whose entries in a line it may need, each with the sale.
    pub fn buyers(&self) -> impl Iterator<Item = (&SaleId, &BuyerId)> {
        let named = match self {
            Self::Line(sale, LineCommand::Leave(buyer)) => Some((sale, std::slice::from_ref(buyer))),
            Self::Line(sale, LineCommand::Strike(buyers, _)) => Some((sale, &buyers[..])),
            _ => None,
        };
        let named = named.into_iter().flat_map(|(sale, buyers)| buyers.iter().map(move |buyer| (sale, buyer)));
        self.claims().iter().map(|claim| (&claim.sale, &claim.buyer)).chain(named)
    }

    /// The sales that must be locked for it. One may be named twice.
    pub fn sales(&self) -> impl Iterator<Item = &SaleId> {
        let (sale, orders) = match self {
            Self::Claim(_) | Self::ClaimTogether(_) | Self::Queued(_) | Self::Replay(_) | Self::Join(_) => {
                (None, &[][..])
            }
            Self::Checkout(checkout, _) => (None, &checkout.orders[..]),
            Self::CreateSale(terms) => (Some(&terms.id), &[][..]),
            Self::Sale(sale, _) | Self::TimeOut(sale, ..) | Self::Line(sale, _) => (Some(sale), &[][..]),
        };
        let coupons = self.claims().iter().filter_map(|claim| Some(&claim.basket.as_ref()?.coupon.as_ref()?.0));
        self.claims()
            .iter()
            .map(|claim| &claim.sale)
            .chain(coupons)
            .chain(sale)
            .chain(orders.iter().map(|(sale, _)| sale))
    }
}

impl Claim {
    pub fn coupon(&self) -> Option<CouponCode> {
        Some(self.basket.as_ref()?.coupon.as_ref()?.1)
    }
}

impl From<ExtrasCommand> for CheckoutCommand {
    fn from(command: ExtrasCommand) -> Self {
        Self::Extras(Box::new(command))
    }
}

impl Checkout {
    /// `None` if there are no orders.
    pub fn of(orders: &[Order]) -> Option<Self> {
        let id = orders.first()?.checkout_id();
        Some(Self { id, orders: orders.iter().map(|order| (order.sale.clone(), order.id)).collect() })
    }
}
