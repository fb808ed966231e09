//! Operators' keys, each kept only as its digest.

use doorbuster_core::{KeyName, Moment, Refusal};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::topics::{self, Topic};
use crate::{
    Fault, Ledger, Page,
    ledger::{in_transaction, on_link},
    sql::{Columns, Table, values},
};

pub(super) const OPERATOR_KEYS: Table = Table {
    name: "operator_keys",
    columns: &["name", "scope", "created_at", "revoked_at", "digest"],
    key: "name",
    changeable: &[],
};

/// Every node holds them all in memory.
const LIVE_KEYS_MAX: usize = 1000;

/// What a key may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    Full,
    ReadOnly,
    /// Read an order, and report its payments and refunds.
    Payments,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OperatorKey {
    pub name: KeyName,
    pub scope: Scope,
    pub created_at: Moment,
    pub revoked_at: Option<Moment>,
    #[serde(skip)]
    pub digest: String,
}

impl Ledger {
    pub async fn add_operator_key(&self, key: OperatorKey) -> Result<Result<(), Refusal>, Fault> {
        in_transaction!(self, key, |link| {
            topics::advance(link, Topic::OperatorKeys).await?;
            if !link.all(&OPERATOR_KEYS.select("name = ?"), values![&key.name], read).await?.is_empty() {
                return Ok(Err(Refusal::AlreadyExists("a key of this name, live or revoked,")));
            }
            let statement = "SELECT COUNT(*) FROM operator_keys WHERE revoked_at IS NULL";
            if link.one(statement, values![], |row| row.next::<usize>()).await? >= LIVE_KEYS_MAX {
                return Ok(Err(Refusal::invalid("name", format!("there are {LIVE_KEYS_MAX} keys; revoke one first"))));
            }
            let row = values![&key.name, &key.scope, key.created_at, key.revoked_at, &key.digest];
            link.insert(&OPERATOR_KEYS, row).await.map(Ok)
        })
    }

    /// A key that is already revoked stays as it is.
    pub async fn revoke_operator_key(&self, name: KeyName) -> Result<Option<OperatorKey>, Fault> {
        in_transaction!(self, name, |link| {
            topics::advance(link, Topic::OperatorKeys).await?;
            let statement = "UPDATE operator_keys SET revoked_at = {NOW} WHERE name = ? AND revoked_at IS NULL";
            link.run(statement, values![name]).await?;
            Ok(link.all(&OPERATOR_KEYS.select("name = ?"), values![name], read).await?.pop())
        })
    }

    pub async fn live_operator_keys(&self) -> Result<Vec<OperatorKey>, Fault> {
        on_link!(self, Follow, |link| link.all(&OPERATOR_KEYS.select("revoked_at IS NULL"), values![], read).await)
    }

    /// In the order of their names.
    pub async fn operator_keys(
        &self,
        after: Option<KeyName>,
        count: usize,
    ) -> Result<Page<OperatorKey, KeyName>, Fault> {
        let keys = on_link!(self, Read, |link| {
            let bounds = values![after.as_ref().map_or("", KeyName::as_str), count + 1];
            link.all(&OPERATOR_KEYS.select("name > ? ORDER BY name LIMIT ?"), bounds, read).await
        })?;
        Ok(Page::of(keys, count, |key| key.name.clone()))
    }
}

fn read(row: &mut Columns<'_>) -> Result<OperatorKey, Fault> {
    Ok(OperatorKey {
        name: row.next()?,
        scope: row.next()?,
        created_at: row.next()?,
        revoked_at: row.optional()?,
        digest: row.next()?,
    })
}
