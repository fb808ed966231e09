//! Stripe Checkout.

mod amounts;

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use anyhow::ensure;
use aws_lc_rs::hmac;
use axum::http::{HeaderMap, Method};
use doorbuster_core::{
    Charge, ChargeNews, Currency, Handoff, Moment, Money, Reference, Refusal, Sum, TransferId, TransferNews, Trouble,
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use url::Url;

use super::contract::{
    Addresses, Call, Notice, Payer, Provider, Reply, Request, check_fresh, form, header, unreadable, unreadable_notice,
    url_at,
};

const API_VERSION: &str = "2026-12-16.endive";
/// Our names go in metadata: anyone can set a `client_reference_id` through one of the merchant's Payment Links.
const METADATA_KEY: &str = "doorbuster";
/// A session must have 30 minutes to live whenever it is asked for, and a charge is open for up to two hours.
const SESSION_LIFE: Duration = Duration::from_secs(3 * 3600);

pub struct Stripe {
    base: Url,
    secret_key: SecretString,
    webhook_key: hmac::Key,
    is_live: bool,
    addresses: Addresses,
}

#[derive(Deserialize)]
struct Session {
    id: Reference,
    url: Option<String>,
    status: Option<String>,
    payment_status: String,
    amount_total: Option<i64>,
    currency: Option<Currency>,
    payment_intent: Option<Reference>,
}

#[derive(Deserialize)]
struct Refund {
    status: Option<String>,
    failure_reason: Option<String>,
    #[serde(flatten)]
    tagged: Tagged,
}

#[derive(Deserialize)]
struct Tagged {
    metadata: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct List<T> {
    data: Vec<T>,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    livemode: bool,
    /// Set where the event is a connected account's.
    account: Option<String>,
    data: EventData,
}

#[derive(Deserialize)]
struct EventData {
    object: Box<RawValue>,
}

impl Stripe {
    pub fn new(base: Url, secret_key: &str, webhook_secret: &str, addresses: Addresses) -> anyhow::Result<Self> {
        let is_plain = secret_key.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            is_plain && ["sk_", "rk_"].iter().any(|start| secret_key.starts_with(start)),
            "--stripe-secret-key must be a secret or restricted key, which starts with sk_ or rk_"
        );
        ensure!(
            webhook_secret.strip_prefix("whsec_").is_some_and(|rest| !rest.is_empty()),
            "--stripe-webhook-secret must be the endpoint's signing secret, which starts with whsec_"
        );
        Ok(Self {
            base,
            secret_key: secret_key.into(),
            webhook_key: hmac::Key::new(hmac::HMAC_SHA256, webhook_secret.as_bytes()),
            is_live: secret_key.contains("k_live_"),
            addresses,
        })
    }

    fn request(&self, method: Method, path: &str) -> Request {
        let headers = vec![
            ("authorization", format!("Bearer {}", self.secret_key.expose_secret())),
            ("stripe-version", API_VERSION.to_owned()),
            ("content-type", "application/x-www-form-urlencoded".to_owned()),
        ];
        Request { method, url: url_at(&self.base, path), headers, body: String::new() }
    }

    /// Makes one object under this name, however often it is sent within a day.
    fn create(&self, path: &str, name: String, fields: &[(&str, String)]) -> Request {
        let mut request = self.request(Method::POST, path);
        let tag = [(format!("metadata[{METADATA_KEY}]"), &name)];
        request.body = format!("{}&{}", form(fields.iter().cloned()), form(tag));
        request.headers.push(("idempotency-key", name));
        request
    }

    /// A session whose id was never stored was never given to the buyer.
    fn on_session(&self, charge: &Charge, method: Method, action: &str) -> Call<'_, ChargeNews> {
        let Some(id) = &charge.session else { return Call::Known(Ok(ChargeNews::Absent)) };
        let request = self.request(method, &format!("/v1/checkout/sessions/{id}{action}"));
        Call::send(request, |reply| read::<Session>(reply)?.news())
    }

    fn check_signature(&self, signatures: &str, body: &[u8], now: Moment) -> Result<(), Refusal> {
        let values = |name: &'static str| signatures.split(',').filter_map(move |pair| pair.trim().strip_prefix(name));
        let signed_at = values("t=").next().unwrap_or_default();
        let signed = [signed_at.as_bytes(), b".", body].concat();
        // There are two while a secret is being rolled.
        let mut tags = values("v1=").take(8).filter_map(|hex| const_hex::decode(hex).ok());
        if !tags.any(|tag| hmac::verify(&self.webhook_key, &signed, &tag).is_ok()) {
            return Err(Refusal::Unauthorized("the notification's Stripe-Signature is wrong"));
        }
        check_fresh(signed_at, now)
    }
}

impl Provider for Stripe {
    fn check_currency(&self, currency: Currency) -> Result<(), String> {
        amounts::check_currency(currency)
    }

    fn check_sum(&self, sum: Sum) -> Result<(), String> {
        amounts::check_sum(sum)
    }

    fn check_keys(&self, _: Moment) -> Call<'_, ()> {
        Call::send(self.request(Method::GET, "/v1/checkout/sessions?limit=1"), |reply| read::<Value>(reply).map(drop))
    }

    fn open<'a>(&'a self, charge: &'a Charge, payer: &'a Payer, _: Moment) -> Call<'a, ChargeNews> {
        let way_back = self.addresses.way_back(&payer.order);
        let fields = [
            ("mode", "payment".to_owned()),
            ("line_items[0][quantity]", "1".to_owned()),
            ("line_items[0][price_data][currency]", charge.currency.as_str().to_lowercase()),
            ("line_items[0][price_data][unit_amount]", amounts::to_units(charge.sum()).to_string()),
            ("line_items[0][price_data][product_data][name]", charge.title.as_str().chars().take(250).collect()),
            ("client_reference_id", charge.reference.checkout.to_string()),
            ("expires_at", ((charge.created_at + SESSION_LIFE).millis() / 1000).to_string()),
            ("success_url", way_back.clone()),
            ("cancel_url", way_back),
        ];
        Call::send(self.create("/v1/checkout/sessions", charge.reference.to_string(), &fields), |reply| {
            // Stripe keeps such a failure under the idempotency key, and would repeat it for the rest of the hold.
            let is_final = reply.status.is_server_error() && header(&reply.headers, "stripe-should-retry") == "false";
            if is_final && charge.session.is_none() {
                return Ok(ChargeNews::Absent);
            }
            let Session { id, url, .. } = read(reply)?;
            let handoff = Handoff::Redirect(url.ok_or_else(|| unreadable("the session has no url"))?);
            Ok(ChargeNews::Ready { handoff, session: Some(id) })
        })
    }

    fn query(&self, charge: &Charge, _: Moment) -> Call<'_, ChargeNews> {
        self.on_session(charge, Method::GET, "")
    }

    fn close(&self, charge: &Charge, _: Moment) -> Call<'_, ChargeNews> {
        self.on_session(charge, Method::POST, "/expire")
    }

    fn refund(&self, charge: &Charge, id: TransferId, amount: Money, _: Moment) -> Call<'_, TransferNews> {
        let sum = Sum { amount, currency: charge.currency };
        let units = amounts::to_units(sum);
        // Only the whole checkout was held to Stripe's units.
        if amounts::from_units(units, sum.currency) != Some(sum) {
            let reason = format!("stripe has no unit small enough to refund {}", sum.currency.display(amount));
            return Call::Known(Err(Trouble::Refused(reason)));
        }
        let fields = [("payment_intent", payment_intent(charge)), ("amount", units.to_string())];
        Call::send(self.create("/v1/refunds", id.to_string(), &fields), |reply| read(reply).map(Refund::news))
    }

    fn query_refund(&self, charge: &Charge, id: TransferId, _: Moment) -> Call<'_, Option<TransferNews>> {
        let path = format!("/v1/refunds?limit=100&{}", form([("payment_intent", payment_intent(charge))]));
        Call::send(self.request(Method::GET, &path), move |reply| {
            let mut refunds = read::<List<Refund>>(reply)?.data.into_iter();
            Ok(refunds.find(|refund| refund.tagged.name() == Some(id)).map(Refund::news))
        })
    }

    fn read_notice(&self, headers: &HeaderMap, body: &[u8], now: Moment) -> Result<Notice, Refusal> {
        self.check_signature(header(headers, "stripe-signature"), body, now)?;
        let event: Event = serde_json::from_slice(body).map_err(unreadable_notice)?;
        if event.livemode != self.is_live || event.account.is_some() {
            return Ok(Notice::Other);
        }
        let object = event.data.object.get();
        let tagged = || serde_json::from_str::<Tagged>(object).map_err(unreadable_notice);
        if event.r#type.starts_with("refund.") {
            return Ok(tagged()?.name().map_or(Notice::Other, Notice::Transfer));
        }
        let Some(what) = event.r#type.strip_prefix("checkout.session.") else { return Ok(Notice::Other) };
        let Some(id) = tagged()?.name() else { return Ok(Notice::Other) };
        let session: Session = serde_json::from_str(object).map_err(unreadable_notice)?;
        Ok(match session.news().map_err(unreadable_notice)? {
            news @ (ChargeNews::Paid { .. } | ChargeNews::Closed) => Notice::Charge(id, news),
            _ if what == "async_payment_failed" => Notice::Charge(id, ChargeNews::Closed),
            _ => Notice::Other,
        })
    }
}

impl Session {
    /// A bank debit completes its session days before it is paid.
    fn news(self) -> Result<ChargeNews, Trouble> {
        Ok(match (self.payment_status.as_str(), self.status.as_deref()) {
            ("paid", _) => {
                let sum = self.amount_total.zip(self.currency).and_then(|(units, of)| amounts::from_units(units, of));
                let paid = sum.zip(self.payment_intent).map(|(sum, transaction)| ChargeNews::Paid { sum, transaction });
                paid.ok_or_else(|| unreadable("a paid session lacks its amount or its payment_intent"))?
            }
            (_, Some("expired")) => ChargeNews::Closed,
            (_, Some("complete")) => ChargeNews::Unclosable,
            _ => ChargeNews::Waiting,
        })
    }
}

impl Refund {
    fn news(self) -> TransferNews {
        match self.status.as_deref() {
            Some("succeeded") => TransferNews::Succeeded,
            Some(status @ ("failed" | "canceled")) => {
                TransferNews::Failed(format!("the refund failed: {}", self.failure_reason.as_deref().unwrap_or(status)))
            }
            _ => TransferNews::Pending,
        }
    }
}

impl Tagged {
    fn name<T: FromStr>(&self) -> Option<T> {
        self.metadata.as_ref()?.get(METADATA_KEY)?.parse().ok()
    }
}

fn payment_intent(charge: &Charge) -> String {
    charge.transaction.as_ref().map(Reference::to_string).unwrap_or_default()
}

fn read<T: DeserializeOwned>(reply: &Reply) -> Result<T, Trouble> {
    if reply.status.is_success() {
        return reply.json();
    }
    let answer: Value = reply.json().unwrap_or_default();
    // Stripe's own words would quote part of the key.
    let message = if reply.status == 401 { Some("the key is not valid") } else { answer["error"]["message"].as_str() };
    Err(reply.trouble(message.unwrap_or_default()))
}
