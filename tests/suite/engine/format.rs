//! A ledger that this release does not understand is refused and left alone.

use std::{fs, path::Path, sync::Arc};

use doorbuster::clock::SystemClock;
use doorbuster_core::Clock;
use doorbuster_ledger::{Access, Fault, Ledger, SqliteConnection, SqliteFile, sql::Sql};
use tempfile::TempDir;

async fn open(path: &Path, access: Access) -> Result<Ledger, Fault> {
    let clock: Arc<dyn Clock> = Arc::new(SystemClock);
    let file = Arc::new(SqliteFile::open(path, access, &clock)?);
    match access {
        Access::ReadWrite => Ledger::open(file).await,
        Access::ReadOnly => Ledger::open_existing(file).await,
    }
}

async fn run(path: &Path, statement: &str) {
    SqliteConnection::open(path, Access::ReadWrite, Arc::new(SystemClock)).unwrap().command(statement).await.unwrap();
}

#[tokio::test]
async fn a_ledger_of_a_newer_format_is_refused_and_left_byte_for_byte() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("ledger.sqlite");
    drop(open(&path, Access::ReadWrite).await.unwrap());
    run(&path, "INSERT INTO ledger_format VALUES (9999)").await;
    let before = fs::read(&path).unwrap();

    for access in [Access::ReadWrite, Access::ReadOnly] {
        let fault = open(&path, access).await.err().expect("the ledger was opened").to_string();

        assert!(fault.contains("format 9999, from a newer Doorbuster"), "{fault}");
        assert!(fs::read(&path).unwrap() == before, "the file changed");
        assert_eq!(fs::read(folder.path().join("ledger.sqlite-wal")).unwrap_or_default(), [0_u8; 0]);
    }
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused_and_left_byte_for_byte() {
    let folder = TempDir::new().unwrap();
    let (path, text) = (folder.path().join("ledger.sqlite"), "somebody's notes\n".repeat(100));
    fs::write(&path, &text).unwrap();

    assert!(open(&path, Access::ReadWrite).await.is_err());

    assert_eq!(fs::read_to_string(&path).unwrap(), text);
}

#[tokio::test]
async fn a_reader_does_not_take_another_database_for_an_empty_ledger() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("other.sqlite");
    run(&path, "CREATE TABLE notes (text TEXT)").await;

    let fault = open(&path, Access::ReadOnly).await.err().expect("the ledger was opened");

    assert_eq!(fault.to_string(), "this database holds no Doorbuster ledger");
}
