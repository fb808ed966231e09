//! Calls a running server's admin API, for the commands that work on one.

use std::{io::Write, time::Duration};

use anyhow::{Context, bail};
use doorbuster_core::{
    BuyerId, Currency, DrawRecord, KeyName, Money, OrderId, OrderStatus, PublishedEntry, Quantity, SaleId, SaleTerms,
    Sku,
};
use doorbuster_ledger::{LogEntry, OperatorKey, SaleAudit};
use reqwest::{Method, RequestBuilder, Response, Url, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    http::{DeadLetter, IssuedKey, List, NewKey, Reindexed, Replayed, SaleCounts},
    shop::{
        exports::ExportOptions,
        imports::ImportReport,
        sheet::{Flaw, ReadOptions},
    },
};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
/// Long enough for the audit of a large sale.
const ANSWER_TIME_MAX: Duration = Duration::from_secs(300);
const RATE_LIMIT_WAITS_MAX: u32 = 10;
/// For an export or a reindex.
const BULK_TIME_MAX: Duration = Duration::from_secs(6 * 3600);

pub struct AdminClient {
    http: reqwest::Client,
    url: Url,
    key: Option<SecretString>,
}

/// The part of an order that commands read.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct OrderSummary {
    pub id: OrderId,
    pub sku: Sku,
    pub buyer: BuyerId,
    pub quantity: Quantity,
    pub amount: Money,
    pub currency: Currency,
    pub status: OrderStatus,
}

#[derive(Deserialize)]
struct Problem {
    code: String,
    detail: String,
    #[serde(default)]
    errors: Vec<Flaw>,
}

impl AdminClient {
    pub fn new(url: Url, key: SecretString) -> anyhow::Result<Self> {
        Ok(Self { key: Some(key), ..Self::without_key(url)? })
    }

    /// For what anyone may read.
    pub fn without_key(url: Url) -> anyhow::Result<Self> {
        let mut builder = reqwest::Client::builder()
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIME_MAX)
            .timeout(ANSWER_TIME_MAX);
        // A proxy from the environment would be handed the key in the clear.
        if url.scheme() == "http" {
            builder = builder.no_proxy();
        }
        Ok(Self { http: builder.build()?, url, key: None })
    }

    pub async fn create_sale(&self, terms: &SaleTerms) -> anyhow::Result<SaleCounts> {
        self.send(self.request(Method::POST, "/v1/admin/sales").json(terms)).await
    }

    pub async fn sale(&self, id: &SaleId) -> anyhow::Result<SaleCounts> {
        self.send(self.request(Method::GET, &format!("/v1/admin/sales/{id}"))).await
    }

    pub async fn sales(&self) -> anyhow::Result<Vec<SaleCounts>> {
        self.list("/v1/admin/sales").await
    }

    pub async fn start_sale_now(&self, id: &SaleId) -> anyhow::Result<SaleCounts> {
        let edit = serde_json::json!({"starts_at": null});
        self.send(self.request(Method::PATCH, &format!("/v1/admin/sales/{id}")).json(&edit)).await
    }

    pub async fn draw(&self, sale: &SaleId) -> anyhow::Result<DrawRecord> {
        self.send(self.request(Method::GET, &format!("/v1/sales/{sale}/draw"))).await
    }

    pub async fn drawn_entries(&self, sale: &SaleId) -> anyhow::Result<Vec<PublishedEntry>> {
        self.list(&format!("/v1/sales/{sale}/draw/entries")).await
    }

    pub async fn end_sale(&self, id: &SaleId) -> anyhow::Result<SaleCounts> {
        self.send(self.request(Method::POST, &format!("/v1/admin/sales/{id}/end"))).await
    }

    pub async fn orders(&self, sale: &SaleId) -> anyhow::Result<Vec<OrderSummary>> {
        self.list(&format!("/v1/admin/sales/{sale}/orders")).await
    }

    pub async fn audit(&self, sale: &SaleId) -> anyhow::Result<SaleAudit> {
        self.send(self.request(Method::GET, &format!("/v1/admin/sales/{sale}/audit"))).await
    }

    pub async fn create_key(&self, new: &NewKey) -> anyhow::Result<IssuedKey> {
        self.send(self.request(Method::POST, "/v1/admin/keys").json(new)).await
    }

    pub async fn keys(&self) -> anyhow::Result<Vec<OperatorKey>> {
        self.list("/v1/admin/keys").await
    }

    pub async fn revoke_key(&self, name: &KeyName) -> anyhow::Result<OperatorKey> {
        self.send(self.request(Method::POST, &format!("/v1/admin/keys/{name}/revoke"))).await
    }

    /// The newest entries, of one key or of all.
    pub async fn log(&self, key: Option<&KeyName>, limit: u16) -> anyhow::Result<Vec<LogEntry>> {
        let path = key.map_or("/v1/admin/log".to_owned(), |key| format!("/v1/admin/keys/{key}/log"));
        Ok(self.send::<List<_>>(self.request(Method::GET, &path).query(&[("limit", limit)])).await?.data)
    }

    async fn list<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Vec<T>> {
        let (mut rows, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let request = self.request(Method::GET, path).query(&[("limit", "1000"), ("cursor", &after)]);
            let mut page: List<T> = self.send(request).await?;
            rows.append(&mut page.data);
            cursor = page.next_cursor;
        }
        Ok(rows)
    }

    /// The oldest, at most 1,000.
    pub async fn dead_letters(&self) -> anyhow::Result<Vec<DeadLetter>> {
        Ok(self.send::<List<_>>(self.request(Method::GET, "/v1/admin/dead-letters")).await?.data)
    }

    /// The oldest, at most 1,000.
    pub async fn replay_dead_letters(&self) -> anyhow::Result<Replayed> {
        self.send(self.request(Method::POST, "/v1/admin/dead-letters/replay")).await
    }

    pub async fn import(&self, path: &str, options: &ReadOptions, file: Vec<u8>) -> anyhow::Result<ImportReport> {
        self.send(self.request(Method::POST, path).query(options).body(file)).await
    }

    pub async fn export(&self, name: &str, options: &ExportOptions, out: &mut impl Write) -> anyhow::Result<()> {
        let request = self.request(Method::GET, &format!("/v1/admin/exports/{name}")).query(options);
        let mut answer = self.exchange(request.timeout(BULK_TIME_MAX)).await?;
        while let Some(chunk) = answer.chunk().await.context("the export was cut short")? {
            out.write_all(&chunk)?;
        }
        Ok(out.flush()?)
    }

    pub async fn reindex(&self) -> anyhow::Result<Reindexed> {
        self.send(self.request(Method::POST, "/v1/admin/reindex").timeout(BULK_TIME_MAX)).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url.as_str().trim_end_matches('/'));
        self.key.iter().fold(self.http.request(method, url), |request, key| request.bearer_auth(key.expose_secret()))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        self.exchange(request)
            .await?
            .json()
            .await
            .with_context(|| format!("{} did not answer as Doorbuster does", self.url))
    }

    async fn exchange(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let url = &self.url;
        let answer = send_patiently(request).await.map_err(reqwest::Error::without_url);
        let answer = answer.with_context(|| format!("no answer from {url}; is `doorbuster serve` running there?"))?;
        let status = answer.status();
        if status.is_success() {
            return Ok(answer);
        }
        match answer.json::<Problem>().await {
            Ok(Problem { code, detail, errors }) => {
                // The detail ends with the first.
                let others: String = errors.iter().skip(1).map(|flaw| format!("\n{flaw}")).collect();
                bail!("the server answered {code}: {detail}{others}")
            }
            Err(_) => bail!("{url} answered {status}, and not as Doorbuster does"),
        }
    }
}

/// The pages of a long public list come faster than one address may ask for them.
async fn send_patiently(request: RequestBuilder) -> reqwest::Result<reqwest::Response> {
    for _ in 0..RATE_LIMIT_WAITS_MAX {
        let Some(copy) = request.try_clone() else { break };
        let answer = copy.send().await?;
        if answer.status() != reqwest::StatusCode::TOO_MANY_REQUESTS || answer.url().path().contains("/admin/") {
            return Ok(answer);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    request.send().await
}
