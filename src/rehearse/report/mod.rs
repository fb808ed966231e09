//! The findings of a rehearsal. Serialised, this is the JSON report.

mod chart;
mod figures;
mod html;
mod text;

use std::collections::BTreeMap;

use doorbuster_core::{SaleId, SaleName, Sku, Stock};
use doorbuster_ledger::SaleAudit;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::{
    Crowd, Venue,
    checks::{Check, Evidence},
    tally::Answers,
    timeline::Timeline,
};

/// The most points that are kept of the orders over time.
const ORDER_POINTS_MAX: usize = 200;

#[derive(Serialize)]
pub struct Report {
    pub passed: bool,
    pub(super) sale: SaleId,
    pub(super) name: SaleName,
    pub(super) copy_of: Option<SaleId>,
    pub(super) nodes: Vec<String>,
    pub(super) crowd: Crowd,
    pub(super) seconds: f64,
    /// In the ledger, whatever became of them.
    pub(super) orders: u64,
    pub(super) requests: u64,
    pub(super) requests_per_second: u64,
    pub(super) failed_requests: u64,
    pub(super) winners_retries: u64,
    pub(super) scripts: Option<Scripts>,
    /// With a waiting room or a raffle.
    pub(super) draw_seconds: Option<f64>,
    pub(super) server_peak_memory_bytes: Option<u64>,
    pub(super) outcomes: BTreeMap<String, u64>,
    pub(super) answers: Vec<Answers>,
    pub(super) latency_ms: Latencies,
    pub(super) items: Vec<ItemReport>,
    pub(super) checks: Vec<Check>,
    pub(super) audit: SaleAudit,
    pub(super) timeline: Timeline,
    /// Seconds after the start, and the orders acknowledged by then.
    #[serde(skip)]
    pub(super) orders_over_time: Vec<(f64, f64)>,
}

/// In a fair sale the two shares are about the same.
#[derive(Serialize)]
pub(super) struct Scripts {
    orders: u64,
    percent_of_buyers: f64,
    percent_of_orders: f64,
}

#[derive(Serialize)]
pub(super) struct Latencies {
    orders: Option<Percentiles>,
    refusals: Option<Percentiles>,
}

#[derive(Clone, Copy, Serialize)]
struct Percentiles {
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

#[derive(Serialize)]
pub(super) struct ItemReport {
    sku: Sku,
    wanted_by: u64,
    stock: Option<Stock>,
    available: Option<i64>,
    held: i64,
    sold: i64,
    /// When a buyer was first told so.
    sold_out_after_ms: Option<f64>,
}

impl Report {
    pub(super) fn new(evidence: &Evidence<'_>, crowd: Crowd, venue: &Venue) -> Self {
        let (Evidence { tally, sale, .. }, checks) = (evidence, evidence.checks());
        let items = sale.items.iter().zip(&tally.demand).map(|(item, demand)| ItemReport {
            sku: item.sku.clone(),
            wanted_by: demand.buyers,
            stock: item.stock,
            available: item.available,
            held: item.held,
            sold: item.sold,
            sold_out_after_ms: demand.first_sold_out.map(|after| after.as_micros() as f64 / 1000.0),
        });
        let mut answers = tally.answers.clone();
        answers.sort();
        Self {
            passed: checks.iter().all(|check| check.passed),
            sale: sale.id.clone(),
            name: sale.name.clone(),
            copy_of: None,
            nodes: venue.nodes.iter().map(ToString::to_string).collect(),
            crowd,
            seconds: tally.elapsed.as_micros() as f64 / 1e6,
            orders: evidence.orders.len() as u64,
            requests: tally.requests(),
            requests_per_second: (tally.requests() as f64 / tally.elapsed.as_secs_f64()) as u64,
            failed_requests: tally.failed_requests(),
            winners_retries: tally.replays,
            scripts: (crowd.scripts > 0).then(|| Scripts {
                orders: tally.script_orders,
                percent_of_buyers: 100.0 * crowd.scripts as f64 / crowd.buyers as f64,
                percent_of_orders: 100.0 * tally.script_orders as f64 / tally.winners.len().max(1) as f64,
            }),
            draw_seconds: tally.drawn_in.map(|took| took.as_secs_f64()),
            server_peak_memory_bytes: None,
            outcomes: tally.outcomes.clone(),
            answers,
            latency_ms: Latencies {
                orders: Percentiles::of(&tally.order_micros),
                refusals: Percentiles::of(&tally.refusal_micros),
            },
            items: items.collect(),
            checks,
            audit: evidence.audit.clone(),
            timeline: tally.timeline.clone(),
            orders_over_time: running_count(tally.winners.iter().map(|won| won.answered.as_secs_f64()).collect()),
        }
    }
}

impl Percentiles {
    fn of(micros: &Histogram<u64>) -> Option<Self> {
        let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0].map(|q| micros.value_at_quantile(q) as f64 / 1e3);
        (!micros.is_empty()).then_some(Self { p50, p90, p99, p999, max })
    }
}

fn running_count(mut times: Vec<f64>) -> Vec<(f64, f64)> {
    times.sort_by(f64::total_cmp);
    let mut count = 0;
    let points = times.chunks(times.len().div_ceil(ORDER_POINTS_MAX).max(1)).map(|chunk| {
        count += chunk.len();
        (chunk[chunk.len() - 1], count as f64)
    });
    [(0.0, 0.0)].into_iter().chain(points).collect()
}
