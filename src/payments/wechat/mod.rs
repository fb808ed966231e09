//! WeChat Pay v3 for a direct merchant: Native, H5, app and JSAPI.

mod signing;

use axum::http::{HeaderMap, Method};
use doorbuster_core::{
    Charge, ChargeNews, Currency, Handoff, Moment, Money, PaymentMethod, Reference, Refusal, Sum, TransferId,
    TransferNews, Trouble,
};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

pub use self::signing::{ApiV3Key, WechatKeys};
use self::signing::{Resource, stamp};
use super::{
    contract::{
        Addresses, Call, Notice, Payer, Provider, Reply, Request, check_fresh, form, header, unreadable,
        unreadable_notice, url_at,
    },
    mainland::{self, beijing_time},
};

const TRADES: &str = "/v3/pay/transactions";
const REFUNDS: &str = "/v3/refund/domestic/refunds";

pub struct Wechat {
    pub base: Url,
    pub app_id: String,
    /// A mobile app has an id of its own.
    pub mobile_app_id: String,
    pub keys: WechatKeys,
    pub addresses: Addresses,
}

#[derive(Deserialize)]
struct Trade {
    out_trade_no: String,
    trade_state: String,
    transaction_id: Option<String>,
    amount: Option<Amount>,
}

/// `total` is before WeChat's own vouchers, and is what the merchant is paid.
#[derive(Deserialize)]
struct Amount {
    total: Option<Money>,
    currency: Option<Currency>,
}

#[derive(Deserialize)]
struct Notification {
    event_type: String,
    resource: Resource,
}

impl Wechat {
    /// `read` gets `None` where WeChat Pay has no such order or refund, and `null` for an answer with no body.
    fn call<'a, T>(
        &'a self,
        path: &str,
        body: Option<Value>,
        now: Moment,
        read: impl FnOnce(Option<Value>) -> Result<T, Trouble> + Send + 'a,
    ) -> Call<'a, T> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let (url, body) = (url_at(&self.base, path), body.map(|body| body.to_string()).unwrap_or_default());
        let headers = self.keys.headers(&method, path, &body, now);
        Call::send(Request { method, url, headers, body }, |reply| read(self.read_answer(reply)?))
    }

    fn read_answer(&self, reply: &Reply) -> Result<Option<Value>, Trouble> {
        let signature = header(&reply.headers, "wechatpay-signature");
        // Some refusals are not signed.
        if (reply.status.is_success() || !signature.is_empty()) && !self.keys.is_genuine(&reply.headers, &reply.body) {
            let reason = "the answer's signature does not fit --wechat-public-key and its id".to_owned();
            // WeChat Pay spoils a few signatures, to see that they are checked.
            return Err(if signature.contains("SIGNTEST") {
                Trouble::Silent(reason)
            } else {
                Trouble::Refused(reason)
            });
        }
        let answer: Value = reply.json().unwrap_or_default();
        let [code, message] = ["code", "message"].map(|field| answer[field].as_str().unwrap_or_default());
        match reply.status.as_u16() {
            200..300 => Ok(Some(answer)),
            404 if code.contains("EXIST") => Ok(None),
            _ => Err(reply.trouble(&format!("{code} {message}"))),
        }
    }

    fn trade_path(&self, trade: &str) -> String {
        format!("{TRADES}/out-trade-no/{trade}?mchid={}", self.keys.merchant_id)
    }

    fn app_id(&self, method: PaymentMethod) -> &str {
        if method == PaymentMethod::WechatApp { &self.mobile_app_id } else { &self.app_id }
    }

    fn handoff(&self, method: PaymentMethod, answer: &Value, payer: &Payer, now: Moment) -> Option<Handoff> {
        let (app_id, (time, nonce)) = (self.app_id(method), stamp(now));
        let parameters = |pairs: &[(&str, &str)]| {
            Handoff::Parameters(pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect())
        };
        Some(match method {
            PaymentMethod::WechatH5 => {
                let way_back = form([("redirect_url", self.addresses.way_back(&payer.order))]);
                Handoff::Redirect(format!("{}&{way_back}", answer["h5_url"].as_str()?))
            }
            PaymentMethod::WechatApp => {
                let prepay_id = answer["prepay_id"].as_str()?;
                parameters(&[
                    ("appId", app_id),
                    ("partnerId", &self.keys.merchant_id),
                    ("prepayId", prepay_id),
                    ("packageValue", "Sign=WXPay"),
                    ("nonceStr", &nonce),
                    ("timeStamp", &time),
                    ("sign", &self.keys.sign_lines(&[app_id, &time, &nonce, prepay_id])),
                ])
            }
            PaymentMethod::WechatJsapi => {
                let package = format!("prepay_id={}", answer["prepay_id"].as_str()?);
                parameters(&[
                    ("appId", app_id),
                    ("timeStamp", &time),
                    ("nonceStr", &nonce),
                    ("package", &package),
                    ("signType", "RSA"),
                    ("paySign", &self.keys.sign_lines(&[app_id, &time, &nonce, &package])),
                ])
            }
            _ => Handoff::QrCode(answer["code_url"].as_str()?.to_owned()),
        })
    }
}

impl Provider for Wechat {
    fn check_currency(&self, currency: Currency) -> Result<(), String> {
        mainland::check_currency(currency)
    }

    fn check_sum(&self, sum: Sum) -> Result<(), String> {
        mainland::check_sum(sum)
    }

    fn check_keys(&self, now: Moment) -> Call<'_, ()> {
        self.call(&self.trade_path("doorbuster_key_check"), None, now, |_| Ok(()))
    }

    fn open<'a>(&'a self, charge: &'a Charge, payer: &'a Payer, now: Moment) -> Call<'a, ChargeNews> {
        let mut order = json!({
            "appid": self.app_id(charge.method),
            "mchid": self.keys.merchant_id,
            "description": mainland::title(charge),
            "out_trade_no": charge.reference,
            "time_expire": beijing_time(charge.lapses_at, "%Y-%m-%dT%H:%M:%S+08:00"),
            "notify_url": self.addresses.notifications(charge.method),
            "amount": {"total": charge.amount, "currency": charge.currency},
        });
        let kind = match charge.method {
            PaymentMethod::WechatH5 => {
                order["scene_info"] = json!({"payer_client_ip": payer.address, "h5_info": {"type": "Wap"}});
                "h5"
            }
            PaymentMethod::WechatJsapi => {
                order["payer"] = json!({"openid": payer.openid});
                "jsapi"
            }
            PaymentMethod::WechatApp => "app",
            _ => "native",
        };
        self.call(&format!("{TRADES}/{kind}"), Some(order), now, move |answer| {
            let handoff = answer.and_then(|answer| self.handoff(charge.method, &answer, payer, now));
            Ok(ChargeNews::Ready { handoff: handoff.ok_or_else(|| unreadable("it has no way to pay"))?, session: None })
        })
    }

    fn query(&self, charge: &Charge, now: Moment) -> Call<'_, ChargeNews> {
        let name = charge.reference.to_string();
        self.call(&self.trade_path(&name), None, now, move |answer| {
            let Some(answer) = answer else { return Ok(ChargeNews::Absent) };
            let trade: Trade = serde_json::from_value(answer).map_err(unreadable)?;
            if trade.out_trade_no == name { trade.news() } else { Err(unreadable("it is about another trade")) }
        })
    }

    fn close(&self, charge: &Charge, now: Moment) -> Call<'_, ChargeNews> {
        let path = format!("{TRADES}/out-trade-no/{}/close", charge.reference);
        self.call(&path, Some(json!({"mchid": self.keys.merchant_id})), now, |answer| {
            Ok(answer.map_or(ChargeNews::Absent, |_| ChargeNews::Closed))
        })
    }

    fn refund(&self, charge: &Charge, id: TransferId, amount: Money, now: Moment) -> Call<'_, TransferNews> {
        let refund = json!({
            "out_trade_no": charge.reference,
            "out_refund_no": id,
            "notify_url": self.addresses.notifications(charge.method),
            "amount": {"refund": amount, "total": charge.amount, "currency": charge.currency},
        });
        self.call(REFUNDS, Some(refund), now, |answer| {
            refund_news(&answer.ok_or_else(|| Trouble::Refused("the provider has no such trade".to_owned()))?)
        })
    }

    fn query_refund(&self, _: &Charge, id: TransferId, now: Moment) -> Call<'_, Option<TransferNews>> {
        self.call(&format!("{REFUNDS}/{id}"), None, now, |answer| answer.as_ref().map(refund_news).transpose())
    }

    fn read_notice(&self, headers: &HeaderMap, body: &[u8], now: Moment) -> Result<Notice, Refusal> {
        if !self.keys.is_genuine(headers, body) {
            return Err(Refusal::Unauthorized("the notification's Wechatpay-Signature or Wechatpay-Serial is wrong"));
        }
        check_fresh(header(headers, "wechatpay-timestamp"), now)?;
        let Notification { event_type, resource } = serde_json::from_slice(body).map_err(unreadable_notice)?;
        let plain = self.keys.api_v3_key.decrypt(resource);
        let plain = plain.ok_or(Refusal::Unauthorized("the notification does not fit --wechat-api-v3-key"))?;
        let subject: Value = serde_json::from_slice(&plain).map_err(unreadable_notice)?;
        // A refund's notification names no app.
        let is_our_app = subject["appid"].as_str().is_none_or(|id| id == self.app_id || id == self.mobile_app_id);
        if subject["mchid"] != self.keys.merchant_id || !is_our_app {
            return Err(Refusal::Forbidden("the notification is for another merchant or app"));
        }
        let name = |field: &str| subject[field].as_str().unwrap_or_default();
        if event_type.starts_with("REFUND.") {
            return Ok(name("out_refund_no").parse().map_or(Notice::Other, Notice::Transfer));
        }
        let Ok(id) = name("out_trade_no").parse() else { return Ok(Notice::Other) };
        let trade: Trade = serde_json::from_value(subject).map_err(unreadable_notice)?;
        Ok(match trade.news().map_err(unreadable_notice)? {
            ChargeNews::Waiting => Notice::Other,
            news => Notice::Charge(id, news),
        })
    }
}

impl Trade {
    fn news(self) -> Result<ChargeNews, Trouble> {
        let paid = || {
            let Amount { total, currency } = self.amount.as_ref()?;
            let sum = Sum { amount: (*total)?, currency: currency.or("CNY".parse().ok())? };
            Some(ChargeNews::Paid { sum, transaction: self.transaction_id.as_ref()?.parse::<Reference>().ok()? })
        };
        match self.trade_state.as_str() {
            "SUCCESS" | "REFUND" => paid().ok_or_else(|| unreadable("it has no amount or transaction_id")),
            "CLOSED" | "REVOKED" => Ok(ChargeNews::Closed),
            _ => Ok(ChargeNews::Waiting),
        }
    }
}

fn refund_news(refund: &Value) -> Result<TransferNews, Trouble> {
    match refund["status"].as_str() {
        Some("SUCCESS") => Ok(TransferNews::Succeeded),
        Some("CLOSED") => Ok(TransferNews::Failed("the provider closed the refund".to_owned())),
        // It can still succeed, so it must not be replaced.
        Some("ABNORMAL") => Err(Trouble::Refused("the refund must be finished on the merchant platform".to_owned())),
        Some(_) => Ok(TransferNews::Pending),
        None => Err(unreadable("it has no status")),
    }
}
