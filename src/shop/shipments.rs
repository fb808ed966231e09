//! Exports the orders that wait to be shipped, and imports their tracking numbers. The one file serves for both.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use doorbuster_core::{Order, OrderId, PostalAddress, ShipmentReport};
use doorbuster_ledger::Ledger;
use serde_json::json;

use super::{
    exports::{ExportOptions, FileStream, order_pages},
    imports::ImportReport,
    sheet::{self, Column, Flaws, ImportError, ReadOptions, Row, Value},
};
use crate::engine::{Engine, Failure};

const ROWS_MAX: usize = 200_000;
/// Few enough that a sale's claims hardly wait for them.
const ORDERS_PER_STEP: usize = 256;

const ORDER: Column = Column::required(&["order", "order id", "id", "订单", "订单号", "订单编号"]);
const CARRIER: Column = Column::optional(&["carrier", "courier", "快递公司", "物流公司", "承运商"]);
const TRACKING_NUMBER: Column =
    Column::required(&["tracking_number", "tracking", "tracking no", "快递单号", "物流单号", "运单号"]);

pub async fn export_unshipped(ledger: Ledger, options: &ExportOptions) -> Result<FileStream, Failure> {
    options.allow(&["sale", "from", "until", "buyer", "sku"])?;
    let header = [
        [ORDER.name(), "checkout", "sale", "sku", "quantity"].as_slice(),
        &["recipient", "phone", "country", "region", "city", "postal_code", "street"],
        &[CARRIER.name(), TRACKING_NUMBER.name()],
    ]
    .concat();
    let cells = |order: &Order| {
        let to = order.extras.delivery.as_ref().and_then(|delivery| Some(&delivery.address.as_ref()?.to));
        let part = |read: fn(&PostalAddress) -> Value| to.map_or(Value::Empty, read);
        vec![
            Value::text(&order.id),
            Value::text(&order.checkout_id()),
            Value::text(&order.sale),
            Value::text(&order.sku),
            Value::Whole(order.quantity.get()),
            part(|to| Value::text(&to.recipient)),
            part(|to| Value::text(&to.phone)),
            part(|to| Value::text(&to.country)),
            part(|to| Value::optional(to.region.as_ref())),
            part(|to| Value::optional(to.city.as_ref())),
            part(|to| Value::optional(to.postal_code.as_ref())),
            part(|to| Value::text(&to.street)),
            // Formatted as text, so that a tracking number which is typed in keeps its zeros and its last digits.
            Value::text(&""),
            Value::text(&""),
        ]
    };
    options.write(header, order_pages(ledger, options, Order::awaits_shipping).await?, cells).await
}

/// Every row is checked before any is recorded. One with no tracking number is left for another day.
pub async fn import_shipments(
    engine: Arc<Engine>,
    file: Bytes,
    options: &ReadOptions,
) -> Result<ImportReport, ImportError> {
    let mut rows_by_order = BTreeMap::new();
    let columns = const { &[ORDER, CARRIER, TRACKING_NUMBER] };
    let table = sheet::read(file, options, columns, ROWS_MAX, move |row| parse(row, &mut rows_by_order)).await?;
    let filled: Vec<_> =
        table.rows.iter().filter_map(|(row, (id, report))| Some((*row, *id, report.as_ref()?))).collect();
    let (mut flaws, mut to_ship, mut updated) = (Flaws::default(), Vec::new(), 0);
    for some in filled.chunks(ORDERS_PER_STEP) {
        let orders = engine.ledger().orders(some.iter().map(|(_, id, _)| *id).collect()).await?;
        let mut orders: BTreeMap<_, _> = orders.into_iter().map(|order| (order.id, order)).collect();
        for (row, id, report) in some {
            match orders.remove(id).map(|order| (order.check_shipment(report), order)) {
                Some((Ok(false), _)) => {}
                Some((Ok(true), order)) => {
                    updated += usize::from(order.shipment().is_some());
                    to_ship.push((order.sale, order.id, ShipmentReport::clone(report)));
                }
                Some((Err(refusal), _)) => flaws.add(table.flaw(*row, &ORDER, refusal.to_string())),
                None => flaws.add(table.flaw(*row, &ORDER, "there is no such order")),
            }
        }
    }
    flaws.into_result()?;

    let records = filled.iter().map(
        |(_, id, report)| json!({"order": id, "carrier": report.carrier, "tracking_number": report.tracking_number}),
    );
    let report = ImportReport::of(&table, options, records);
    let report =
        ImportReport { created: to_ship.len() - updated, updated, unchanged: filled.len() - to_ship.len(), ..report };
    if !options.preview {
        // A task of its own, so that a client who hangs up does not leave half of the file recorded.
        let recorded = tokio::spawn(async move {
            for some in to_ship.chunks(ORDERS_PER_STEP) {
                engine.ship(some.to_vec()).await.ok()?;
            }
            Some(())
        });
        // Some may be recorded by now, and importing the file again is harmless.
        recorded.await.ok().flatten().ok_or(Failure::OutcomeUnknown)?;
    }
    Ok(report)
}

fn parse(row: &mut Row<'_>, rows_by_order: &mut BTreeMap<OrderId, usize>) -> Option<(OrderId, Option<ShipmentReport>)> {
    let number = row.number();
    let id = row.required(&ORDER, |cell| {
        let id = cell.id()?;
        match *rows_by_order.entry(id).or_insert(number) {
            first if first == number => Ok(id),
            first => Err(format!("is also in row {first}")),
        }
    });
    let (carrier, tracking_number) =
        (row.optional(&CARRIER, |cell| cell.text()), row.optional(&TRACKING_NUMBER, |cell| cell.id()));
    let carrier = carrier?;
    Some((id?, tracking_number?.map(|tracking_number| ShipmentReport { carrier, tracking_number })))
}
