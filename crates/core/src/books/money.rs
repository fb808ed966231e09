//! Applies payments and refunds, so that no money is kept without goods.

use super::{Books, Tracked, placing::Want};
use crate::{
    ChargeId, Event, Money, Order, OrderId, OrderStatus, Payment, PaymentReport, PaymentStatus, Reference, Refund,
    RefundReport, RefundStatus, Refusal, owed,
};

impl Books {
    pub(super) fn pay(&mut self, orders: &[Order], report: &PaymentReport) -> Result<(), Refusal> {
        let first = &orders[0];
        check_payment(orders, report)?;
        let checkout = first.checkout_id();
        check_reference(checkout, &report.reference)?;
        let earlier = self.payments_of(checkout).find(|payment| payment.reference == report.reference);
        let status = match earlier {
            Some(payment) => payment.status,
            None => self.take_payment(orders, report),
        };
        if status == PaymentStatus::Applied { Ok(()) } else { Err(Refusal::RefundDue) }
    }

    pub(super) fn refund(&mut self, orders: &[Order], id: OrderId, report: &RefundReport) -> Result<(), Refusal> {
        let order = orders.iter().find(|order| order.id == id).ok_or(Refusal::NotFound("order"))?;
        let checkout = order.checkout_id();
        check_reference(checkout, &report.reference)?;
        if let Some(earlier) = self.refunds_of(checkout).find(|refund| refund.reference == report.reference) {
            let is_same = earlier.order == id
                && (report.payment.is_none() || report.payment == earlier.payment)
                && (earlier.payment.is_some() || report.restock == earlier.restock);
            return if is_same { Ok(()) } else { Err(Refusal::KeyReused("reference")) };
        }

        let (payment, amount) = if report.payment.is_none() && order.status == OrderStatus::Paid {
            self.move_order(id, OrderStatus::Refunded, report.restock);
            (None, order.amount)
        } else {
            let (reference, amount) = self.return_payment(checkout, report.payment.as_ref())?;
            (Some(reference), amount)
        };
        let restock = report.restock && payment.is_none();
        self.add_refund(order, report.reference.clone(), payment, amount, restock);
        Ok(())
    }

    /// Has a provider return the payment that it has just taken, and that bought nothing.
    pub(super) fn send_back(&mut self, first: &Order, reference: &Reference) {
        let payment = self.payments[&first.checkout_id()].last_mut().expect("the payment was just taken").edit();
        payment.status = PaymentStatus::Returning;
        let amount = payment.amount;
        self.add_refund(first, reference.clone(), Some(reference.clone()), amount, false);
    }

    pub(super) fn refunds_of(&self, checkout: OrderId) -> impl Iterator<Item = &Refund> {
        self.refunds.get(&checkout).into_iter().flatten().map(|refund| &refund.value)
    }

    /// Money goes back the way that it came.
    fn add_refund(
        &mut self,
        order: &Order,
        reference: Reference,
        payment: Option<Reference>,
        amount: Money,
        restock: bool,
    ) {
        let checkout = order.checkout_id();
        let applied = self.payments_of(checkout).find(|payment| payment.status == PaymentStatus::Applied);
        let source = payment.clone().or(applied.map(|payment| payment.reference.clone()));
        let transfer =
            source.filter(|_| amount != Money::ZERO).and_then(|source| self.begin_transfer(checkout, &source));
        let status = if transfer.is_some() { RefundStatus::Pending } else { RefundStatus::Succeeded };
        let created_at = self.sales[&order.sale].edit(self.now).changed_at;
        let refund =
            Refund { checkout, reference, order: order.id, payment, amount, restock, status, transfer, created_at };
        self.refunds.entry(checkout).or_default().push(Tracked::new(refund));
    }

    pub(super) fn take_payment(&mut self, orders: &[Order], report: &PaymentReport) -> PaymentStatus {
        let first = &orders[0];
        let checkout = first.checkout_id();
        // A hold whose time is up but which is not yet released still has its units, so it is simply paid.
        let is_honoured =
            first.status == OrderStatus::Held || (first.status == OrderStatus::Expired && self.can_revive(orders));
        let status = if is_honoured {
            self.move_all(orders, OrderStatus::Paid);
            PaymentStatus::Applied
        } else {
            self.sales[&first.sale].events.push(Event::RefundDue(checkout, report.reference.clone()));
            PaymentStatus::RefundDue
        };
        let payment = Payment {
            checkout,
            reference: report.reference.clone(),
            amount: report.amount,
            currency: report.currency,
            status,
            created_at: self.sales[&first.sale].edit(self.now).changed_at,
        };
        self.payments.entry(checkout).or_default().push(Tracked::new(payment));
        status
    }

    /// The window does not matter: the buyer won while the sale was open. A coupon was given back at expiry, and may
    /// have been spent again.
    fn can_revive(&self, orders: &[Order]) -> bool {
        let wants = orders.iter().map(|order| {
            let (sale, _, book) = self.sales.get_full(&order.sale).expect("a loaded order's sale is loaded");
            let item = book.sale.position(&order.sku).expect("items are never removed");
            Want { sale, item, units: order.quantity.get(), address: order.address }
        });
        orders[0].extras.discount.is_none() && self.has_room_to_revive(&orders[0].buyer, &wants.collect::<Vec<_>>())
    }

    /// Settles the due payment that is named, or else the only one.
    fn return_payment(&mut self, checkout: OrderId, named: Option<&Reference>) -> Result<(Reference, Money), Refusal> {
        let mut due = self.payments.get_mut(&checkout).into_iter().flatten().filter(|Tracked { value, .. }| {
            value.status == PaymentStatus::RefundDue && named.is_none_or(|reference| *reference == value.reference)
        });
        match (due.next(), due.next()) {
            (Some(only), None) => {
                let payment = only.edit();
                payment.status = PaymentStatus::Returned;
                Ok((payment.reference.clone(), payment.amount))
            }
            (Some(_), Some(_)) => Err(Refusal::invalid("payment", "is required, because several payments are due")),
            (None, _) if named.is_some() => Err(Refusal::invalid("payment", "is not a payment that is refund_due")),
            (None, _) => Err(Refusal::NotRefundable),
        }
    }

    fn payments_of(&self, checkout: OrderId) -> impl Iterator<Item = &Payment> {
        self.payments.get(&checkout).into_iter().flatten().map(|payment| &payment.value)
    }
}

/// A merchant's payment or refund under a charge's name would be taken for the provider's.
fn check_reference(checkout: OrderId, reference: &Reference) -> Result<(), Refusal> {
    if ChargeId::is_named_by(reference, checkout) {
        return Err(Refusal::invalid("reference", "has the form that is kept for this order's charges"));
    }
    Ok(())
}

fn check_payment(orders: &[Order], report: &PaymentReport) -> Result<(), Refusal> {
    let total = owed(orders);
    let currency = orders[0].currency;
    if report.currency != currency {
        Err(Refusal::invalid("currency", format!("must be the order's, {currency}")))
    } else if total == Money::ZERO {
        Err(Refusal::invalid("amount", "a free order takes no payment"))
    } else if report.amount != total {
        Err(Refusal::invalid("amount", format!("must be what is owed, {total}")))
    } else {
        Ok(())
    }
}
