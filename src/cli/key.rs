//! `doorbuster key`.

use clap::{Args, Subcommand};
use doorbuster_core::KeyName;
use doorbuster_ledger::{LogEntry, OperatorKey, Scope};

use super::{Server, print, print_json, sale::table};
use crate::http::NewKey;

#[derive(Args)]
pub(super) struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Issue a key and print it, which is the only time that it is shown
    Create {
        name: KeyName,
        /// What it may do: full, read_only or payments
        #[arg(long, value_parser = scope)]
        scope: Scope,
        #[command(flatten)]
        server: Server,
    },
    /// List the keys, live and revoked
    List(Server),
    /// Revoke a key on every node
    Revoke {
        name: KeyName,
        #[command(flatten)]
        server: Server,
    },
    /// Show who changed what, the newest first
    Log {
        /// Only what was changed with this key
        name: Option<KeyName>,
        /// How many entries, at most 1,000
        #[arg(long, default_value_t = 100)]
        limit: u16,
        #[command(flatten)]
        server: Server,
    },
}

pub(super) async fn run(options: Options) -> anyhow::Result<()> {
    match options.action {
        Action::Create { name, scope, server } => {
            let issued = server.client()?.create_key(&NewKey { name, scope }).await?;
            show(&server, &issued, &issued.key)
        }
        Action::List(server) => {
            let keys = server.client()?.keys().await?;
            show(&server, &keys, &table(["NAME", "SCOPE", "CREATED", "REVOKED"], keys.iter().map(key_row)))
        }
        Action::Revoke { name, server } => {
            show(&server, &server.client()?.revoke_key(&name).await?, &format!("Revoked: {name}"))
        }
        Action::Log { name, limit, server } => {
            let entries = server.client()?.log(name.as_ref(), limit).await?;
            show(
                &server,
                &entries,
                &table(["TIME", "KEY", "ADDRESS", "STATUS", "REQUEST"], entries.iter().map(log_row)),
            )
        }
    }
}

fn show(server: &Server, json: &impl serde::Serialize, text: &str) -> anyhow::Result<()> {
    if server.json { print_json(json) } else { Ok(print(text)?) }
}

fn key_row(key: &OperatorKey) -> [String; 4] {
    let revoked = key.revoked_at.map(|time| time.to_string()).unwrap_or_default();
    [key.name.to_string(), <&str>::from(key.scope).to_owned(), key.created_at.to_string(), revoked]
}

fn log_row(entry: &LogEntry) -> [String; 5] {
    let status = entry.status.map_or("unknown".to_owned(), |status| status.to_string());
    let request = format!("{} {} {}", entry.method, entry.path, entry.body.as_ref().map_or("", |body| body.get()));
    // JSON leaves some control characters as they are, and a terminal would obey them.
    [entry.at.to_string(), entry.key.to_string(), entry.address.clone(), status, request.replace(char::is_control, " ")]
}

fn scope(text: &str) -> Result<Scope, &'static str> {
    text.replace('-', "_").parse().map_err(|_| "must be full, read_only or payments")
}
