//! The command line.

mod audit;
mod backup;
mod dead_letters;
mod demo;
mod key;
mod migrate_ledger;
mod rehearse;
mod sale;
mod sale_file;
mod serve;
mod sheets;
mod token;
mod verify_draw;

use std::{io::Write, num::NonZero, path::PathBuf, process::ExitCode};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, parser::ValueSource::CommandLine};
use reqwest::Url;

use crate::{
    client::AdminClient,
    config::{self, ClaimSettings, DataDirSetting, SecretSettings, Settings},
    data_dir::{DataDir, Secret},
    guard::Tokens,
};

/// Sells scarce stock to a crowd that arrives all at once.
#[derive(Parser)]
#[command(name = "doorbuster", version, after_help = "Start with `doorbuster demo`.")]
struct Cli {
    /// A TOML file of settings; flags and the environment take precedence
    #[arg(long, global = true, env = "DOORBUSTER_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a server
    Serve(Box<Settings>),
    /// Run the 6.18 sale in a temporary folder, to try by hand
    Demo(demo::Options),
    /// Play a crowd against a sale and check the result; exit 0 only if every check passes
    ///
    /// With no options, 1,000,000 buyers rush the 6.18 sale on a temporary server.
    Rehearse(rehearse::Options),
    /// Create, list and show sales on a running server
    Sale(sale::Options),
    /// Import a CSV or xlsx file into a running server, whole or not at all
    Import(sheets::Import),
    /// Export from a running server as CSV or xlsx
    Export(sheets::Export),
    /// Rebuild the search index of a running server, while the old one answers
    Reindex(sheets::Reindex),
    /// Print a token with which a buyer can order
    Token(token::Options),
    /// Issue, list and revoke operators' keys, and show who changed what
    Key(key::Options),
    /// Recompute the books from the orders; exit 0 only if they balance
    Audit(audit::Options),
    /// Check a line's draw from published data; exit 0 only if it was fair
    VerifyDraw(verify_draw::Options),
    /// Copy an embedded ledger to one file, safely even during a sale
    Backup(backup::Options),
    /// Put a backup into a data folder that has no ledger
    Restore(backup::Options),
    /// List or replay the queued claims that failed three times
    DeadLetters(dead_letters::Options),
    /// Copy an embedded ledger to PostgreSQL or MySQL, and verify the copy
    MigrateLedger(migrate_ledger::Options),
}

/// Where a command finds a server's secrets: in its settings, or in its data folder.
#[derive(Args)]
struct Credentials {
    #[command(flatten)]
    data: DataDirSetting,

    #[command(flatten)]
    secrets: SecretSettings,

    #[command(flatten)]
    claims: ClaimSettings,
}

impl Credentials {
    fn get(&self, secret: Secret) -> anyhow::Result<secrecy::SecretString> {
        DataDir::at(&self.data.data_dir).secret(secret, &self.secrets)
    }

    fn tokens(&self) -> anyhow::Result<Tokens> {
        Ok(Tokens::new(&self.get(Secret::TokenSecret)?.into(), self.claims.expected()))
    }

    fn client(&self, url: Url) -> anyhow::Result<AdminClient> {
        AdminClient::new(url, self.get(Secret::AdminKey)?)
    }
}

/// A running server, for the commands that call one.
#[derive(Args)]
struct Server {
    /// The server's address
    #[arg(long, env = "DOORBUSTER_URL", default_value = "http://127.0.0.1:8080", value_parser = server_url)]
    url: Url,

    #[command(flatten)]
    credentials: Credentials,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Server {
    fn client(&self) -> anyhow::Result<AdminClient> {
        self.credentials.client(self.url.clone())
    }
}

pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn parse() -> anyhow::Result<Cli> {
    let mut matches = Cli::command().get_matches();
    if let Some(path) = matches.get_one::<PathBuf>("config") {
        matches = config::with_file(Cli::command(), path)?.get_matches();
    }
    let mut cli = Cli::from_arg_matches(&matches)?;
    // Both settings name a ledger to these commands, and a flag beats the environment and the file.
    if let Command::Audit(audit::Options { ledger, .. })
    | Command::Backup(backup::Options { ledger, .. })
    | Command::Restore(backup::Options { ledger, .. }) = &mut cli.command
    {
        let is_flag = |id| matches.subcommand().and_then(|(_, given)| given.value_source(id)) == Some(CommandLine);
        ledger.urls.take_if(|_| is_flag("data_dir") && !is_flag("ledger"));
    }
    Ok(cli)
}

fn run() -> anyhow::Result<ExitCode> {
    let cli = parse()?;
    // With one core, a scheduler that shares work between threads only adds cost.
    let mut runtime = match std::thread::available_parallelism().map_or(1, NonZero::get) {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    runtime.enable_all().build()?.block_on(async {
        match cli.command {
            Command::Serve(settings) => serve::run(*settings).await?,
            Command::Demo(options) => demo::run(options).await?,
            Command::Rehearse(options) => return rehearse::run(options).await,
            Command::Sale(options) => sale::run(options).await?,
            Command::Import(options) => sheets::import(options).await?,
            Command::Export(options) => sheets::export(options).await?,
            Command::Reindex(options) => sheets::reindex(options).await?,
            Command::Token(options) => token::run(&options)?,
            Command::Key(options) => key::run(options).await?,
            Command::Backup(options) => backup::backup(options).await?,
            Command::Restore(options) => backup::restore(options).await?,
            Command::DeadLetters(options) => dead_letters::run(options).await?,
            Command::MigrateLedger(options) => migrate_ledger::run(options).await?,
            Command::VerifyDraw(options) => return verify_draw::run(options).await,
            Command::Audit(options) => return audit::run(options).await,
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(text: impl std::fmt::Display) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{text}").or_else(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}

fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(print(serde_json::to_string_pretty(value)?)?)
}

/// `localhost:8080` is a valid URL with the scheme `localhost`, which would fail later and obscurely.
fn server_url(text: &str) -> Result<Url, &'static str> {
    let url = text.parse::<Url>().ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    // The admin key is the only credential, and messages repeat the address.
    let url = url.and_then(|mut url| url.set_username("").and(url.set_password(None)).ok().map(|()| url));
    url.ok_or("must be an address such as http://127.0.0.1:8080")
}
