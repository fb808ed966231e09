//! What an operator may do to a sale.

use doorbuster_core::{
    IdempotencyKey, Item, RefusalCode, Restock, Sale, SaleCommand, SaleEdit, SaleId, SaleTerms, Sku, Stock, Switch,
};

use super::{Model, Reason, Verdict, invalid, none_of, refuse};
use crate::samples::number;

impl Model {
    pub(super) fn create(&mut self, terms: &SaleTerms) -> Verdict<()> {
        if self.find_sale(&terms.id).is_some() {
            return refuse(RefusalCode::AlreadyExists);
        }
        let items = terms.items.iter().cloned();
        let sale = Sale {
            id: terms.id.clone(),
            name: terms.name.clone(),
            currency: terms.currency,
            starts_at: terms.starts_at.unwrap_or(self.clock),
            ends_at: terms.ends_at,
            per_buyer_limit: terms.per_buyer_limit,
            hold_seconds: terms.hold_seconds,
            switch: Switch::On,
            rehearsal: terms.rehearsal,
            rules: Default::default(),
            items: items
                .map(|item| Item { sku: item.sku, price: item.price, stock: item.stock, held: 0, sold: 0 })
                .collect(),
            seed: None,
            admission: None,
            line: Default::default(),
            orders_placed: 0,
            verdicts: 0,
            version: 0,
            created_at: self.clock,
            changed_at: self.clock,
        };
        let skus: Vec<_> = terms.items.iter().map(|item| &item.sku).collect();
        none_of(flaws(&sale, &skus))?;
        self.sales.push(sale);
        self.touch(&terms.id);
        Ok(())
    }

    pub(super) fn operate(&mut self, id: &SaleId, command: &SaleCommand) -> Verdict<()> {
        let Some(mut sale) = self.find_sale(id).cloned() else { return refuse(RefusalCode::NotFound) };
        match command {
            SaleCommand::Edit(edit) => self.edit(&mut sale, edit)?,
            SaleCommand::Restock(restock, key) => self.restock(&mut sale, restock, key.as_ref())?,
            SaleCommand::End => sale.switch = Switch::Ended,
            _ if self.is_over(&sale) => return refuse(RefusalCode::Ended),
            SaleCommand::Pause => sale.switch = Switch::Paused,
            SaleCommand::Resume => sale.switch = Switch::On,
        }
        if sale != *self.sale(id) {
            *self.sale_mut(id) = sale;
            self.touch(id);
        }
        Ok(())
    }

    fn edit(&self, sale: &mut Sale, edit: &SaleEdit) -> Verdict<()> {
        let now = self.time_of(&sale.id);
        set(&mut sale.name, edit.name.clone());
        set(&mut sale.starts_at, edit.starts_at.map(|start| start.unwrap_or(now)));
        set(&mut sale.ends_at, edit.ends_at);
        set(&mut sale.per_buyer_limit, edit.per_buyer_limit);
        set(&mut sale.hold_seconds, edit.hold_seconds);
        let mut reasons = flaws(sale, &edit.items.iter().map(|item| &item.sku).collect::<Vec<_>>());
        for (index, change) in edit.items.iter().enumerate() {
            let mut blame = |field| reasons.push(Reason::Invalid(format!("items[{index}].{field}")));
            match (sale.items.iter_mut().find(|item| item.sku == change.sku), change.price, change.stock) {
                (Some(item), _, Some(stock)) if stock != item.stock => blame("stock"),
                (Some(item), price, _) => set(&mut item.price, price),
                (None, Some(price), Some(stock)) => {
                    sale.items.push(Item { sku: change.sku.clone(), price, stock, held: 0, sold: 0 });
                }
                (None, None, Some(_)) => blame("price"),
                (None, Some(_), None) => blame("stock"),
                (None, None, None) => ["price", "stock"].into_iter().for_each(blame),
            }
        }
        none_of(reasons)
    }

    fn restock(&mut self, sale: &mut Sale, restock: &Restock, key: Option<&IdempotencyKey>) -> Verdict<()> {
        if let Some((_, _, earlier)) = self.restocks.iter().find(|(id, used, _)| *id == sale.id && Some(used) == key) {
            return if earlier == restock { Ok(()) } else { refuse(RefusalCode::KeyReused) };
        }
        let item = sale.items.iter_mut().find(|item| item.sku == restock.sku);
        let Some(stock) = item.and_then(|item| item.stock.as_mut()) else { return invalid("sku") };
        let wanted = stock.get() + restock.add.get();
        if wanted == stock.get() || wanted < self.taken(&sale.id, &restock.sku) || wanted > Stock::MAX.get() {
            return invalid("add");
        }
        *stock = number(wanted);
        self.restocks.extend(key.map(|key| (sale.id.clone(), key.clone(), restock.clone())));
        Ok(())
    }
}

fn set<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}

fn flaws(sale: &Sale, listed: &[&Sku]) -> Vec<Reason> {
    let repeats = (0..listed.len()).filter(|&index| listed[..index].contains(&listed[index]));
    let mut fields: Vec<_> = repeats.map(|index| format!("items[{index}].sku")).collect();
    if sale.items.is_empty() {
        fields.push("items".into());
    }
    if sale.ends_at.is_some_and(|end| end <= sale.starts_at) {
        fields.push("ends_at".into());
    }
    fields.into_iter().map(Reason::Invalid).collect()
}
