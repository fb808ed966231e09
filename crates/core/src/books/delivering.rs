//! Records addresses and shipments.

use super::Books;
use crate::{
    Delivery, Event, GivenAddress, Moment, Order, OrderId, OrderStatus, PostalAddress, Refusal, Shipment,
    ShipmentReport, Step, shipping::NOT_FOR_SHIPPING,
};

impl Books {
    pub(super) fn set_address(
        &mut self,
        orders: &[Order],
        address: &PostalAddress,
        by_operator: bool,
    ) -> Result<(), Refusal> {
        let deliveries = || orders.iter().filter_map(|order| Some((order, order.extras.delivery.as_deref()?)));
        deliveries().next().ok_or(NOT_FOR_SHIPPING)?;
        let has_it = |delivery: &Delivery| delivery.address.as_ref().is_some_and(|given| given.to == *address);
        if deliveries().all(|(_, delivery)| has_it(delivery)) {
            return Ok(());
        }
        // Once it is paid, the old address may be on a parcel already. A free order is paid before it can have one.
        let may_change = |order: &Order| {
            order.status == OrderStatus::Held || (order.awaits_shipping() && (by_operator || order.lacks_address()))
        };
        let open: Vec<_> = deliveries().filter(|(order, _)| may_change(order)).collect();
        if open.is_empty() {
            return Err(Refusal::NotShippable("the address can no longer be changed"));
        }
        for (order, _) in &open {
            let countries =
                self.sales[&order.sale].sale.rules.shipping.as_ref().map_or(&[][..], |rule| &rule.countries);
            if !countries.is_empty() && !countries.contains(&address.country) {
                let allowed: Vec<_> = countries.iter().map(ToString::to_string).collect();
                return Err(Refusal::invalid("country", format!("must be one of {}", allowed.join(", "))));
            }
        }
        for (order, _) in open.into_iter().filter(|(_, delivery)| !has_it(delivery)) {
            self.change_delivery(order.id, Step::Addressed, |delivery, version, _| {
                delivery.address = Some(GivenAddress { to: address.clone(), version });
            });
        }
        Ok(())
    }

    pub(super) fn ship(&mut self, orders: &[Order], id: OrderId, report: &ShipmentReport) -> Result<(), Refusal> {
        if orders.iter().find(|order| order.id == id).ok_or(Refusal::NotFound("order"))?.check_shipment(report)? {
            self.change_delivery(id, Step::Shipped, |delivery, version, shipped_at| {
                delivery.shipment = Some(Shipment { report: report.clone(), shipped_at, version });
            });
        }
        Ok(())
    }

    fn change_delivery(&mut self, id: OrderId, step: Step, change: impl FnOnce(&mut Delivery, i64, Moment)) {
        let order = self.orders[&id].edit();
        let book = &mut self.sales[&order.sale];
        order.version += 1;
        let delivery = order.extras.delivery.as_mut().expect("it was checked to have one");
        change(delivery, order.version, book.edit(self.now).changed_at);
        book.events.push(Event::Step(id, order.status, order.version, step));
    }
}
