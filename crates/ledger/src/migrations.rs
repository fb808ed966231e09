//! Brings a ledger to the format that this release writes.

use std::time::Duration;

use futures_util::FutureExt;

use crate::{
    Fault, FaultKind,
    sql::{Link, Purpose, values},
    tables,
};

/// A ledger's format version is the number of these that it has had. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_sales_and_orders.sql"),
    include_str!("../migrations/0002_many_nodes.sql"),
    include_str!("../migrations/0003_sale_rules.sql"),
    include_str!("../migrations/0004_accounts_and_operators.sql"),
    include_str!("../migrations/0005_event_delivery.sql"),
    include_str!("../migrations/0006_providers.sql"),
    include_str!("../migrations/0007_extras_and_carts.sql"),
    include_str!("../migrations/0008_catalog.sql"),
];

/// A row of `ledger_format` with this version marks a ledger that is still being copied into.
pub(crate) const UNFINISHED_COPY: i64 = -1;

const LOCK_INTERVAL: Duration = Duration::from_millis(100);
/// Ten minutes.
const LOCK_TRIES_MAX: u32 = 6000;

pub(crate) async fn migrate(link: &mut Link) -> Result<(), Fault> {
    // The first write of all, so it waits until the ledger is known not to be a newer one.
    if let Some(setup) = link.dialect().setup() {
        version(link).await?;
        link.command(setup).await?;
    }
    lock(link).await?;
    let migrated = link.transaction(Purpose::Migrate, &(), |link, ()| apply_missing(link).boxed()).await;
    migrated.and(unlock(link).await)
}

/// Writes nothing, not even to migrate.
pub(crate) async fn require_current(link: &mut Link) -> Result<(), Fault> {
    match version(link).await? {
        None => Err(Fault::rejected("this database holds no Doorbuster ledger")),
        Some(version) if version < MIGRATIONS.len() => {
            Err(Fault::rejected(format!("the ledger has format {version}: start `doorbuster serve` to upgrade it")))
        }
        Some(_) if is_unfinished_copy(link).await? => {
            Err(Fault::rejected("`doorbuster migrate-ledger` has not finished copying into it: run that again"))
        }
        Some(_) => Ok(()),
    }
}

pub(crate) async fn is_unfinished_copy(link: &mut Link) -> Result<bool, Fault> {
    let statement = "SELECT version FROM ledger_format WHERE version = ?";
    Ok(!link.all(statement, values![UNFINISHED_COPY], |row| row.next::<i64>()).await?.is_empty())
}

pub(crate) async fn table_names(link: &mut Link) -> Result<Vec<String>, Fault> {
    link.all("{TABLE_NAMES}", values![], |row| row.next()).await
}

/// Of nodes that start together, one migrates and the others wait here. The lock dies with its connection.
pub(crate) async fn lock(link: &mut Link) -> Result<(), Fault> {
    for _ in 0..LOCK_TRIES_MAX {
        if link.one("SELECT {TRY_MIGRATION_LOCK}", values![], |row| row.next()).await? {
            return Ok(());
        }
        tokio::time::sleep(LOCK_INTERVAL).await;
    }
    Err(Fault::new(FaultKind::Unavailable, "another node has been migrating it for ten minutes"))
}

pub(crate) async fn unlock(link: &mut Link) -> Result<(), Fault> {
    link.each("SELECT {MIGRATION_UNLOCK}", values![], |_| Ok(())).await
}

pub(crate) async fn apply_missing(link: &mut Link) -> Result<(), Fault> {
    let dialect = link.dialect();
    let version = version(link).await?;
    if version.is_none() {
        let is_ours = |name: &&String| {
            tables::BOOKS.iter().any(|table| table.name == *name) || tables::LOCAL.contains(&name.as_str())
        };
        if let Some(name) = table_names(link).await?.iter().find(is_ours) {
            return Err(Fault::rejected(format!(
                "the database has a table named {name} that is not Doorbuster's; give the ledger a database of its own"
            )));
        }
        link.command(&dialect.spell("CREATE TABLE ledger_format (version {INT} NOT NULL PRIMARY KEY) {TABLE}")).await?;
    }
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(version.unwrap_or(0)) {
        for statement in statements(migration) {
            link.command(&dialect.spell(&statement)).await?;
        }
        link.run("INSERT INTO ledger_format (version) VALUES (?)", values![done + 1]).await?;
    }
    Ok(())
}

/// `None` for a database that has never been a ledger.
async fn version(link: &mut Link) -> Result<Option<usize>, Fault> {
    if !table_names(link).await?.iter().any(|table| table == "ledger_format") {
        return Ok(None);
    }
    let version = link.one("SELECT MAX(version) FROM ledger_format", values![], |row| row.optional()).await?;
    let known = MIGRATIONS.len();
    match version.unwrap_or(0) {
        version if version <= known => Ok(Some(version)),
        version => Err(Fault::rejected(format!(
            "the ledger has format {version}, from a newer Doorbuster; this release reads formats up to {known}"
        ))),
    }
}

fn statements(migration: &str) -> Vec<String> {
    let code: Vec<_> = migration.lines().filter(|line| !line.trim_start().starts_with("--")).collect();
    code.join("\n").split(';').map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}
