//! The addresses that events are sent to. An operator's change advances [`Topic::Webhooks`], and the sender's
//! progress does not.

use std::{collections::BTreeSet, time::Duration};

use doorbuster_core::{EventType, Moment};
use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

use super::{feed, sales, topics, webhook_deliveries};
use crate::{
    Delivery, Fault, Ledger, Page, Topic,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, values},
};

pub(super) const WEBHOOKS: Table = Table {
    name: "webhooks",
    columns: &[
        "id",
        "url",
        "event_types",
        "status",
        "secret",
        "old_secret",
        "old_secret_until",
        "last_position",
        "revision",
        "rewinds",
        "created_at",
    ],
    key: "id",
    changeable: &[
        "url",
        "event_types",
        "status",
        "secret",
        "old_secret",
        "old_secret_until",
        "last_position",
        "revision",
        "rewinds",
    ],
};

/// Each reads the whole feed, and holds connections of its own.
pub const WEBHOOKS_MAX: usize = 20;

/// It holds secrets, so it is neither `Debug` nor `Serialize`.
#[derive(Clone)]
pub struct Webhook {
    pub id: i64,
    pub url: String,
    /// Empty for every type.
    pub types: BTreeSet<EventType>,
    pub status: WebhookStatus,
    pub secret: String,
    /// The secret before the last rotation, and when it stops signing.
    pub old_secret: Option<(String, Moment)>,
    /// No event up to here awaits its first attempt.
    pub position: i64,
    /// Moves with every change but the sender's progress.
    pub revision: i64,
    /// How often `position` was set back. Progress from before that is void.
    pub rewinds: i64,
    pub created_at: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WebhookStatus {
    Enabled,
    /// By an operator.
    Disabled,
    /// The receiver answered 410.
    Gone,
}

pub enum WebhookChange {
    Edit {
        url: Option<String>,
        types: Option<BTreeSet<EventType>>,
        enabled: Option<bool>,
    },
    /// The present secret goes on signing too, for the overlap.
    Rotate {
        secret: String,
        overlap: Duration,
    },
    /// This address answered 410, which counts only if it is still the webhook's.
    Gone {
        url: String,
    },
    /// Every event from this position on is sent again.
    Rewind(i64),
    /// Puts this pending delivery in place of whatever the log says of its event.
    Replay(Delivery),
    /// Changes nothing, but makes the sender look for retries, and try again if it has paused.
    Wake,
}

impl Webhook {
    pub fn wants(&self, kind: EventType) -> bool {
        self.types.is_empty() || self.types.contains(&kind)
    }
}

impl Ledger {
    /// It gets the events from now on. `None` if there are [`WEBHOOKS_MAX`] already.
    pub async fn create_webhook(
        &self,
        url: String,
        types: BTreeSet<EventType>,
        secret: String,
    ) -> Result<Option<Webhook>, Fault> {
        let terms = (url, types, secret);
        in_transaction!(self, terms, |link| {
            let id = topics::advance(link, Topic::Webhooks).await?;
            if page(link, 0, WEBHOOKS_MAX).await?.len() == WEBHOOKS_MAX {
                return Ok(None);
            }
            let (url, types, secret) = terms.clone();
            let (position, created_at) = (feed::end(link).await?, sales::now(link).await?);
            let (status, old_secret, revision, rewinds) = (WebhookStatus::Enabled, None, id, 0);
            let webhook =
                Webhook { id, url, types, status, secret, old_secret, position, revision, rewinds, created_at };
            save(link, &webhook).await?;
            Ok(Some(webhook))
        })
    }

    /// The oldest first. The cursor is an id.
    pub async fn webhooks(&self, after: i64, count: usize) -> Result<Page<Webhook, i64>, Fault> {
        let webhooks = on_link!(self, Read, |link| page(link, after, count + 1).await)?;
        Ok(Page::of(webhooks, count, |webhook| webhook.id))
    }

    pub async fn webhook(&self, id: i64) -> Result<Option<Webhook>, Fault> {
        on_link!(self, Read, |link| Ok(link.all(&WEBHOOKS.select("id = ?"), values![id], read).await?.pop()))
    }

    /// Gives the webhook as it then is, or `None` if there is no such webhook.
    pub async fn change_webhook(&self, id: i64, change: WebhookChange) -> Result<Option<Webhook>, Fault> {
        in_transaction!(self, change, |link| {
            let revision = topics::advance(link, Topic::Webhooks).await?;
            let Some(mut webhook) = lock(link, id).await? else { return Ok(None) };
            webhook.revision = revision;
            apply(link, &mut webhook, change).await?;
            save(link, &webhook).await?;
            Ok(Some(webhook))
        })
    }

    /// With its log. Gives it as it was.
    pub async fn delete_webhook(&self, id: i64) -> Result<Option<Webhook>, Fault> {
        let deleted = in_transaction!(self, id, |link| {
            topics::advance(link, Topic::Webhooks).await?;
            let webhook = lock(link, *id).await?;
            link.run("DELETE FROM webhooks WHERE id = ?", values![*id]).await?;
            Ok(webhook)
        })?;
        self.delete_deliveries(id).await?;
        Ok(deleted)
    }
}

async fn apply(link: &mut Link, webhook: &mut Webhook, change: &WebhookChange) -> Result<(), Fault> {
    match change {
        WebhookChange::Edit { url, types, enabled } => {
            webhook.url = url.as_ref().unwrap_or(&webhook.url).clone();
            webhook.types = types.as_ref().unwrap_or(&webhook.types).clone();
            webhook.status = match enabled {
                Some(true) => WebhookStatus::Enabled,
                Some(false) => WebhookStatus::Disabled,
                None => webhook.status,
            };
        }
        WebhookChange::Rotate { secret, overlap } => {
            let old = (std::mem::replace(&mut webhook.secret, secret.clone()), sales::now(link).await? + *overlap);
            webhook.old_secret = (!overlap.is_zero()).then_some(old);
        }
        WebhookChange::Gone { url } if *url == webhook.url => webhook.status = WebhookStatus::Gone,
        WebhookChange::Rewind(from) => {
            webhook.position = webhook.position.min(from - 1);
            webhook.rewinds += 1;
        }
        WebhookChange::Replay(delivery) => webhook_deliveries::save(link, webhook.id, &[delivery]).await?,
        WebhookChange::Gone { .. } | WebhookChange::Wake => {}
    }
    Ok(())
}

async fn page(link: &mut Link, after: i64, count: usize) -> Result<Vec<Webhook>, Fault> {
    link.all(&WEBHOOKS.select("id > ? ORDER BY id LIMIT ?"), values![after, count], read).await
}

/// Whoever writes a webhook's deliveries takes this first.
pub(super) async fn lock(link: &mut Link, id: i64) -> Result<Option<Webhook>, Fault> {
    Ok(link.all(&WEBHOOKS.select("id = ? {FOR_UPDATE}"), values![id], read).await?.pop())
}

async fn save(link: &mut Link, webhook: &Webhook) -> Result<(), Fault> {
    let Webhook { id, url, types, status, secret, old_secret, position, revision, rewinds, created_at } = webhook;
    let types = serde_json::to_string(types).map_err(Fault::rejected)?;
    let (old_secret, until) = old_secret.as_ref().map(|(secret, until)| (secret, *until)).unzip();
    let cells =
        values![*id, url, &types, status, secret, old_secret, until, *position, *revision, *rewinds, *created_at];
    link.upsert(&WEBHOOKS, cells).await
}

fn read(row: &mut Columns<'_>) -> Result<Webhook, Fault> {
    Ok(Webhook {
        id: row.next()?,
        url: row.next()?,
        types: row.optional_json()?.unwrap_or_default(),
        status: row.next()?,
        secret: row.next()?,
        old_secret: row.optional()?.zip(row.optional()?),
        position: row.next()?,
        revision: row.next()?,
        rewinds: row.next()?,
        created_at: row.next()?,
    })
}
