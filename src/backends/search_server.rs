//! OpenSearch or Elasticsearch, through the REST calls that both have.
//!
//! Searches go to an alias. Behind it are numbered generations of the index, each of which records how far it has been
//! fed. Every step can be repeated, by any node, with no harm.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use doorbuster_core::Sku;
use doorbuster_ledger::{OutboxPosition, SearchEntry, TermFilter};
use reqwest::{Method, header::CONTENT_TYPE, redirect::Policy};
use serde_json::{Value, json};
use url::Url;

use super::{
    Outage,
    circuit::{Circuit, first_that_serves, within},
};

const WRITE_TIME_MAX: Duration = Duration::from_secs(60);
/// Starts the id of a product's document, so that no SKU is taken for the position.
const PRODUCT: &str = "sku:";

pub struct SearchServer {
    http: reqwest::Client,
    urls: Vec<Url>,
    alias: String,
    search_time_max: Duration,
    circuit: Circuit<Url>,
}

/// The body of a bulk request.
#[derive(Default)]
pub struct Documents(String);

impl Documents {
    /// A deleted product stays as an empty document, since the server soon forgets the version of one that is removed.
    pub fn add(&mut self, sku: &Sku, version: i64, entry: Option<&SearchEntry>) {
        let action = json!({"_id": format!("{PRODUCT}{sku}"), "version": version, "version_type": "external"});
        let document = entry.map_or(
            json!({}),
            |entry| json!({"sort_key": entry.sort_key, "terms": entry.terms.split_whitespace().collect::<Vec<_>>()}),
        );
        self.0 += &format!("{}\n{document}\n", json!({"index": action}));
    }
}

impl SearchServer {
    /// Nothing is connected yet: a node serves while this server is down.
    pub fn new(urls: Vec<Url>, namespace: &str, search_time_max: Duration) -> anyhow::Result<Self> {
        let is_web = urls.iter().all(|url| ["http", "https"].contains(&url.scheme()));
        ensure!(is_web, "the URL must start with http:// or https://");
        let http = reqwest::Client::builder().redirect(Policy::none()).no_proxy().build()?;
        let stem = namespace.to_lowercase().replace(':', "-");
        let alias = format!("{}-products", stem.trim_start_matches(['-', '_', '.']));
        let circuit = Circuit::new("the search server", urls.first().context("no URL is given")?.clone());
        Ok(Self { http, urls, alias, search_time_max, circuit })
    }

    /// Looks for a server that answers after each failure, until it is dropped.
    pub async fn keep_connected(&self) {
        let probe = |url: &Url| {
            let url = url.clone();
            within(self.search_time_max, async move {
                self.send(&url, Method::GET, &format!("{}/_doc/position", self.alias), None).await.map(|_| url.clone())
            })
        };
        self.circuit.keep(|| first_that_serves(0..self.urls.len(), |index| probe(&self.urls[index]))).await;
    }

    /// `None` while there is no index.
    pub async fn find(&self, filter: &TermFilter, after: i64, count: usize) -> Result<Option<Vec<(i64, Sku)>>, Outage> {
        let all =
            |clauses: &[Vec<String>]| clauses.iter().map(|any| json!({"terms": {"terms": any}})).collect::<Value>();
        let mut query = json!({"filter": all(&filter.must)});
        if !filter.must_not.is_empty() {
            query["must_not"] = json!({"bool": {"filter": all(&filter.must_not)}});
        }
        let search = json!({
            "query": {"bool": query}, "sort": ["sort_key"], "search_after": [after], "size": count,
            "_source": false, "track_total_hits": false,
        });
        let path = format!("{}/_search?allow_partial_search_results=false", self.alias);
        let find = |url: Arc<Url>| async move {
            let Some(answer) = self.send(&url, Method::POST, &path, Some(search.to_string())).await? else {
                return Ok(None);
            };
            let read = |hit: &Value| {
                Some((hit["sort"][0].as_i64()?, hit["_id"].as_str()?.strip_prefix(PRODUCT)?.parse().ok()?))
            };
            let hits = answer["hits"]["hits"].as_array().and_then(|hits| hits.iter().map(read).collect());
            hits.map(Some).context("its hits are not Doorbuster's")
        };
        self.circuit.call(self.search_time_max, find).await
    }

    /// The generation that searches go to, and how far it has been fed.
    pub async fn current(&self) -> anyhow::Result<Option<(u64, OutboxPosition)>> {
        let indexes = self.write(Method::GET, &format!("{}/_alias", self.alias), None).await?.unwrap_or_default();
        let mut names = indexes.as_object().into_iter().flat_map(|indexes| indexes.keys());
        let Some(generation) = names.find_map(|name| name.rsplit('-').next()?.parse().ok()) else { return Ok(None) };
        Ok(Some((generation, self.position_in(generation).await?)))
    }

    /// Creates the generation unless it exists, and says how far it has been fed.
    pub async fn begin(&self, generation: u64) -> anyhow::Result<OutboxPosition> {
        let index = json!({
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1", "sort.field": "sort_key"},
            "mappings": {
                "dynamic": false,
                "properties": {"sort_key": {"type": "long"}, "terms": {"type": "keyword", "doc_values": false}},
            },
            "aliases": {self.inlet(generation): {}},
        });
        self.write(Method::PUT, &self.index(generation), Some(index.to_string())).await?;
        self.position_in(generation).await
    }

    /// The documents can be found when this returns. One that is older than the server's is left out.
    pub async fn put(&self, generation: u64, documents: Documents, reached: &OutboxPosition) -> anyhow::Result<()> {
        let inlet = self.inlet(generation);
        if !documents.0.is_empty() {
            let path = format!("{inlet}/_bulk?require_alias=true&refresh=true&filter_path=items.*.error");
            self.write(Method::POST, &path, Some(documents.0)).await?;
        }
        let path = format!("{inlet}/_doc/position?require_alias=true");
        self.write(Method::PUT, &path, Some(json!(reached).to_string()))
            .await?
            .map(drop)
            .context("the index was dropped while it was being fed")
    }

    /// Turns searches to the generation, and drops the one before it, in one step.
    pub async fn switch_to(&self, generation: u64) -> anyhow::Result<()> {
        // Only one index can be an alias's write index, so a node that is late cannot add a second.
        let add = json!({"add": {"index": self.index(generation), "alias": self.alias, "is_write_index": true}});
        let remove = (generation > 1).then(|| json!({"remove_index": {"index": self.index(generation - 1)}}));
        let actions = json!({"actions": remove.into_iter().chain([add]).collect::<Value>()});
        self.write(Method::POST, "_aliases", Some(actions.to_string())).await.map(drop)
    }

    fn index(&self, generation: u64) -> String {
        format!("{}-{generation}", self.alias)
    }

    /// Writes go through an alias too. Sent to an index that was dropped, they would create it again.
    fn inlet(&self, generation: u64) -> String {
        format!("{}-{generation}-inlet", self.alias)
    }

    async fn position_in(&self, generation: u64) -> anyhow::Result<OutboxPosition> {
        let found = self.write(Method::GET, &format!("{}/_doc/position", self.inlet(generation)), None).await?;
        Ok(found.and_then(|mut found| serde_json::from_value(found["_source"].take()).ok()).unwrap_or_default())
    }

    /// Not through the circuit: a search that fails as two generations change places must not stop the change.
    async fn write(&self, method: Method, path: &str, body: Option<String>) -> anyhow::Result<Option<Value>> {
        let url = self.circuit.connection();
        let urls = url.as_deref().map_or(&self.urls[..], std::slice::from_ref);
        let send = |index: usize| within(WRITE_TIME_MAX, self.send(&urls[index], method.clone(), path, body.clone()));
        first_that_serves(0..urls.len(), send).await
    }

    /// `None` if the index or the document is not there.
    async fn send(&self, url: &Url, method: Method, path: &str, body: Option<String>) -> anyhow::Result<Option<Value>> {
        let mut request = self.http.request(method, format!("{}/{path}", url.as_str().trim_end_matches('/')));
        if let Some(body) = body {
            let media_type = if path.contains("/_bulk") { "application/x-ndjson" } else { "application/json" };
            request = request.header(CONTENT_TYPE, media_type).body(body);
        }
        let answer = request.send().await.map_err(reqwest::Error::without_url)?;
        let status = answer.status();
        let answer = answer.json::<Value>().await.map_err(reqwest::Error::without_url);
        let answer = answer.with_context(|| format!("it answered {status}, and not in JSON"))?;
        if status == 404 {
            return Ok(None);
        }
        let items = answer["items"].as_array().into_iter().flatten().map(|item| &item["index"]["error"]);
        let is_done_already = |error: &Value| {
            error["type"] == "resource_already_exists_exception" || error["type"] == "version_conflict_engine_exception"
        };
        if let Some(error) = items.chain([&answer["error"]]).find(|error| !error.is_null() && !is_done_already(error)) {
            bail!("it answered {status}: {}", error.get("reason").unwrap_or(error));
        }
        ensure!(status.is_success() || is_done_already(&answer["error"]), "it answered {status}");
        Ok(Some(answer))
    }
}
