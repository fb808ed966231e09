//! Warms the gate before a sale starts, and keeps it in step with the ledger.

use std::{sync::Arc, time::Duration};

use doorbuster_core::{Moment, Sale};

use crate::{backends::ItemKey, engine::Engine};

const INTERVAL: Duration = Duration::from_millis(250);
/// A sale is gated for this long around its start and after each change. A quiet one needs no gate.
const WARM_SPAN: Duration = Duration::from_secs(300);
/// Bounds the work of one reset. The busiest sales come first, and the rest sell without the gate.
const ITEMS_MAX: usize = 2000;

pub(super) async fn run(engine: &Engine) {
    let Some(gate) = engine.gate() else { return };
    loop {
        let now = engine.now();
        let available = available(engine.current_sales(), now);
        if !available.is_empty() {
            let _ = gate.reset(&available, now).await;
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn available(mut sales: Vec<Arc<Sale>>, now: Moment) -> Vec<(ItemKey, i64)> {
    let quiet_for =
        |sale: &Sale| now.since(sale.changed_at).min(now.since(sale.starts_at).max(sale.starts_at.since(now)));
    sales.retain(|sale| !sale.has_ended(now) && quiet_for(sale) <= WARM_SPAN);
    sales.sort_by_key(|sale| quiet_for(sale));
    let items = sales.iter().flat_map(|sale| {
        let limited = sale.items.iter().enumerate().filter_map(|(position, item)| Some((position, item.available()?)));
        limited.map(|(position, units)| (ItemKey(sale.id.clone(), position), units))
    });
    items.take(ITEMS_MAX).collect()
}
