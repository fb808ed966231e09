//! Brings a ledger to the format that this release writes.

use futures_util::FutureExt;

use crate::{
    Fault,
    sql::{Link, Purpose, values},
};

/// A ledger's format version is the number of these that it has had. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_sales_and_orders.sql")];

pub(crate) async fn migrate(link: &mut Link) -> Result<(), Fault> {
    link.transaction(Purpose::Write, &(), |link, ()| apply_missing(link).boxed()).await
}

/// For readers, which must not write even to migrate.
pub(crate) async fn require_current(link: &mut Link) -> Result<(), Fault> {
    match version(link).await? {
        None => Err(Fault::rejected("this database holds no Doorbuster ledger")),
        Some(version) if version < MIGRATIONS.len() => {
            Err(Fault::rejected(format!("the ledger has format {version}: start `doorbuster serve` to upgrade it")))
        }
        Some(_) => Ok(()),
    }
}

async fn apply_missing(link: &mut Link) -> Result<(), Fault> {
    let dialect = link.dialect();
    let version = version(link).await?;
    if version.is_none() {
        link.command(&dialect.spell("CREATE TABLE ledger_format (version {INT} NOT NULL) {TABLE}")).await?;
        link.command("INSERT INTO ledger_format (version) VALUES (0)").await?;
    }
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(version.unwrap_or(0)) {
        for statement in statements(migration) {
            link.command(&dialect.spell(&statement)).await?;
        }
        link.run("UPDATE ledger_format SET version = ?", values![done + 1]).await?;
    }
    Ok(())
}

/// `None` for a database that has never been a ledger.
async fn version(link: &mut Link) -> Result<Option<usize>, Fault> {
    let tables = link.all("{TABLE_NAMES}", values![], |row| row.next::<String>()).await?;
    if !tables.iter().any(|table| table == "ledger_format") {
        return Ok(None);
    }
    let (version, known) =
        (link.one("SELECT version FROM ledger_format", values![], |row| row.next()).await?, MIGRATIONS.len());
    if version > known {
        return Err(Fault::rejected(format!(
            "the ledger has format {version}, from a newer Doorbuster; this release reads formats up to {known}"
        )));
    }
    Ok(Some(version))
}

fn statements(migration: &str) -> Vec<String> {
    let code: Vec<_> = migration.lines().filter(|line| !line.trim_start().starts_with("--")).collect();
    code.join("\n").split(';').map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}
