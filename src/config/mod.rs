//! Settings: each is a flag, an environment variable and a key of the TOML file, in that order of precedence.

mod accounts;
mod guards;
mod payments;
mod search;
mod webhooks;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use clap::{Args, Command, ValueEnum, builder::RangedU64ValueParser};
use secrecy::SecretString;
use url::Url;

pub use self::{
    accounts::AccountSettings,
    guards::{ClaimSettings, GuardSettings},
    payments::PaymentSettings,
};
use crate::{engine::Limits, server_urls::ServerUrls, text_file};

/// The one key that is not for `serve`: where the other commands find the server.
const CLIENT_KEY: &str = "url";

#[derive(Args, Clone, Debug)]
pub struct Settings {
    /// The address to serve on
    #[arg(long, env = "DOORBUSTER_LISTEN", default_value = "127.0.0.1:8080", value_name = "IP:PORT")]
    pub listen: SocketAddr,

    /// Where buyers and payment providers reach this server; links in mails start with it
    #[arg(long, env = "DOORBUSTER_PUBLIC_URL", value_parser = public_url, value_name = "URL")]
    pub public_url: Option<Url>,

    #[command(flatten)]
    pub data: DataDirSetting,

    #[command(flatten)]
    pub ledger: LedgerSetting,

    /// Gate claims on Redis: redis:// or rediss://, with commas between several URLs
    #[arg(long, env = "DOORBUSTER_REDIS", hide_env_values = true, value_name = "URL")]
    pub redis: Option<ServerUrls>,

    /// Queue claims on RabbitMQ: amqp:// or amqps://, with commas between several URLs
    #[arg(long, env = "DOORBUSTER_AMQP", hide_env_values = true, value_name = "URL")]
    pub amqp: Option<ServerUrls>,

    /// With --amqp, also publish every event to an exchange there
    #[arg(long, env = "DOORBUSTER_AMQP_EVENTS", action = clap::ArgAction::Set, default_value_t = true, value_name = "BOOL")]
    pub amqp_events: bool,

    /// A Redis that takes longer to answer counts as down, and selling goes on without it
    #[arg(long, env = "DOORBUSTER_REDIS_TIMEOUT_MS", default_value = "1000", value_parser = millis, value_name = "MS")]
    pub redis_timeout_ms: Duration,

    /// A RabbitMQ that takes longer to confirm counts as down, and claims go straight to the ledger
    #[arg(long, env = "DOORBUSTER_AMQP_TIMEOUT_MS", default_value = "1500", value_parser = millis, value_name = "MS")]
    pub amqp_timeout_ms: Duration,

    /// Starts the name of every Redis key and RabbitMQ queue
    #[arg(long, env = "DOORBUSTER_PREFIX", default_value = "doorbuster", value_parser = prefix)]
    pub prefix: String,

    /// What this node does; anything but `all` needs --ledger
    #[arg(long, env = "DOORBUSTER_ROLE", value_enum, default_value_t = Role::All)]
    pub role: Role,

    #[command(flatten)]
    pub secrets: SecretSettings,

    /// Claims for one sale that may wait for the ledger; the next is answered `busy`
    #[arg(long, env = "DOORBUSTER_QUEUE_SIZE", default_value_t = 16_384, value_name = "CLAIMS")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=10_000_000))]
    pub queue_size: usize,

    /// Claims that may wait in RabbitMQ; the next is answered `busy`
    #[arg(long, env = "DOORBUSTER_BACKLOG_MAX", default_value_t = 100_000, value_name = "CLAIMS")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    pub backlog_max: u64,

    /// A claim that is not decided in this time ends as `timed_out`
    #[arg(long, env = "DOORBUSTER_CLAIM_TIMEOUT_SECONDS", default_value = "120", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub claim_timeout_seconds: Duration,

    /// A connection that completes no request in this time is closed; keep it above a load balancer's own
    #[arg(long, env = "DOORBUSTER_IDLE_TIMEOUT_SECONDS", default_value = "30", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub idle_timeout_seconds: Duration,

    /// How logs are written to standard error; `auto` is text on a terminal and JSON elsewhere
    #[arg(long, env = "DOORBUSTER_LOG_FORMAT", value_enum, default_value_t = LogFormat::Auto, value_name = "FORMAT")]
    pub log_format: LogFormat,

    /// The least severe level that is logged: error, warn, info, debug or trace
    #[arg(long, env = "DOORBUSTER_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: tracing::Level,

    #[command(flatten)]
    pub guards: GuardSettings,

    #[command(flatten)]
    pub payments: PaymentSettings,

    #[command(flatten)]
    pub accounts: AccountSettings,

    #[command(flatten)]
    pub webhooks: webhooks::WebhookSettings,

    #[command(flatten)]
    pub search: search::SearchSettings,
}

#[derive(Args, Clone, Debug)]
pub struct DataDirSetting {
    /// The folder of the embedded ledger and of generated secrets
    #[arg(long, env = "DOORBUSTER_DATA_DIR", default_value = "doorbuster-data", value_name = "DIR")]
    pub data_dir: PathBuf,
}

#[derive(Args, Clone, Debug)]
pub struct LedgerSetting {
    /// A ledger on a server instead of the embedded one: postgres:// or mysql://, then any standbys after commas
    #[arg(id = "ledger", long, env = "DOORBUSTER_LEDGER", hide_env_values = true, value_name = "URL")]
    pub urls: Option<ServerUrls>,
}

#[derive(Args, Clone, Debug, Default)]
pub struct SecretSettings {
    /// The operators' key, at least 16 bytes [default: generated, and kept in the data folder]
    #[arg(long, env = "DOORBUSTER_ADMIN_KEY", hide_env_values = true, hide_default_value = true, value_name = "KEY")]
    pub admin_key: Option<SecretString>,

    /// Signs buyers' tokens, at least 32 bytes [default: generated, and kept in the data folder]
    #[arg(long, env = "DOORBUSTER_TOKEN_SECRET", hide_env_values = true, hide_default_value = true)]
    #[arg(value_name = "SECRET")]
    pub token_secret: Option<SecretString>,

    /// A second token secret that is honoured but never signs, for use while the secret is changed
    #[arg(long, env = "DOORBUSTER_OTHER_TOKEN_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub other_token_secret: Option<SecretString>,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Both of the others
    All,
    /// Serves the API, and leaves the queue and the jobs to workers
    Api,
    /// Drains the queue and runs the jobs; serves only health and metrics
    Worker,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Auto,
    Text,
    Json,
}

impl Settings {
    /// The defaults, as the given flags change them. The environment is not read.
    pub fn from_flags<T: Into<std::ffi::OsString> + Clone>(flags: impl IntoIterator<Item = T>) -> anyhow::Result<Self> {
        let command = Self::command().mut_args(|setting| setting.env(None)).no_binary_name(true);
        Ok(clap::FromArgMatches::from_arg_matches(&command.try_get_matches_from(flags)?)?)
    }

    pub fn limits(&self) -> Limits {
        Limits { queue_size: self.queue_size, backlog_max: self.backlog_max, claim_timeout: self.claim_timeout_seconds }
    }

    fn command() -> Command {
        Self::augment_args(Command::new("serve"))
    }
}

/// Makes the file's values the defaults of every subcommand that has such a setting, so that flags and the
/// environment still win, and each setting is declared and checked in one place.
pub fn with_file(mut command: Command, path: &Path) -> anyhow::Result<Command> {
    let known = Settings::command();
    for (key, value) in text_file::read_toml(path)? {
        if let (CLIENT_KEY, Some(url)) = (key.as_str(), value.as_str()) {
            command = with_default(command, &key, url);
            continue;
        }
        let Some(setting) = known.get_arguments().find(|setting| *setting.get_id() == key) else {
            let keys: Vec<_> = known.get_arguments().map(|setting| setting.get_id().as_str()).collect();
            bail!("{}: `{key}` is not a setting; the settings are {}", path.display(), keys.join(", "));
        };
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
            toml::Value::Array(list) if list.is_empty() => continue,
            toml::Value::Array(list) if list.iter().all(toml::Value::is_str) => {
                list.iter().filter_map(toml::Value::as_str).collect::<Vec<_>>().join(",")
            }
            _ => bail!(
                "{}: `{key}` must be a string, a list of strings or a whole number, not a {}",
                path.display(),
                value.type_str()
            ),
        };
        let flag = format!("--{}={text}", setting.get_long().unwrap_or_default());
        Settings::from_flags([flag]).with_context(|| format!("{}: `{key}` is not valid", path.display()))?;
        command = with_default(command, &key, &text);
    }
    Ok(command)
}

/// The `DOORBUSTER_*` variables that are no settings. Other programs may own such names, so only one that looks like
/// a misspelt setting is refused: `DOORBUSTER_LEDGER_URL` would otherwise start a node on an empty embedded ledger.
pub fn unknown_variables() -> anyhow::Result<Vec<String>> {
    let command = Settings::command();
    let settings = command.get_arguments().map(|setting| setting.get_id().as_str());
    let known: Vec<_> = settings.chain(["config", CLIENT_KEY]).map(str::to_uppercase).collect();
    let mut unknown = Vec::new();
    for variable in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let Some(name) = variable.strip_prefix("DOORBUSTER_") else { continue };
        // Kubernetes sets such variables for every service whose name starts with ours.
        if known.iter().any(|known| known == name) || variable.contains("_PORT") || variable.contains("_SERVICE_") {
            continue;
        }
        let is_meant = |known: &&String| name.starts_with(&format!("{known}_")) || strsim::jaro(name, known) > 0.9;
        if let Some(meant) = known.iter().find(is_meant) {
            bail!("{variable} is not a setting; did you mean DOORBUSTER_{meant}?");
        }
        unknown.push(variable);
    }
    Ok(unknown)
}

fn with_default(command: Command, key: &str, text: &str) -> Command {
    command
        .mut_args(|flag| {
            if flag.get_id() == key { flag.default_value(text.to_owned()).hide_default_value(true) } else { flag }
        })
        .mut_subcommands(|subcommand| with_default(subcommand, key, text))
}

/// Braces would take over the hash slot of every key.
fn prefix(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    let is_valid = is_plain && (1..=64).contains(&text.len());
    is_valid.then(|| text.to_owned()).ok_or("must be 1 to 64 ASCII letters, digits, `-`, `_`, `.` and `:`")
}

/// Its path ends in a slash, so that `join` keeps all of it.
fn public_url(text: &str) -> Result<Url, &'static str> {
    let is_bare = |url: &Url| !url.authority().contains('@') && url.query().is_none() && url.fragment().is_none();
    let url = format!("{}/", text.trim_end_matches('/')).parse::<Url>().ok();
    url.filter(|url| ["http", "https"].contains(&url.scheme()) && is_bare(url))
        .ok_or("must be an address such as https://shop.example, with no user, query or fragment")
}

fn millis(text: &str) -> Result<Duration, &'static str> {
    let millis = text.parse().ok().filter(|millis| (10..=60_000).contains(millis));
    millis.map(Duration::from_millis).ok_or("must be a whole number from 10 to 60000")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (1..=86_400).contains(seconds));
    seconds.map(Duration::from_secs).ok_or("must be a whole number from 1 to 86400")
}
