//! Alipay on the desktop, the mobile web and in an app, with RSA2 public keys.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, Method};
use doorbuster_core::{
    Charge, ChargeId, ChargeNews, Currency, Handoff, Moment, Money, PaymentMethod, Reference, Refusal, Sum, TransferId,
    TransferNews, Trouble,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use url::Url;

use super::{
    contract::{Addresses, Call, Notice, Payer, Provider, Reply, Request, form, unreadable, unreadable_notice, url_at},
    keys::{PrivateKey, PublicKey},
    mainland::{self, beijing_time},
};

const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";
const SUCCESS: &str = "10000";
const NO_SUCH_TRADE: &str = "ACQ.TRADE_NOT_EXIST";

/// Signatures are over the fields in the order of their names.
type Fields = BTreeMap<String, String>;

pub struct Alipay {
    pub base: Url,
    pub app_id: String,
    pub seller_id: Option<String>,
    pub private_key: PrivateKey,
    pub public_key: PublicKey,
    pub addresses: Addresses,
}

/// The fields that we read, of any answer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    code: String,
    sub_code: String,
    sub_msg: String,
    out_trade_no: String,
    out_request_no: String,
    trade_no: String,
    trade_status: String,
    total_amount: Value,
    fund_change: String,
    refund_status: String,
}

impl Alipay {
    fn signed(&self, method: &str, content: &Value, more: &[(&str, String)], now: Moment) -> Fields {
        let common = [
            ("app_id", self.app_id.clone()),
            ("method", method.to_owned()),
            ("format", "json".to_owned()),
            ("charset", "utf-8".to_owned()),
            ("sign_type", "RSA2".to_owned()),
            ("timestamp", beijing_time(now, TIME_FORMAT)),
            ("version", "1.0".to_owned()),
            ("biz_content", content.to_string()),
        ];
        let mut fields: Fields =
            common.iter().chain(more).map(|(name, value)| ((*name).into(), value.clone())).collect();
        fields.insert("sign".to_owned(), self.private_key.sign(&signed_text(&fields)));
        fields
    }

    fn gateway(&self, query: &Fields) -> Url {
        url_at(&self.base, &format!("/gateway.do?{}", form(query)))
    }

    /// `read` gets a success or "no such trade", and never the answer about another trade.
    fn call<T>(
        &self,
        method: &'static str,
        content: &Value,
        now: Moment,
        read: impl FnOnce(Answer) -> Result<T, Trouble> + Send + 'static,
    ) -> Call<'_, T> {
        // The gateway takes the charset from the query alone.
        let mut query = self.signed(method, content, &[], now);
        let body = form(query.remove_entry("biz_content"));
        let headers = vec![("content-type", "application/x-www-form-urlencoded;charset=utf-8".to_owned())];
        let trade = content["out_trade_no"].clone();
        Call::send(Request { method: Method::POST, url: self.gateway(&query), headers, body }, move |reply| {
            let answer = self.read_answer(method, reply)?;
            if !answer.out_trade_no.is_empty() && trade != answer.out_trade_no {
                return Err(unreadable("it is about another trade"));
            }
            read(answer)
        })
    }

    /// The signature is over the answer's text as it came. Only the gateway's own refusals may have none.
    fn read_answer(&self, method: &str, reply: &Reply) -> Result<Answer, Trouble> {
        if !reply.status.is_success() {
            return Err(reply.trouble("no answer of Alipay's"));
        }
        let parts: BTreeMap<String, Box<RawValue>> = reply.json()?;
        let text = parts.get(&format!("{}_response", method.replace('.', "_"))).or_else(|| parts.get("error_response"));
        let text = text.ok_or_else(|| unreadable("it has no response"))?.get();
        let answer: Answer = serde_json::from_str(text).map_err(unreadable)?;
        if answer.code != SUCCESS && answer.sub_code != NO_SUCH_TRADE {
            let reason = format!("the provider answered {} {}: {}", answer.code, answer.sub_code, answer.sub_msg);
            let may_pass =
                ["20000", "40005"].contains(&answer.code.as_str()) || answer.sub_code.ends_with("SYSTEM_ERROR");
            return Err(if may_pass { Trouble::Silent(reason) } else { Trouble::Refused(reason) });
        }
        let signature: Option<String> = parts.get("sign").and_then(|sign| serde_json::from_str(sign.get()).ok());
        if !signature.is_some_and(|signature| self.public_key.verifies(text.as_bytes(), &signature)) {
            return Err(Trouble::Refused("the answer's signature does not fit --alipay-public-key".to_owned()));
        }
        Ok(answer)
    }

    fn query_trade<T>(
        &self,
        trade: &str,
        now: Moment,
        read: impl FnOnce(Answer) -> Result<T, Trouble> + Send + 'static,
    ) -> Call<'_, T> {
        self.call("alipay.trade.query", &json!({"out_trade_no": trade}), now, read)
    }
}

impl Provider for Alipay {
    fn check_currency(&self, currency: Currency) -> Result<(), String> {
        mainland::check_currency(currency)
    }

    fn check_sum(&self, sum: Sum) -> Result<(), String> {
        mainland::check_sum(sum)
    }

    fn check_keys(&self, now: Moment) -> Call<'_, ()> {
        self.query_trade("doorbuster_key_check", now, |_| Ok(()))
    }

    /// The buyer carries the signed request, so Alipay has no trade until they scan or sign in.
    fn open<'a>(&'a self, charge: &'a Charge, payer: &'a Payer, now: Moment) -> Call<'a, ChargeNews> {
        let (method, product) = match charge.method {
            PaymentMethod::AlipayApp => ("alipay.trade.app.pay", "QUICK_MSECURITY_PAY"),
            PaymentMethod::AlipayMobile => ("alipay.trade.wap.pay", "QUICK_WAP_WAY"),
            _ => ("alipay.trade.page.pay", "FAST_INSTANT_TRADE_PAY"),
        };
        let content = json!({
            "out_trade_no": charge.reference,
            "total_amount": charge.currency.major_units(charge.amount),
            "subject": mainland::title(charge),
            "product_code": product,
            "time_expire": beijing_time(charge.lapses_at, TIME_FORMAT),
        });
        let notify_url = ("notify_url", self.addresses.notifications(charge.method));
        let handoff = if charge.method == PaymentMethod::AlipayApp {
            let order = form(self.signed(method, &content, &[notify_url], now));
            Handoff::Parameters([("orderStr".to_owned(), order)].into())
        } else {
            let addresses = [notify_url, ("return_url", self.addresses.way_back(&payer.order))];
            Handoff::Redirect(self.gateway(&self.signed(method, &content, &addresses, now)).into())
        };
        Call::Known(Ok(ChargeNews::Ready { handoff, session: None }))
    }

    fn query(&self, charge: &Charge, now: Moment) -> Call<'_, ChargeNews> {
        self.query_trade(&charge.reference.to_string(), now, |answer| {
            if answer.code != SUCCESS {
                return Ok(ChargeNews::Absent);
            }
            let yuan = answer.total_amount.as_str().map_or_else(|| answer.total_amount.to_string(), str::to_owned);
            news(&answer.trade_status, &yuan, &answer.trade_no)
                .ok_or_else(|| unreadable("it has no amount or trade_no"))
        })
    }

    fn close(&self, charge: &Charge, now: Moment) -> Call<'_, ChargeNews> {
        self.call("alipay.trade.close", &json!({"out_trade_no": charge.reference}), now, |answer| {
            Ok(if answer.code == SUCCESS { ChargeNews::Closed } else { ChargeNews::Absent })
        })
    }

    fn refund(&self, charge: &Charge, id: TransferId, amount: Money, now: Moment) -> Call<'_, TransferNews> {
        let yuan = charge.currency.major_units(amount);
        let content = json!({"out_trade_no": charge.reference, "out_request_no": id, "refund_amount": yuan});
        self.call("alipay.trade.refund", &content, now, |answer| match (&*answer.code, &*answer.fund_change) {
            (SUCCESS, "Y") => Ok(TransferNews::Succeeded),
            // Success alone says only that the request was taken.
            (SUCCESS, _) => Ok(TransferNews::Pending),
            _ => Err(Trouble::Refused("the provider has no such trade".to_owned())),
        })
    }

    fn query_refund(&self, charge: &Charge, id: TransferId, now: Moment) -> Call<'_, Option<TransferNews>> {
        let content = json!({"out_trade_no": charge.reference, "out_request_no": id});
        self.call("alipay.trade.fastpay.refund.query", &content, now, move |answer| {
            let is_done = answer.refund_status == "REFUND_SUCCESS" && answer.out_request_no == id.to_string();
            Ok(is_done.then_some(TransferNews::Succeeded))
        })
    }

    fn read_notice(&self, _: &HeaderMap, body: &[u8], _: Moment) -> Result<Notice, Refusal> {
        let mut fields: Fields = form_urlencoded::parse(body).into_owned().collect();
        let signature = fields.remove("sign").unwrap_or_default();
        fields.remove("sign_type");
        if !self.public_key.verifies(signed_text(&fields).as_bytes(), &signature) {
            return Err(Refusal::Unauthorized("the notification's `sign` is wrong"));
        }
        // One key of Alipay's may sign for many merchants.
        let field = |name: &str| fields.get(name).map_or("", String::as_str);
        if field("app_id") != self.app_id || self.seller_id.as_ref().is_some_and(|seller| field("seller_id") != seller)
        {
            return Err(Refusal::Forbidden("the notification is for another app or seller"));
        }
        let Ok(id) = field("out_trade_no").parse::<ChargeId>() else { return Ok(Notice::Other) };
        match news(field("trade_status"), field("total_amount"), field("trade_no")) {
            Some(ChargeNews::Waiting) => Ok(Notice::Other),
            Some(news) => Ok(Notice::Charge(id, news)),
            None => Err(unreadable_notice("it has no total_amount or trade_no")),
        }
    }
}

fn signed_text(fields: &Fields) -> String {
    fields.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

fn news(trade_status: &str, yuan: &str, trade_no: &str) -> Option<ChargeNews> {
    Some(match trade_status {
        "TRADE_SUCCESS" | "TRADE_FINISHED" => {
            let sum = Sum { amount: fen(yuan)?, currency: "CNY".parse().ok()? };
            ChargeNews::Paid { sum, transaction: trade_no.parse::<Reference>().ok()? }
        }
        "TRADE_CLOSED" => ChargeNews::Closed,
        _ => ChargeNews::Waiting,
    })
}

/// With no floating point, which would make 19.99 yuan 1,998 fen.
fn fen(yuan: &str) -> Option<Money> {
    let (whole, fraction) = yuan.split_once('.').unwrap_or((yuan, ""));
    let is_plain = !whole.is_empty() && fraction.len() <= 2 && whole.bytes().all(|byte| byte.is_ascii_digit());
    is_plain.then(|| format!("{whole}{fraction:0<2}"))?.parse::<i64>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yuan_become_fen_exactly_or_not_at_all() {
        let read = |yuan| fen(yuan).map(Money::get);
        assert_eq!(["19.99", "0.01", "5", "5.5"].map(read), [1999, 1, 500, 550].map(Some));
        assert_eq!(["", "1.999", "-1.00", "1e2", "1.-5", ".5"].map(read), [None; 6]);
    }
}
