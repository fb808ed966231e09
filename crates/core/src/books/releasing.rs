//! Ends holds that were not paid.

use super::Books;
use crate::{CLOSE_WAIT, ChargeStatus, Order, OrderStatus, Refusal};

// The orders of a checkout are held, cancelled and expired together, so the first speaks for all.
impl Books {
    pub(super) fn cancel(&mut self, orders: &[Order]) -> Result<(), Refusal> {
        match orders[0].status {
            OrderStatus::Held => self.move_all(orders, OrderStatus::Cancelled),
            OrderStatus::Cancelled => {}
            OrderStatus::Paid | OrderStatus::Expired | OrderStatus::Refunded => return Err(Refusal::NotCancellable),
        }
        Ok(())
    }

    pub(super) fn expire(&mut self, orders: &[Order]) {
        let first = &orders[0];
        let now = self.sales[&first.sale].sale.time(self.now);
        let is_being_paid = self.charges_of(first.checkout_id()).any(|charge| charge.status == ChargeStatus::Open);
        let is_over = |end| now >= if is_being_paid { end + CLOSE_WAIT } else { end };
        if first.status == OrderStatus::Held && first.expires_at.is_some_and(is_over) {
            self.move_all(orders, OrderStatus::Expired);
        }
    }

    pub(super) fn move_all(&mut self, orders: &[Order], status: OrderStatus) {
        for order in orders {
            self.move_order(order.id, status, false);
        }
        self.withdraw_charges(orders[0].checkout_id());
    }
}
