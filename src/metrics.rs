//! What a node counts, for Prometheus.

use std::sync::atomic::AtomicU64;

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
    pub claims_queued: Counter,
    pub claims_unknown: Counter,
    pub claims_failed: Counter,
    pub place_checks: Counter,
    pub responses: Family<Labels<3>, Counter>,
    pub cached_product_reads: Counter,
    pub product_loads: Family<Labels<1>, Counter>,
    pub searches: Family<Labels<1>, Counter>,
    pub connections: Gauge,
    pub orders_placed: Counter,
    pub commands_waiting: Gauge,
    pub batch_size: Histogram,
    pub batch_seconds: Histogram,
    pub ledger_faults: Counter,
    pub ledger_polls: Counter,
    pub ledger_up: Gauge,
    pub runs_jobs: Gauge,
    pub mails: Family<Labels<1>, Counter>,
    pub permits_granted: Counter,
    pub permits_denied: Counter,
    pub permits_waived: Counter,
    pub provider_calls: Family<Labels<2>, Counter>,
    pub notifications: Family<Labels<2>, Counter>,
    pub backlog_age_seconds: Gauge<f64, AtomicU64>,
    pub webhook_attempts: Family<Labels<2>, Counter>,
    pub exchange_failures: Counter,
    /// Shown only as a lag, by the node that publishes.
    pub exchange_position: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let claims: Family<Labels<1>, Counter> = add(&mut registry, "claims", "Attempts to buy, by answer");
        let claims = |outcome: &str| claims.get_or_create_owned(&[("outcome", outcome.to_owned())]);
        let permits: Family<Labels<1>, Counter> = add(&mut registry, "permits", "Requests to the gate, by answer");
        let permits = |outcome: &str| permits.get_or_create_owned(&[("outcome", outcome.to_owned())]);
        let responses: Family<Labels<3>, Counter> =
            add(&mut registry, "http_responses", "Answers to all but purchases and place checks");
        let product_read = [("route", "/v1/products/{sku}"), ("method", "GET"), ("status", "200")];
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
            claims_queued: claims("queued"),
            claims_unknown: claims("outcome_unknown"),
            claims_failed: claims("internal"),
            place_checks: add(&mut registry, "place_checks", "Requests for a place in line"),
            cached_product_reads: responses
                .get_or_create_owned(&product_read.map(|(name, value)| (name, value.to_owned()))),
            responses,
            product_loads: add(
                &mut registry,
                "product_loads",
                "Products that were not in memory, by where they came from",
            ),
            searches: add(&mut registry, "searches", "Look-ups in a search index, by engine"),
            connections: add(&mut registry, "http_connections", "Open connections"),
            orders_placed: add(&mut registry, "orders_placed", "Orders that this node committed"),
            commands_waiting: add(&mut registry, "commands_waiting", "Commands in the writer's queue"),
            ledger_faults: add(&mut registry, "ledger_faults", "Calls to the ledger that failed"),
            ledger_polls: add(&mut registry, "ledger_polls", "Polls for changed sales"),
            ledger_up: add(&mut registry, "ledger_up", "1 if the last poll of the ledger passed"),
            runs_jobs: add(&mut registry, "runs_jobs", "1 on the node that expires holds and resets the gate"),
            mails: add(&mut registry, "mails", "Tries to send a mail, by outcome"),
            permits_granted: permits("granted"),
            permits_denied: permits("denied"),
            permits_waived: permits("waived"),
            provider_calls: add(&mut registry, "provider_calls", "Calls to payment providers, by outcome"),
            notifications: add(&mut registry, "provider_notifications", "Payment notifications, genuine or refused"),
            backlog_age_seconds: add(
                &mut registry,
                "backlog_age_seconds",
                "How long the oldest queued claim has waited",
            ),
            webhook_attempts: add(&mut registry, "webhook_attempts", "Requests to webhooks, by outcome"),
            exchange_failures: add(&mut registry, "exchange_failures", "Failures to publish events to RabbitMQ"),
            exchange_position: Gauge::default(),
            registry,
        }
    }
}

impl Metrics {
    pub fn claims_refused(&self, code: RefusalCode) -> &Counter {
        &self.claims_refused[code as usize]
    }

    /// In the OpenMetrics text format, with the readings that the caller has just taken.
    pub fn render(&self, readings: &Readings) -> String {
        let mut page = String::new();
        text::encode_registry(&mut page, &self.registry)
            .and_then(|()| text::encode(&mut page, &readings.0))
            .expect("writing to a string cannot fail");
        page
    }
}

/// Gauges that are read only when asked for, so that what no longer exists leaves the page.
pub struct Readings(Registry);

impl Default for Readings {
    fn default() -> Self {
        Self(Registry::with_prefix(PREFIX))
    }
}

impl Readings {
    pub fn add(&mut self, name: &str, help: &str, value: i64) {
        add::<Gauge>(&mut self.0, name, help).set(value);
    }

    pub fn add_each<const COUNT: usize>(
        &mut self,
        name: &str,
        help: &str,
        values: impl Iterator<Item = (Labels<COUNT>, i64)>,
    ) {
        let family: Family<_, Gauge> = add(&mut self.0, name, help);
        for (labels, value) in values {
            family.get_or_create(&labels).set(value);
        }
    }
}

fn add<M: prometheus_client::registry::Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
