//! What an operator may ask a sale to be: new terms, and edits to them.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    BuyerLimit, Currency, HoldSeconds, Item, LineState, Moment, Money, Refusal, Rules, RulesEdit, Sale, SaleId,
    SaleName, Sku, Stock, Switch,
};

const ITEMS_MAX: usize = 1000;

/// A new sale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct SaleTerms {
    pub id: SaleId,
    pub name: SaleName,
    pub currency: Currency,
    /// Now, if left out.
    pub starts_at: Option<Moment>,
    /// Never, if left out.
    pub ends_at: Option<Moment>,
    /// 1 if left out; `null` for no limit.
    #[serde(default = "default_limit")]
    pub per_buyer_limit: Option<BuyerLimit>,
    /// 900 if left out.
    #[serde(default)]
    pub hold_seconds: HoldSeconds,
    /// A rehearsal yields no events and stays out of lists.
    #[serde(default)]
    pub rehearsal: bool,
    #[serde(default)]
    pub rules: Rules,
    /// 1 to 1,000 items.
    pub items: Vec<ItemTerms>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ItemTerms {
    pub sku: Sku,
    pub price: Money,
    /// `null` for unlimited stock. It is required, so that nobody sells without limit by forgetting it.
    #[serde(deserialize_with = "Option::deserialize")]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub stock: Option<Stock>,
}

/// Changes to a sale. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct SaleEdit {
    #[serde(default, deserialize_with = "present")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub name: Option<SaleName>,
    /// `null` for now.
    #[serde(default, deserialize_with = "present")]
    pub starts_at: Option<Option<Moment>>,
    /// `null` for never.
    #[serde(default, deserialize_with = "present")]
    pub ends_at: Option<Option<Moment>>,
    /// `null` for no limit. Orders already placed stay.
    #[serde(default, deserialize_with = "present")]
    pub per_buyer_limit: Option<Option<BuyerLimit>>,
    /// For orders placed from now on.
    #[serde(default, deserialize_with = "present")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub hold_seconds: Option<HoldSeconds>,
    #[serde(default)]
    pub rules: RulesEdit,
    /// New prices and new items. Items that are not named stay.
    #[serde(default)]
    pub items: Vec<ItemEdit>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ItemEdit {
    pub sku: Sku,
    /// Required for a new item.
    #[serde(default, deserialize_with = "present")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub price: Option<Money>,
    /// Required for a new item. Only a restock changes it afterwards.
    #[serde(default, deserialize_with = "present")]
    pub stock: Option<Option<Stock>>,
}

fn default_limit() -> Option<BuyerLimit> {
    Some(BuyerLimit::default())
}

/// Tells a field that is `null` from one that is left out.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

impl SaleTerms {
    pub fn to_sale(&self, now: Moment) -> Result<Sale, Refusal> {
        check_distinct(self.items.iter().map(|item| &item.sku))?;
        checked(Sale {
            id: self.id.clone(),
            name: self.name.clone(),
            currency: self.currency,
            starts_at: self.starts_at.unwrap_or(now),
            ends_at: self.ends_at,
            per_buyer_limit: self.per_buyer_limit,
            hold_seconds: self.hold_seconds,
            switch: Switch::On,
            rehearsal: self.rehearsal,
            rules: Arc::new(self.rules.clone()),
            items: self.items.iter().map(|item| new_item(&item.sku, item.price, item.stock)).collect(),
            seed: None,
            admission: None,
            line: LineState::default(),
            orders_placed: 0,
            verdicts: 0,
            version: 0,
            created_at: now,
            changed_at: now,
        })
    }
}

impl SaleEdit {
    pub fn applied_to(&self, sale: &Sale, now: Moment) -> Result<Sale, Refusal> {
        check_distinct(self.items.iter().map(|item| &item.sku))?;
        let mut edited = Sale {
            name: self.name.as_ref().unwrap_or(&sale.name).clone(),
            starts_at: self.starts_at.map_or(sale.starts_at, |start| start.unwrap_or(now)),
            ends_at: self.ends_at.unwrap_or(sale.ends_at),
            per_buyer_limit: self.per_buyer_limit.unwrap_or(sale.per_buyer_limit),
            hold_seconds: self.hold_seconds.unwrap_or(sale.hold_seconds),
            rules: Arc::new(self.rules.applied_to(&sale.rules)),
            ..sale.clone()
        };
        for (index, edit) in self.items.iter().enumerate() {
            let invalid = |field, reason| Refusal::invalid(format!("items[{index}].{field}"), reason);
            match edited.items.iter_mut().find(|item| item.sku == edit.sku) {
                Some(item) if edit.stock.is_some_and(|stock| stock != item.stock) => {
                    return Err(invalid("stock", "changes only through a restock"));
                }
                Some(item) => item.price = edit.price.unwrap_or(item.price),
                None => {
                    let price = edit.price.ok_or_else(|| invalid("price", "is required for a new item"))?;
                    let stock = edit.stock.ok_or_else(|| invalid("stock", "is required for a new item"))?;
                    edited.items.push(new_item(&edit.sku, price, stock));
                }
            }
        }
        checked(edited)
    }
}

fn new_item(sku: &Sku, price: Money, stock: Option<Stock>) -> Item {
    Item { sku: sku.clone(), price, stock, held: 0, sold: 0 }
}

fn check_distinct<'a>(mut skus: impl ExactSizeIterator<Item = &'a Sku>) -> Result<(), Refusal> {
    if skus.len() > ITEMS_MAX {
        return Err(item_count_refusal());
    }
    let mut seen = HashSet::new();
    match skus.position(|sku| !seen.insert(sku)) {
        Some(index) => Err(Refusal::invalid(format!("items[{index}].sku"), "is listed twice")),
        None => Ok(()),
    }
}

fn checked(sale: Sale) -> Result<Sale, Refusal> {
    if !(1..=ITEMS_MAX).contains(&sale.items.len()) {
        return Err(item_count_refusal());
    }
    if sale.ends_at.is_some_and(|end| end <= sale.starts_at) {
        return Err(Refusal::invalid("ends_at", format!("must be after the start, {}", sale.starts_at)));
    }
    Ok(sale)
}

fn item_count_refusal() -> Refusal {
    Refusal::invalid("items", format!("a sale has 1 to {ITEMS_MAX} items"))
}
