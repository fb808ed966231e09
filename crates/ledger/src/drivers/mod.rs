//! Connections to each kind of database.

mod sqlite;
mod sqlite_file;

pub use sqlite::{Access, SqliteConnection};
pub use sqlite_file::SqliteFile;
