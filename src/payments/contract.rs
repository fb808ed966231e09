//! What a provider must do: build requests and read replies. It sends nothing and reads no clock.

use async_trait::async_trait;
use axum::http::{HeaderMap, Method, StatusCode};
use doorbuster_core::{
    Charge, ChargeId, ChargeNews, Currency, Moment, Money, Order, PaymentMethod, Refusal, Sum, TransferId,
    TransferNews, Trouble,
};
use serde::de::DeserializeOwned;
use url::Url;

/// A notification that was signed longer ago, or later, is a replay.
const NOTICE_AGE_MAX_SECONDS: u64 = 300;

/// Every call may be made again, by any node, with the effect of one.
pub trait Provider: Send + Sync {
    /// Fails with words that follow the provider's name.
    fn check_currency(&self, currency: Currency) -> Result<(), String>;

    /// Likewise, for a currency that it takes.
    fn check_sum(&self, sum: Sum) -> Result<(), String>;

    /// Changes nothing, and is refused if a key is wrong.
    fn check_keys(&self, now: Moment) -> Call<'_, ()>;

    /// Gives `Ready`, or `Absent` if this charge can never be opened and must give way to another.
    fn open<'a>(&'a self, charge: &'a Charge, payer: &'a Payer, now: Moment) -> Call<'a, ChargeNews>;

    fn query(&self, charge: &Charge, now: Moment) -> Call<'_, ChargeNews>;

    /// Gives `Closed` or `Absent`. Only a query tells why it was refused.
    fn close(&self, charge: &Charge, now: Moment) -> Call<'_, ChargeNews>;

    fn refund(&self, charge: &Charge, id: TransferId, amount: Money, now: Moment) -> Call<'_, TransferNews>;

    /// Gives `None` if the provider has no such refund.
    fn query_refund(&self, charge: &Charge, id: TransferId, now: Moment) -> Call<'_, Option<TransferNews>>;

    /// Checks the signature and the merchant. The core checks the rest.
    fn read_notice(&self, headers: &HeaderMap, body: &[u8], now: Moment) -> Result<Notice, Refusal>;
}

#[async_trait]
pub trait Sender: Send + Sync {
    async fn send(&self, request: Request) -> Result<Reply, Trouble>;
}

pub type Reader<'a, T> = Box<dyn FnOnce(&Reply) -> Result<T, Trouble> + Send + 'a>;

pub enum Call<'a, T> {
    /// The provider need not be asked.
    Known(Result<T, Trouble>),
    Send(Box<Request>, Reader<'a, T>),
}

/// It carries credentials, so it is not `Debug`.
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// What some methods must be told of the buyer.
#[derive(Clone, Debug)]
pub struct Payer {
    pub order: Order,
    pub address: std::net::IpAddr,
    pub openid: Option<String>,
}

/// What a provider said unasked.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Charge(ChargeId, ChargeNews),
    /// Such notices come in any order, so the provider is asked how it stands now.
    Transfer(TransferId),
    /// Genuine, and about something else on the merchant's account.
    Other,
}

/// Where providers and their buyers reach this server.
#[derive(Clone)]
pub struct Addresses(pub Url);

impl<'a, T> Call<'a, T> {
    pub fn send(request: Request, read: impl FnOnce(&Reply) -> Result<T, Trouble> + Send + 'a) -> Self {
        Self::Send(Box::new(request), Box::new(read))
    }
}

impl Reply {
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, Trouble> {
        serde_json::from_slice(&self.body).map_err(unreadable)
    }

    /// For a status that is not a success.
    pub(super) fn trouble(&self, detail: &str) -> Trouble {
        let reason = format!("the provider answered {}: {detail:.200}", self.status.as_u16());
        let may_pass = self.status.is_server_error() || [408, 409, 429].contains(&self.status.as_u16());
        if may_pass { Trouble::Silent(reason) } else { Trouble::Refused(reason) }
    }
}

impl Addresses {
    pub(super) fn notifications(&self, method: PaymentMethod) -> String {
        format!("{}v1/payments/{}/notifications", self.0, method.provider())
    }

    pub(super) fn way_back(&self, order: &Order) -> String {
        way_back(self.0.as_str(), order)
    }
}

/// It leads on to the sale's `return_url`, so that a repeated request is the same even if that has changed.
pub(super) fn way_back(root: &str, order: &Order) -> String {
    format!("{root}pay/return/{}/{}", order.sale, order.checkout_id())
}

pub(super) fn unreadable(reason: impl std::fmt::Display) -> Trouble {
    Trouble::Silent(format!("the provider's answer cannot be read: {reason}"))
}

pub(super) fn unreadable_notice(reason: impl std::fmt::Display) -> Refusal {
    Refusal::invalid("body", format!("is not a notification: {reason}"))
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(super) fn check_fresh(signed_at_seconds: &str, now: Moment) -> Result<(), Refusal> {
    let is_fresh = |signed_at: i64| signed_at.abs_diff(now.millis() / 1000) <= NOTICE_AGE_MAX_SECONDS;
    let fresh = signed_at_seconds.parse().is_ok_and(is_fresh).then_some(());
    fresh.ok_or(Refusal::Unauthorized("the notification was not signed within five minutes of now"))
}

pub(super) fn form<Name: AsRef<str>, Value: AsRef<str>>(fields: impl IntoIterator<Item = (Name, Value)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// `path` may have a query. A base's own path is kept, for a proxy.
pub(super) fn url_at(base: &Url, path: &str) -> Url {
    format!("{}{path}", base.as_str().trim_end_matches('/')).parse().expect("a path leaves an address valid")
}
