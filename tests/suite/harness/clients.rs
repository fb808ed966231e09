//! A server's address, and the buyers and operator who call it.

use std::{collections::BTreeMap, net::SocketAddr};

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster_core::{Moment, OrderId};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Answer, Call, PATIENCE, eventually};

pub const ADMIN_KEY: &str = "the-admin-key-of-the-tests";
pub const TOKEN_SECRET: &str = "the-token-secret-of-the-tests-0123456789";
/// Each case has a ledger of its own, so all can give their sale this id.
pub const SALE: &str = "drop";
/// The year 2100.
const FAR_FUTURE_SECONDS: i64 = 4_102_444_800;
/// Far below the usual limit of 1,024 open files, with several tests running.
pub const REQUESTS_AT_ONCE: usize = 48;

#[derive(Clone)]
pub struct Site {
    pub address: SocketAddr,
    pub(super) http: reqwest::Client,
}

pub struct Buyer {
    site: Site,
    pub token: String,
}

pub struct Operator {
    site: Site,
}

/// The orders that a crowd won, and how often it met each refusal.
#[derive(Debug, Default)]
pub struct Tally {
    pub won: Vec<OrderId>,
    pub refused: BTreeMap<String, usize>,
}

/// [`SALE`], with one `phone` at 5.00 USD, as `changes` alters it.
pub fn terms(stock: impl Into<Value>, changes: Value) -> Value {
    let item = json!({"sku": "phone", "price": 500, "stock": stock.into()});
    let mut terms = json!({"id": SALE, "name": "The drop", "currency": "USD", "items": [item]});
    let Value::Object(changes) = changes else { panic!("changes are an object") };
    terms.as_object_mut().unwrap().extend(changes);
    terms
}

/// Signs as a shop would, with none of the product's code.
pub fn sign(header: &Value, claims: &Value, secret: &str) -> String {
    let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), signed.as_bytes());
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
}

pub fn id_of(order: &Value) -> OrderId {
    order["id"].as_str().expect("an id is a string").parse().unwrap()
}

pub fn moment(time: &Value) -> Moment {
    time.as_str().expect("a time is a string").parse().unwrap()
}

impl Site {
    pub fn at(address: SocketAddr) -> Self {
        // Reading the system's certificates would take longer than most cases.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        Self { address, http }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn call(&self, method: Method, path: &str) -> Call {
        Call::new(self, method, path)
    }

    pub fn get(&self, path: &str) -> Call {
        self.call(Method::GET, path)
    }

    pub fn view(&self) -> Call {
        self.get(&format!("/v1/sales/{SALE}"))
    }

    pub async fn now(&self) -> Moment {
        moment(&self.get("/v1/time").await.ok()["now"])
    }

    pub fn buyer(&self, id: &str) -> Buyer {
        let claims = json!({"sub": id, "exp": FAR_FUTURE_SECONDS});
        self.bearer_of(&sign(&json!({"alg": "HS256", "typ": "JWT"}), &claims, TOKEN_SECRET))
    }

    pub fn bearer_of(&self, token: &str) -> Buyer {
        Buyer { site: self.clone(), token: token.to_owned() }
    }

    pub fn operator(&self) -> Operator {
        Operator { site: self.clone() }
    }

    /// Creates the sale that [`terms`] describes.
    pub async fn open_sale(&self, stock: impl Into<Value>, changes: Value) -> Operator {
        let operator = self.operator();
        operator.create(&terms(stock, changes)).await.created();
        operator
    }

    /// A purchase by each of so many different buyers.
    pub fn crowd(&self, size: usize) -> impl Iterator<Item = Call> {
        (0..size).map(|number| self.buyer(&format!("buyer-{number}")).buy())
    }
}

impl Buyer {
    pub fn buy(&self) -> Call {
        self.buy_in(SALE)
    }

    pub fn buy_in(&self, sale: &str) -> Call {
        self.post(&format!("/v1/sales/{sale}/orders"))
    }

    pub fn order(&self, order: &Value) -> Call {
        self.get(&format!("/v1/orders/{}", id_of(order)))
    }

    pub fn cancel(&self, order: &Value) -> Call {
        self.post(&format!("/v1/orders/{}/cancel", id_of(order)))
    }

    pub fn get(&self, path: &str) -> Call {
        self.call(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> Call {
        self.call(Method::POST, path)
    }

    pub fn call(&self, method: Method, path: &str) -> Call {
        self.site.call(method, path).bearer(&self.token)
    }
}

impl Operator {
    pub fn get(&self, path: &str) -> Call {
        self.call(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> Call {
        self.call(Method::POST, path)
    }

    pub fn call(&self, method: Method, path: &str) -> Call {
        self.site.call(method, path).bearer(ADMIN_KEY)
    }

    pub fn create(&self, terms: &Value) -> Call {
        self.post("/v1/admin/sales").body(terms)
    }

    /// Gives the key itself.
    pub async fn issue_key(&self, name: &str, scope: &str) -> String {
        let issued = self.post("/v1/admin/keys").body(json!({"name": name, "scope": scope})).await.created();
        issued["key"].as_str().unwrap().to_owned()
    }

    pub fn edit(&self, edit: Value) -> Call {
        self.call(Method::PATCH, &format!("/v1/admin/sales/{SALE}")).body(edit)
    }

    /// `pause`, `resume`, `end` or `restock`.
    pub fn steer(&self, verb: &str) -> Call {
        self.post(&format!("/v1/admin/sales/{SALE}/{verb}"))
    }

    pub fn restock(&self, add: i64) -> Call {
        self.steer("restock").body(json!({"sku": "phone", "add": add}))
    }

    /// `cancel`, `payments` or `refunds`.
    pub fn on_order(&self, order: &Value, action: &str) -> Call {
        self.post(&format!("/v1/admin/orders/{}/{action}", id_of(order)))
    }

    pub fn pay(&self, order: &Value, reference: &str) -> Call {
        let payment = json!({"reference": reference, "amount": order["amount"], "currency": order["currency"]});
        self.on_order(order, "payments").body(payment)
    }

    pub fn refund(&self, order: &Value, reference: &str, restock: bool) -> Call {
        self.on_order(order, "refunds").body(json!({"reference": reference, "restock": restock}))
    }

    pub async fn sale(&self) -> Value {
        self.get(&format!("/v1/admin/sales/{SALE}")).await.ok()
    }

    /// The first item's available, held and sold units.
    pub async fn counts(&self) -> [i64; 3] {
        let sale = self.sale().await;
        ["available", "held", "sold"].map(|count| sale["items"][0][count].as_i64().unwrap())
    }

    /// With its payments and refunds.
    pub async fn record(&self, order: &Value) -> Value {
        self.get(&format!("/v1/admin/orders/{}", id_of(order))).await.ok()
    }

    pub async fn until_expired(&self, order: &Value) {
        eventually("the order expires", async || self.record(order).await["status"] == "expired").await;
    }

    /// An order by this buyer that has expired. Those placed after it have the usual hold.
    pub async fn expired_order(&self, buyer: &Buyer) -> Value {
        self.edit(json!({"hold_seconds": 1})).await.ok();
        let order = buyer.buy().until_won().await;
        self.edit(json!({"hold_seconds": 900})).await.ok();
        self.until_expired(&order).await;
        order
    }
}

/// The answers, in the order of the calls.
pub async fn at_once(calls: impl IntoIterator<Item = Call>) -> Vec<Answer> {
    stream::iter(calls).map(IntoFuture::into_future).buffered(REQUESTS_AT_ONCE).collect().await
}

pub async fn rush(purchases: impl IntoIterator<Item = Call>) -> Tally {
    let mut tally = Tally::default();
    for answer in at_once(purchases).await {
        match answer.status {
            201 => tally.won.push(id_of(&answer.json)),
            _ => *tally.refused.entry(answer.code().to_owned()).or_default() += 1,
        }
    }
    tally
}

impl Tally {
    /// So many purchases won, and all the others met this refusal.
    #[track_caller]
    pub fn assert(&self, won: usize, refusal: &str) {
        assert_eq!(self.won.len(), won, "the others: {:?}", self.refused);
        assert!(self.refused.keys().all(|code| code == refusal), "{:?}", self.refused);
    }
}
