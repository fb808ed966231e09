//! Connections to each kind of database.

mod mysql;
mod postgres;
mod server;
mod server_connection;
mod sqlite;
mod sqlite_file;

pub use server::Server;
pub use sqlite::{Access, SqliteConnection};
pub use sqlite_file::SqliteFile;
