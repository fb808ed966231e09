//! What becomes of an order: cancellation, expiry, payment and refund.

use doorbuster_core::{
    CheckoutCommand, Event, Order, OrderId,
    OrderStatus::{self, Cancelled, Expired, Held, Paid, Refunded},
    Payment, PaymentReport, PaymentStatus, Refund, RefundReport, RefusalCode,
};

use super::{Model, Reason, Verdict, invalid, none_of, refuse};

impl Model {
    pub fn orders_in(&self, checkout: OrderId) -> Vec<Order> {
        self.orders.iter().filter(|order| order.id == checkout || order.checkout == Some(checkout)).cloned().collect()
    }

    pub(super) fn settle(&mut self, checkout: OrderId, command: &CheckoutCommand) -> Verdict<Vec<Order>> {
        let orders = self.orders_in(checkout);
        let Some(first) = orders.first() else { return refuse(RefusalCode::NotFound) };
        let is_overdue = first.expires_at.is_some_and(|end| self.time_of(&first.sale) >= end);
        match command {
            CheckoutCommand::Cancel if all_are(&orders, Held) => self.set_status(&orders, Cancelled),
            CheckoutCommand::Cancel if all_are(&orders, Cancelled) => {}
            CheckoutCommand::Extras(_) => unreachable!("the histories have no extras"),
            CheckoutCommand::Cancel => return refuse(RefusalCode::NotCancellable),
            CheckoutCommand::Expire if all_are(&orders, Held) && is_overdue => self.set_status(&orders, Expired),
            CheckoutCommand::Expire => {}
            CheckoutCommand::Provider(_) => unreachable!("the simulation has the providers"),
            CheckoutCommand::Pay(report) => self.pay(&orders, report)?,
            CheckoutCommand::Refund(id, report) => match orders.iter().find(|order| order.id == *id) {
                Some(order) => self.refund(checkout, order, report)?,
                None => return refuse(RefusalCode::NotFound),
            },
        }
        Ok(self.orders_in(checkout))
    }

    fn pay(&mut self, orders: &[Order], report: &PaymentReport) -> Verdict<()> {
        let first = &orders[0];
        let owed: i64 = orders.iter().map(|order| order.price.get() * order.quantity.get()).sum();
        let mut reasons = Vec::new();
        if report.currency != first.currency {
            reasons.push(Reason::Invalid("currency".into()));
        }
        if owed == 0 || report.amount.get() != owed {
            reasons.push(Reason::Invalid("amount".into()));
        }
        none_of(reasons)?;

        let is_this = |payment: &Payment| payment.checkout == first.id && payment.reference == report.reference;
        if !self.payments.iter().any(is_this) {
            let shares: Vec<_> =
                orders.iter().map(|order| (order.sale.clone(), order.sku.clone(), order.quantity.get())).collect();
            let revives = all_are(orders, Expired) && self.room_for(&first.buyer, &shares).is_ok();
            let buys = revives || all_are(orders, Held);
            if buys {
                self.set_status(orders, Paid);
            } else {
                self.events.push((first.sale.clone(), Event::RefundDue(first.id, report.reference.clone())));
            }
            for order in orders.iter().filter(|_| revives) {
                self.order_mut(order.id).buyer_limit = self.sale(&order.sale).per_buyer_limit;
            }
            let created_at = self.touch(&first.sale);
            self.payments.push(Payment {
                checkout: first.id,
                reference: report.reference.clone(),
                amount: report.amount,
                currency: report.currency,
                status: if buys { PaymentStatus::Applied } else { PaymentStatus::RefundDue },
                created_at,
            });
        }
        let bought = self.payments.iter().any(|payment| is_this(payment) && payment.status == PaymentStatus::Applied);
        if bought { Ok(()) } else { refuse(RefusalCode::RefundDue) }
    }

    fn refund(&mut self, checkout: OrderId, order: &Order, report: &RefundReport) -> Verdict<()> {
        if let Some(earlier) =
            self.refunds.iter().find(|row| row.checkout == checkout && row.reference == report.reference)
        {
            let names_another_payment = report.payment.is_some() && report.payment != earlier.payment;
            let changes_restock = earlier.payment.is_none() && report.restock != earlier.restock;
            return if earlier.order != order.id || names_another_payment || changes_restock {
                refuse(RefusalCode::KeyReused)
            } else {
                Ok(())
            };
        }

        let due = self.payments.iter().filter(|row| row.checkout == checkout && row.status == PaymentStatus::RefundDue);
        let due: Vec<_> = due.map(|payment| payment.reference.clone()).collect();
        let settled = match (&report.payment, &due[..]) {
            (Some(named), _) if due.contains(named) => Some(named.clone()),
            (Some(_), _) => return invalid("payment"),
            (None, _) if order.status == Paid => None,
            (None, []) => return refuse(RefusalCode::NotRefundable),
            (None, [only]) => Some(only.clone()),
            (None, _) => return invalid("payment"),
        };
        let payment =
            self.payments.iter_mut().find(|row| row.checkout == checkout && Some(&row.reference) == settled.as_ref());
        let (amount, restock) = match payment {
            Some(payment) => {
                payment.status = PaymentStatus::Returned;
                (payment.amount, false)
            }
            None => {
                self.set_status(std::slice::from_ref(order), Refunded);
                self.order_mut(order.id).restocked = report.restock;
                (order.amount, report.restock)
            }
        };
        let (reference, created_at) = (report.reference.clone(), self.touch(&order.sale));
        self.refunds.push(Refund {
            status: doorbuster_core::RefundStatus::Succeeded,
            transfer: None,
            checkout,
            reference,
            order: order.id,
            payment: settled,
            amount,
            restock,
            created_at,
        });
        Ok(())
    }

    fn set_status(&mut self, orders: &[Order], status: OrderStatus) {
        for order in orders {
            let row = self.order_mut(order.id);
            (row.status, row.version) = (status, order.version + 1);
            self.events.push((order.sale.clone(), Event::Order(order.id, status, order.version + 1)));
            self.touch(&order.sale);
        }
    }

    fn order_mut(&mut self, id: OrderId) -> &mut Order {
        self.orders.iter_mut().find(|order| order.id == id).expect("the order exists")
    }
}

fn all_are(orders: &[Order], status: OrderStatus) -> bool {
    orders.iter().all(|order| order.status == status)
}
