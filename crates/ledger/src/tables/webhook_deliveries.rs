//! What became of each event at each webhook: both the log and the queue of retries.

use doorbuster_core::{EventType, Moment};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::{sales, webhooks};
use crate::{
    EventId, Fault, FeedEvent, Ledger, Page, Webhook,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, list, values},
};

pub(super) const DELIVERIES: Table = Table {
    name: "webhook_deliveries",
    columns: &[
        "webhook_id",
        "event_position",
        "happened_at",
        "event_type",
        "status",
        "attempts",
        "attempted_at",
        "next_attempt_at",
        "response_status",
        "failure",
    ],
    key: "webhook_id, event_position",
    changeable: &["status", "attempts", "attempted_at", "next_attempt_at", "response_status", "failure"],
};

/// A success stays in the log until the webhook is this many events further. Other rows stay for good.
const SUCCESSES_KEPT: i64 = 10_000;
/// Work on a whole log is cut into transactions of one such step, so that on SQLite no sale waits long for one.
const ROWS_PER_STEP: usize = 1024;

/// One event at one webhook, as of its latest attempt.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Delivery {
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub event: EventId,
    #[serde(rename = "type")]
    pub kind: EventType,
    pub status: DeliveryStatus,
    /// Since the event was last replayed.
    pub attempts: usize,
    pub attempted_at: Option<Moment>,
    pub next_attempt_at: Option<Moment>,
    /// The receiver's HTTP status, if it answered.
    pub response_status: Option<i64>,
    /// Why there was no answer.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryStatus {
    Delivered,
    /// It will be tried again.
    Pending,
    /// Every retry failed, and only a replay sends it again.
    Failed,
}

impl Delivery {
    /// One that has had no attempt.
    pub fn due(event: &FeedEvent, at: Moment) -> Self {
        Self {
            event: event.id,
            kind: event.kind,
            status: DeliveryStatus::Pending,
            attempts: 0,
            attempted_at: None,
            next_attempt_at: Some(at),
            response_status: None,
            failure: None,
        }
    }
}

impl Ledger {
    /// Stores a sender's outcomes, of distinct events, together with its position; or nothing, if the webhook has been
    /// deleted or rewound since the sender read it. Gives the number of outcomes that a replay has overtaken.
    pub async fn record_deliveries(
        &self,
        of: &Webhook,
        position: i64,
        outcomes: Vec<Delivery>,
    ) -> Result<usize, Fault> {
        let (id, rewinds) = (of.id, of.rewinds);
        in_transaction!(self, outcomes, |link| {
            if webhooks::lock(link, id).await?.is_none_or(|webhook| webhook.rewinds != rewinds) {
                return Ok(0);
            }
            link.run("UPDATE webhooks SET last_position = ? WHERE id = ?", values![position, id]).await?;
            let mut overtaken = 0;
            for some in outcomes.chunks(ROWS_PER_STEP) {
                let standing = not_replayed_since(link, id, some).await?;
                overtaken += some.len() - standing.len();
                save(link, id, &standing).await?;
            }
            let prune = "DELETE FROM webhook_deliveries WHERE webhook_id = ? AND status = ? AND event_position <= ?";
            link.run(prune, values![id, &DeliveryStatus::Delivered, position - SUCCESSES_KEPT]).await?;
            Ok(overtaken)
        })
    }

    /// Those that are due soonest come first.
    pub async fn pending_deliveries(&self, webhook: i64, count: usize) -> Result<Vec<Delivery>, Fault> {
        let statement = DELIVERIES.select("webhook_id = ? AND next_attempt_at >= 0 ORDER BY next_attempt_at LIMIT ?");
        on_link!(self, Read, |link| link.all(&statement, values![webhook, count], read).await)
    }

    /// The newest event first. The cursor is a position.
    pub async fn deliveries(
        &self,
        webhook: i64,
        status: Option<DeliveryStatus>,
        before: i64,
        count: usize,
    ) -> Result<Page<Delivery, i64>, Fault> {
        let found = on_link!(self, Read, |link| page(link, webhook, status, before, count + 1).await)?;
        Ok(Page::of(found, count, |delivery| delivery.event.position))
    }

    /// Makes every pending and failed delivery due now, with all its retries before it, and says how many there were.
    /// The sender notices at the webhook's next change.
    pub async fn replay_undelivered(&self, webhook: i64) -> Result<usize, Fault> {
        let mut count = 0;
        for status in [DeliveryStatus::Pending, DeliveryStatus::Failed] {
            let mut before = Some(i64::MAX);
            while let Some(bound) = before {
                let made_due = in_transaction!(self, bound, |link| make_due(link, webhook, status, *bound).await)?;
                count += made_due.len();
                before = made_due.get(ROWS_PER_STEP - 1).copied();
            }
        }
        Ok(count)
    }

    pub(super) async fn delete_deliveries(&self, webhook: i64) -> Result<(), Fault> {
        while in_transaction!(self, webhook, |link| delete_some(link, *webhook).await)? {}
        Ok(())
    }
}

pub(super) async fn save(link: &mut Link, webhook: i64, deliveries: &[&Delivery]) -> Result<(), Fault> {
    let mut cells = Vec::with_capacity(deliveries.len() * DELIVERIES.columns.len());
    for delivery in deliveries {
        cells.append(&mut values![
            webhook,
            delivery.event.position,
            delivery.event.happened_at,
            &delivery.kind,
            &delivery.status,
            delivery.attempts,
            delivery.attempted_at,
            delivery.next_attempt_at,
            delivery.response_status,
            delivery.failure.as_ref(),
        ]);
    }
    link.upsert(&DELIVERIES, cells).await
}

/// The outcome of an attempt must not cancel a replay that was asked for after the attempt began.
async fn not_replayed_since<'a>(
    link: &mut Link,
    webhook: i64,
    outcomes: &'a [Delivery],
) -> Result<Vec<&'a Delivery>, Fault> {
    let statement = DELIVERIES.select("webhook_id = ? AND event_position IN ? AND attempts = 0");
    let positions = list(outcomes.iter().map(|outcome| outcome.event.position));
    let replays = link.all(&statement, values![webhook, positions], read).await?;
    let asked_at: HashMap<_, _> =
        replays.iter().map(|replay| (replay.event.position, replay.next_attempt_at)).collect();
    let stands =
        |outcome: &&Delivery| asked_at.get(&outcome.event.position).is_none_or(|at| *at <= outcome.attempted_at);
    Ok(outcomes.iter().filter(stands).collect())
}

/// Gives their positions, the highest first.
async fn make_due(link: &mut Link, webhook: i64, status: DeliveryStatus, before: i64) -> Result<Vec<i64>, Fault> {
    webhooks::lock(link, webhook).await?;
    let found = page(link, webhook, Some(status), before, ROWS_PER_STEP).await?;
    let positions: Vec<_> = found.iter().map(|delivery| delivery.event.position).collect();
    if !positions.is_empty() {
        let statement = "UPDATE webhook_deliveries SET status = ?, attempts = 0, next_attempt_at = ? \
                         WHERE webhook_id = ? AND event_position IN ?";
        let now = sales::now(link).await?;
        link.run(statement, values![&DeliveryStatus::Pending, now, webhook, list(positions.iter().copied())]).await?;
    }
    Ok(positions)
}

/// Whether there were any.
async fn delete_some(link: &mut Link, webhook: i64) -> Result<bool, Fault> {
    let Some(lowest) = page(link, webhook, None, i64::MAX, ROWS_PER_STEP).await?.pop() else { return Ok(false) };
    let statement = "DELETE FROM webhook_deliveries WHERE webhook_id = ? AND event_position >= ?";
    link.run(statement, values![webhook, lowest.event.position]).await.map(|_| true)
}

async fn page(
    link: &mut Link,
    webhook: i64,
    status: Option<DeliveryStatus>,
    before: i64,
    count: usize,
) -> Result<Vec<Delivery>, Fault> {
    let (filter, mut values) = status.as_ref().map_or(("", Vec::new()), |status| ("status = ? AND ", values![status]));
    values.append(&mut values![webhook, before, count]);
    let condition = format!("{filter}webhook_id = ? AND event_position < ? ORDER BY event_position DESC LIMIT ?");
    link.all(&DELIVERIES.select(&condition), values, read).await
}

fn read(row: &mut Columns<'_>) -> Result<Delivery, Fault> {
    row.next::<i64>()?;
    Ok(Delivery {
        event: EventId { position: row.next()?, happened_at: row.next()? },
        kind: row.next()?,
        status: row.next()?,
        attempts: row.next()?,
        attempted_at: row.optional()?,
        next_attempt_at: row.optional()?,
        response_status: row.optional()?,
        failure: row.optional()?,
    })
}
