//! Finds the primary, or the cluster, behind the configured URLs.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, bail, ensure};
use redis::{
    AsyncConnectionConfig, Client, FromRedisValue, ScriptInvocation, Value, aio::MultiplexedConnection,
    cluster::ClusterClient, cluster_async::ClusterConnection,
};
use url::Url;

use crate::backends::circuit::{first_that_serves, within};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub(super) struct Target {
    /// With the data servers' credentials and database, and no parameters.
    urls: Vec<Url>,
    /// Set where the URLs name sentinels.
    sentinel: Option<Sentinel>,
}

struct Sentinel {
    primary_name: String,
    password: Option<String>,
}

impl Target {
    pub fn new(urls: &[Url]) -> anyhow::Result<Self> {
        let (mut primary_name, mut password, mut urls) = (None, None, urls.to_vec());
        for url in &mut urls {
            ensure!(["redis", "rediss"].contains(&url.scheme()), "the URL must start with redis:// or rediss://");
            for (name, value) in url.query_pairs() {
                match name.as_ref() {
                    "sentinel" => primary_name = Some(value.into_owned()),
                    "sentinel_password" => password = Some(value.into_owned()),
                    _ => bail!("`{name}` is not among the URL's parameters: sentinel, sentinel_password"),
                }
            }
            url.set_query(None);
        }
        Ok(Self { urls, sentinel: primary_name.map(|primary_name| Sentinel { primary_name, password }) })
    }

    /// Sentinels are asked afresh each time, since a connection is only ever replaced after a failure.
    pub async fn connect(&self) -> anyhow::Result<Connection> {
        first_that_serves(self.urls.iter(), |url| within(CONNECT_TIME_MAX, self.connect_through(url))).await
    }

    async fn connect_through(&self, url: &Url) -> anyhow::Result<Connection> {
        let url = match &self.sentinel {
            Some(sentinel) => &sentinel.find_primary(url).await?,
            None => url,
        };
        let mut connection = open(url).await?;
        let hello = redis::cmd("HELLO").arg(2).query_async::<HashMap<String, Value>>(&mut connection).await;
        let hello = hello.map_err(|error| match error.code() {
            Some("NOAUTH") => anyhow::anyhow!("the server wants a password"),
            _ if error.to_string().contains("unknown command") => anyhow::anyhow!("Redis 6 or later is needed"),
            _ => error.into(),
        })?;
        let fact =
            |name| hello.get(name).and_then(|value| String::from_redis_value_ref(value).ok()).unwrap_or_default();
        match (fact("mode").as_str(), fact("role").as_str()) {
            ("cluster", _) => {
                let cluster = ClusterClient::builder([url.as_str()]).retries(2).min_retry_wait(10).max_retry_wait(50);
                Ok(Connection::Cluster(cluster.build()?.get_async_connection().await?))
            }
            ("sentinel", _) => bail!("this is a sentinel: add ?sentinel=NAME to the URL, with the primary's name"),
            (_, "replica") => bail!("this server is a replica, and the primary is needed"),
            _ => Ok(Connection::Single(connection)),
        }
    }
}

impl Sentinel {
    async fn find_primary(&self, url: &Url) -> anyhow::Result<Url> {
        let no_host = |()| anyhow::anyhow!("the URL has no host");
        let mut sentinel = url.clone();
        sentinel.set_path("");
        let password = self.password.as_ref().map(|password| password.replace('%', "%25"));
        sentinel.set_username("").and_then(|()| sentinel.set_password(password.as_deref())).map_err(no_host)?;

        let mut question = redis::cmd("SENTINEL");
        question.arg("GET-MASTER-ADDR-BY-NAME").arg(&self.primary_name);
        let found: Option<(String, u16)> = question.query_async(&mut open(&sentinel).await?).await?;
        let (host, port) =
            found.with_context(|| format!("the sentinel knows no primary named {}", self.primary_name))?;
        let mut primary = url.clone();
        primary.set_host(Some(&if host.contains(':') { format!("[{host}]") } else { host }))?;
        primary.set_port(Some(port)).map_err(no_host)?;
        Ok(primary)
    }
}

impl Connection {
    /// Loads the script if the server has lost it.
    pub async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> anyhow::Result<T> {
        Ok(match self.clone() {
            Self::Single(mut connection) => script.invoke_async(&mut connection).await?,
            Self::Cluster(mut connection) => script.invoke_async(&mut connection).await?,
        })
    }
}

async fn open(url: &Url) -> anyhow::Result<MultiplexedConnection> {
    // The circuit sets the deadlines.
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    Ok(Client::open(url.as_str())?.get_multiplexed_async_connection_with_config(&config).await?)
}
