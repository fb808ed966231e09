//! Copies the books from an embedded ledger to an empty server ledger, row for row.

use futures_util::FutureExt;

use crate::{
    Fault, Ledger, LedgerAudit,
    migrations::{self, UNFINISHED_COPY},
    sql::{Columns, Link, Purpose, Table, Value, values},
    tables::{self, tags},
};

const ROWS_PER_PAGE: usize = 8192;

/// A value on its way from one database to the other.
#[derive(Clone)]
enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
}

/// Runs whole on one connection of the target, which holds the migration lock throughout. The target stays marked
/// as unfinished, so that no node serves it, until its row counts and its audit equal the source's.
pub(crate) async fn copy(source: &Ledger, target: &Ledger, link: &mut Link) -> Result<LedgerAudit, Fault> {
    let expected = source.audit_all().await?;
    if let Some(difference) = expected.differences.first() {
        return Err(Fault::rejected(format!("the embedded ledger does not balance: {difference}")));
    }
    link.transaction(Purpose::Migrate, &(), |link, ()| migrations::apply_missing(link).boxed()).await?;
    make_ready(link).await?;
    for table in tables::BOOKS {
        let copied = copy_table(source, link, table).await?;
        let stored = count(link, table).await?;
        if stored != copied {
            return Err(Fault::rejected(format!("{copied} rows went to {}, but it holds {stored}", table.name)));
        }
    }
    let found = target.audit_all().await?;
    if found != expected {
        return Err(Fault::rejected(format!("the copy's audit differs from the original's: {:?}", found.differences)));
    }
    link.run("DELETE FROM ledger_format WHERE version = ?", values![UNFINISHED_COPY]).await?;
    Ok(found)
}

/// Clears what an interrupted copy left, and refuses any other data.
async fn make_ready(link: &mut Link) -> Result<(), Fault> {
    if migrations::is_unfinished_copy(link).await? {
        for table in tables::BOOKS {
            link.command(&format!("TRUNCATE TABLE {}", table.name)).await?;
        }
        return Ok(());
    }
    if let Some(table) = table_in_use(link).await? {
        return Err(Fault::rejected(format!("the server's ledger is not empty: it has {table}")));
    }
    if tables::nodes::any_running(link).await? {
        return Err(Fault::rejected("a node is running on the server's ledger: stop it first"));
    }
    link.run("INSERT INTO ledger_format (version) VALUES (?)", values![UNFINISHED_COPY]).await.map(drop)
}

/// The first that has a row.
pub(crate) async fn table_in_use(link: &mut Link) -> Result<Option<&'static str>, Fault> {
    for table in tables::BOOKS {
        if count(link, table).await? > 0 {
            return Ok(Some(table.name));
        }
    }
    Ok(None)
}

async fn copy_table(source: &Ledger, link: &mut Link, table: &'static Table) -> Result<usize, Fault> {
    let (mut last_row, mut copied) = (None, 0);
    loop {
        let page = source.with_link(Purpose::Scan, move |link| read_page(link, table, last_row).boxed()).await?;
        let Some(last) = page.last() else { return Ok(copied) };
        last_row = Some(last.clone());
        copied += page.len();
        link.transaction(Purpose::Migrate, &page, |link, page| write_page(link, table, page).boxed()).await?;
    }
}

async fn read_page(link: &mut Link, table: &Table, after: Option<Vec<Cell>>) -> Result<Vec<Vec<Cell>>, Fault> {
    let statement = "SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'";
    let text_columns = link.all(statement, values![table.name], |row| row.next::<String>()).await?;
    let is_text: Vec<_> = table.columns.iter().map(|column| text_columns.iter().any(|text| text == column)).collect();
    let read = |row: &mut Columns<'_>| {
        let cell =
            |is_text: &bool| if *is_text { row.optional().map(Cell::Text) } else { row.optional().map(Cell::Int) };
        is_text.iter().map(cell).collect()
    };
    // A table's key is its first columns.
    let key_width = table.key.split(',').count();
    let (condition, key) = match &after {
        Some(row) => {
            let places = vec!["?"; key_width].join(", ");
            (format!("({}) > ({places})", table.key), row[..key_width].iter().map(Cell::value).collect())
        }
        None => ("TRUE".to_owned(), Vec::new()),
    };
    link.all(&table.select(&format!("{condition} ORDER BY {} LIMIT {ROWS_PER_PAGE}", table.key)), key, read).await
}

async fn write_page(link: &mut Link, table: &Table, page: &[Vec<Cell>]) -> Result<(), Fault> {
    let mut cells: Vec<_> = page.iter().flatten().map(Cell::value).collect();
    if table.name == tags::ORDER_TAGS.name {
        // A server ledger keeps every tag in run 0.
        cells.iter_mut().step_by(table.columns.len()).for_each(|run| *run = Value::Int(Some(0)));
    }
    link.insert(table, cells).await
}

async fn count(link: &mut Link, table: &Table) -> Result<usize, Fault> {
    link.one(&format!("SELECT COUNT(*) FROM {}", table.name), values![], |row| row.next()).await
}

impl Cell {
    fn value(&self) -> Value<'_> {
        match self {
            Self::Int(int) => Value::Int(*int),
            Self::Text(text) => Value::Text(text.as_deref()),
        }
    }
}
