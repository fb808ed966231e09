//! Which ways to pay a sale offers, and whether their providers would take its prices.

use doorbuster_core::{Money, OrderId, PaymentMethod, ProviderName, Refusal, Sale, SaleTerms, Sum, WebAddress};

use super::Payments;

impl Payments {
    /// In the order in which to show them.
    pub fn methods(&self, sale: &Sale) -> Vec<PaymentMethod> {
        if self.is_play(sale) {
            return vec![PaymentMethod::Sandbox];
        }
        let mut methods = self.wanted_by(sale);
        methods.retain(|method| self.check_prices(method.provider(), sale).is_ok());
        methods
    }

    /// Refuses a sale that names a method that cannot serve it, or that names none and no provider would serve.
    pub fn check_sale(&self, sale: &Sale) -> Result<(), Refusal> {
        if self.is_play(sale) {
            return Ok(());
        }
        let wanted = self.wanted_by(sale);
        if (1..wanted.len()).any(|index| wanted[..index].contains(&wanted[index])) {
            return Err(Refusal::invalid("rules.payment_methods", "names a method twice"));
        }
        let refusals: Vec<_> =
            wanted.iter().filter_map(|method| self.check_prices(method.provider(), sale).err()).collect();
        let matters = sale.rules.payment_methods.is_some() || refusals.len() == wanted.len();
        refusals.into_iter().next().filter(|_| matters).map_or(Ok(()), Err)
    }

    /// Likewise for a new sale. Terms that make no sale are left for the core to refuse.
    pub fn check_terms(&self, terms: &SaleTerms) -> Result<(), Refusal> {
        terms.to_sale(self.engine.now()).map_or(Ok(()), |sale| self.check_sale(&sale))
    }

    /// Whether its money is not real.
    pub(super) fn is_play(&self, sale: &Sale) -> bool {
        sale.rehearsal || self.is_demo
    }

    fn wanted_by(&self, sale: &Sale) -> Vec<PaymentMethod> {
        let is_set_up = |method: &PaymentMethod| {
            *method != PaymentMethod::Sandbox && self.gateways.contains_key(&method.provider())
        };
        match (&sale.rules.payment_methods, &sale.rules.checkout_url) {
            (Some(named), _) => named.clone(),
            (None, Some(_)) => Vec::new(),
            (None, None) => PaymentMethod::ALL.iter().copied().filter(is_set_up).collect(),
        }
    }

    fn check_prices(&self, name: ProviderName, sale: &Sale) -> Result<(), Refusal> {
        let unusable = |reason: String| Refusal::invalid("rules.payment_methods", reason);
        if name == ProviderName::Sandbox {
            return Err(unusable("the sandbox serves only rehearsals and the demo".to_owned()));
        }
        let gateway =
            self.gateways.get(&name).ok_or_else(|| unusable(format!("{name} is not set up on this server")))?;
        let refuse = |field: String, reason: String| {
            Refusal::invalid(field, format!("{name} {reason}; set rules.payment_methods to sell without it"))
        };
        let fee = sale.rules.shipping.as_ref().map_or(Money::ZERO, |shipping| shipping.fee);
        let counted = if fee == Money::ZERO { "" } else { ", shipping included" };
        for (index, item) in sale.items.iter().enumerate() {
            // An amount that is out of range never becomes an order.
            let Some(amount) = item.price.plus(fee).filter(|amount| *amount != Money::ZERO) else { continue };
            gateway.provider.check_currency(sale.currency).map_err(|reason| refuse("currency".to_owned(), reason))?;
            let checked = gateway.provider.check_sum(Sum { amount, currency: sale.currency });
            checked.map_err(|reason| refuse(format!("items[{index}].price"), reason + counted))?;
        }
        Ok(())
    }
}

/// Adds `order=<id>` to the address's query.
pub fn with_order(address: &WebAddress, order: OrderId) -> String {
    let (page, fragment) = address.as_str().split_at(address.as_str().find('#').unwrap_or(address.as_str().len()));
    format!("{page}{}order={order}{fragment}", if page.contains('?') { '&' } else { '?' })
}
