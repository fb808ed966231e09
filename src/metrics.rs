//! What a node counts, for Prometheus.

use doorbuster_core::RefusalCode;
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

const PREFIX: &str = "doorbuster";

pub type Labels<const COUNT: usize> = [(&'static str, String); COUNT];

pub struct Metrics {
    registry: Registry,
    /// Resolved in advance, so that counting a claim is one atomic addition.
    claims_refused: Vec<Counter>,
    pub claims_won: Counter,
    pub claims_unknown: Counter,
    pub claims_failed: Counter,
    pub responses: Family<Labels<3>, Counter>,
    pub connections: Gauge,
    pub orders_placed: Counter,
    pub commands_waiting: Gauge,
    pub batch_size: Histogram,
    pub batch_seconds: Histogram,
    pub ledger_faults: Counter,
    pub ledger_polls: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let claims: Family<Labels<1>, Counter> = add(&mut registry, "claims", "Attempts to buy, by answer");
        let claims = |outcome: &str| claims.get_or_create_owned(&[("outcome", outcome.to_owned())]);
        let mut histogram = |name, help, first, steps| {
            let histogram = Histogram::new(exponential_buckets(first, 2.0, steps));
            registry.register(name, help, histogram.clone());
            histogram
        };
        Self {
            batch_size: histogram("batch_size", "Commands in one transaction", 1.0, 13),
            batch_seconds: histogram("batch_seconds", "Time of one transaction, commit included", 0.000_25, 15),
            claims_refused: RefusalCode::ALL.iter().map(|code| claims(code.as_str())).collect(),
            claims_won: claims("won"),
            claims_unknown: claims("outcome_unknown"),
            claims_failed: claims("internal"),
            responses: add(&mut registry, "http_responses", "Answers on every route but the one that buys"),
            connections: add(&mut registry, "http_connections", "Open connections"),
            orders_placed: add(&mut registry, "orders_placed", "Orders that this node committed"),
            commands_waiting: add(&mut registry, "commands_waiting", "Commands in the writer's queue"),
            ledger_faults: add(&mut registry, "ledger_faults", "Calls to the ledger that failed"),
            ledger_polls: add(&mut registry, "ledger_polls", "Polls for changed sales"),
            registry,
        }
    }
}

impl Metrics {
    pub fn claims_refused(&self, code: RefusalCode) -> &Counter {
        &self.claims_refused[code as usize]
    }

    /// In the OpenMetrics text format. Stock is read when asked for, so that a sale that is over leaves the page.
    pub fn render(&self, item_units: impl Iterator<Item = (Labels<3>, i64)>) -> String {
        let mut stock = Registry::with_prefix(PREFIX);
        let units: Family<_, Gauge> = add(&mut stock, "item_units", "Available, held and sold units of current sales");
        for (labels, count) in item_units {
            units.get_or_create(&labels).set(count);
        }
        let mut page = String::new();
        text::encode_registry(&mut page, &self.registry)
            .and_then(|()| text::encode(&mut page, &stock))
            .expect("writing to a string cannot fail");
        page
    }
}

fn add<M: prometheus_client::registry::Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
