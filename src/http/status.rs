//! What a node says of itself: health, time and metrics.

use std::time::Duration;

use axum::{Json, http::header::CONTENT_TYPE, response::IntoResponse};
use doorbuster_core::Moment;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, State, auth::Operator};
use crate::{
    backends::{Backlog, Broker},
    metrics::Readings,
};

/// Keeps the page of metrics small however many sales there are. The sales that changed last are shown.
const ITEMS_SHOWN_MAX: usize = 2000;
/// A ledger that is away must not take the other metrics with it.
const COUNT_TIME_MAX: Duration = Duration::from_secs(1);

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Time {
    now: Moment,
    /// The same instant, in milliseconds since 1970.
    epoch_ms: i64,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(health)).routes(routes!(readiness)).routes(routes!(time)).routes(routes!(metrics))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "status", responses((status = OK, description = "Alive", body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Whether the node takes traffic
///
/// A node listens only once it has reached the ledger and loaded the sales. From then on it stays ready, because
/// it can refuse from memory even while the ledger is away.
#[utoipa::path(get, path = "/readyz", tag = "status", responses((status = OK, description = "Ready", body = Health)))]
async fn readiness() -> Json<Health> {
    Json(Health { status: "ready" })
}

/// The time by which sales open and close
#[utoipa::path(get, path = "/v1/time", tag = "buyers", responses((status = OK, description = "Now", body = Time)))]
async fn time(api: State) -> Json<Time> {
    let now = api.engine.now();
    Json(Time { now, epoch_ms: now.millis() })
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "status", security(("operator" = [])), responses(
    (status = OK, description = "This node's metrics", body = String, content_type = "application/openmetrics-text"),
))]
async fn metrics(_: Operator, api: State) -> impl IntoResponse {
    let mut sales = api.engine.current_sales();
    sales.sort_by_key(|sale| std::cmp::Reverse(sale.changed_at));
    let items = sales.iter().flat_map(|sale| sale.items.iter().enumerate().map(move |item| (sale, item)));
    let units = items.take(ITEMS_SHOWN_MAX).flat_map(|(sale, (position, item))| {
        let demand = sale.rules.line.as_ref().map(|_| sale.demand(position));
        let counts = [
            ("available", item.available()),
            ("held", Some(item.held)),
            ("sold", Some(item.sold)),
            ("wanted", demand.map(|demand| demand.wanted)),
            ("reserved", demand.map(|demand| demand.reserved)),
        ];
        counts.into_iter().filter_map(|(state, count)| {
            Some(([("sale", sale.id.to_string()), ("sku", item.sku.to_string()), ("state", state.to_owned())], count?))
        })
    });
    let mut readings = Readings::default();
    readings.add_each("item_units", "Units of current sales, and those that their lines ask for", units);
    if let Ok(Ok((problems, due))) =
        tokio::time::timeout(COUNT_TIME_MAX, api.engine.ledger().count_money_for_people()).await
    {
        readings.add("payment_problems", "Checkouts with a charge or refund that needs a person", problems);
        readings.add("refunds_due", "Payments that the merchant took and owes back", due);
    }
    if let Some(gate) = api.engine.gate() {
        readings.add("redis_up", "1 while this node is connected to Redis", gate.is_up().into());
    }
    if let Some(backlog) = api.engine.broker().map(Broker::backlog) {
        readings.add("rabbitmq_up", "1 while this node can publish to RabbitMQ", backlog.is_some().into());
        if let Some(Backlog { depth, workers, dead_letters }) = backlog {
            readings.add("backlog_depth", "Queued claims that no worker has taken", depth.cast_signed());
            readings.add("workers", "Nodes that consume the queue", workers.cast_signed());
            readings.add("dead_letters", "Messages that failed three times", dead_letters.cast_signed());
        }
    }
    api.webhooks.add_readings(&mut readings);
    if api.publishes_events && api.engine.metrics().runs_jobs.get() == 1 {
        let lag = api.engine.feed_end() - api.engine.metrics().exchange_position.get();
        readings.add("exchange_lag_events", "Events that RabbitMQ has yet to confirm", lag.max(0));
    }
    let page = api.engine.metrics().render(&readings);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page)
}
