//! An operator's commands to a sale.

use super::{Books, SaleBook, Tracked, rule_changes::settle};
use crate::{Refusal, Restock, Sale, SaleCommand, SaleId, SaleTerms, Stock, Switch};

impl Books {
    pub(super) fn create_sale(&mut self, terms: &SaleTerms) -> Result<Sale, Refusal> {
        if self.sales.contains_key(&terms.id) {
            return Err(Refusal::AlreadyExists("a sale with this id"));
        }
        let book = SaleBook::new(None, settle(None, terms.to_sale(self.now)?, &self.entropy, self.now)?);
        Ok(self.sales.entry(terms.id.clone()).or_insert(book).edit(self.now).clone())
    }

    pub(super) fn operate(&mut self, id: &SaleId, command: &SaleCommand) -> Result<Sale, Refusal> {
        let book = self.sales.get_mut(id).ok_or(Refusal::NotFound("sale"))?;
        let sale = &book.sale;
        let wanted = match command {
            SaleCommand::Edit(edit) => edit.applied_to(sale, sale.time(self.now))?,
            SaleCommand::Pause | SaleCommand::Resume if sale.has_ended(self.now) => return Err(Refusal::Ended),
            SaleCommand::Pause => Sale { switch: Switch::Paused, ..sale.clone() },
            SaleCommand::Resume => Sale { switch: Switch::On, ..sale.clone() },
            SaleCommand::End => Sale { switch: Switch::Ended, ..sale.clone() },
            SaleCommand::Restock(restock, None) => restocked(sale, restock)?,
            SaleCommand::Restock(restock, Some(key)) => match self.restocks.get(&(id.clone(), key.clone())) {
                Some(earlier) if earlier.value == *restock => sale.clone(),
                Some(_) => return Err(Refusal::KeyReused("Idempotency-Key")),
                None => {
                    let wanted = restocked(sale, restock)?;
                    self.restocks.insert((id.clone(), key.clone()), Tracked::new(restock.clone()));
                    wanted
                }
            },
        };
        let wanted = settle(Some(sale), wanted, &self.entropy, self.now)?;
        if wanted != book.sale {
            book.sale = wanted;
            book.edit(self.now);
        }
        Ok(book.sale.clone())
    }
}

fn restocked(sale: &Sale, restock: &Restock) -> Result<Sale, Refusal> {
    let position = sale.position(&restock.sku)?;
    let (item, add) = (&sale.items[position], restock.add.get());
    let (Some(stock), Some(available)) = (item.stock, item.available()) else {
        return Err(Refusal::invalid("sku", "has unlimited stock"));
    };
    if add == 0 {
        return Err(Refusal::invalid("add", "must not be zero"));
    }
    if available + add < 0 {
        return Err(Refusal::invalid("add", format!("takes away more than the {available} available")));
    }
    let reserved = sale.demand(position).reserved;
    if add < 0 && available + add < reserved {
        return Err(Refusal::invalid("add", format!("takes away some of the {reserved} that are set aside for turns")));
    }
    let stock = Stock::try_from(stock.get() + add)
        .map_err(|_| Refusal::invalid("add", format!("takes the stock past {}", Stock::MAX)))?;
    let mut sale = sale.clone();
    sale.items[position].stock = Some(stock);
    Ok(sale)
}
