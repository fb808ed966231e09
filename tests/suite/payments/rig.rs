//! The fake providers, and a node that is led to them and whose clock moves only when a case moves it.

use std::{collections::BTreeMap, net::Ipv4Addr, process::Stdio, sync::Arc, time::Duration};

use doorbuster_core::Clock;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::start;
use crate::{
    api::clock::ManualClock,
    harness::{Call, Node, Site, Stack, eventually},
    servers::peer,
};

/// One method of each provider.
pub const METHODS: [&str; 3] = ["stripe", "alipay_desktop", "wechat_native"];
pub const HOLD_SECONDS: u64 = 900;
pub const PRICE: i64 = 1999;
/// Nothing connects to it: cases deliver the notifications themselves.
const PUBLIC_URL: &str = "https://shop.example";
const HEADERS: [&str; 5] =
    ["stripe-signature", "wechatpay-timestamp", "wechatpay-nonce", "wechatpay-serial", "wechatpay-signature"];

pub struct Fakes {
    pub keys: Value,
    settings: BTreeMap<String, String>,
    site: Site,
    _process: Child,
}

pub struct Rig {
    pub fakes: Fakes,
    pub node: Node,
    clock: Arc<ManualClock>,
}

impl Fakes {
    pub async fn start() -> Self {
        let mut command = Command::from(peer("fake_providers/serve.py"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap();
        let said: Value = serde_json::from_str(&line.expect("the fakes did not start")).unwrap();
        let site = Site::at((Ipv4Addr::LOCALHOST, u16::try_from(said["port"].as_u64().unwrap()).unwrap()).into());
        let mut settings: BTreeMap<_, _> = serde_json::from_value(said["flags"].clone()).unwrap();
        settings.insert("public-url".to_owned(), PUBLIC_URL.to_owned());
        Self { keys: said["keys"].clone(), settings, site, _process: process }
    }

    /// For all three providers, with one setting changed or left out. Every base address is always the fakes'.
    pub fn flags(&self, change: Option<(&str, Option<&str>)>) -> Vec<String> {
        let kept = self.settings.iter().filter(|(name, _)| change.is_none_or(|(changed, _)| changed != *name));
        let changed = change.and_then(|(name, value)| Some(format!("--{name}={}", value?)));
        let bases = ["stripe", "alipay", "wechat"].map(|name| format!("--{name}-base-url={}/proxy", self.site.url()));
        kept.map(|(name, value)| format!("--{name}={value}")).chain(changed).chain(bases).collect()
    }

    /// The buyer follows what they were given, and pays if the provider lets them. Nobody is told.
    pub async fn pay(&self, way: &Value) {
        self.reach(way, "paid").await;
    }

    pub async fn reach(&self, way: &Value, state: &str) {
        self.control(json!({"do": "pay", "way": way, "state": state})).await;
    }

    pub async fn set_mood(&self, mood: &str) {
        self.control(json!({"do": "mood", "mood": mood})).await;
    }

    /// Null if the provider has no such trade.
    pub async fn state_of(&self, way: &Value) -> Value {
        self.accounts().await["trades"][way["reference"].as_str().unwrap()]["state"].clone()
    }

    /// The amounts that went back.
    pub async fn refunded(&self, way: &Value) -> Vec<i64> {
        let accounts = self.accounts().await;
        let refunds = accounts["refunds"].as_object().unwrap().values();
        let done = refunds.filter(|refund| refund["trade"] == way["reference"] && refund["state"] == "succeeded");
        done.map(|refund| refund["amount"].as_i64().unwrap()).collect()
    }

    pub async fn accounts(&self) -> Value {
        let accounts = self.control(json!({"do": "look"})).await;
        assert_eq!(accounts["faults"], json!([]), "a fake met a request that its provider would refuse");
        accounts
    }

    async fn control(&self, order: Value) -> Value {
        self.site.call(Method::POST, "/control").body(order).await.ok()
    }
}

impl Rig {
    /// With a sale in yuan, whose name has what some providers refuse.
    pub async fn open(stack: &Stack, stock: i64) -> Self {
        let (fakes, clock) = (Fakes::start().await, Arc::new(ManualClock::at("2030-06-18T12:00:00Z")));
        let node = start_node(stack, &fakes, &clock).await;
        let items = json!([{"sku": "phone", "price": PRICE, "stock": stock}]);
        let terms =
            json!({"name": "六一八 A/B & co 🎉".repeat(9), "currency": "CNY", "items": items, "per_buyer_limit": null});
        node.open_sale(stock, terms).await;
        Self { fakes, node, clock }
    }

    pub async fn restart(self, stack: &Stack) -> Self {
        self.node.stop().await;
        Self { node: start_node(stack, &self.fakes, &self.clock).await, ..self }
    }

    pub fn skip(&self, seconds: u64) {
        self.clock.set(&(self.clock.now() + Duration::from_secs(seconds)).to_string());
    }

    /// A held order, and the way to pay for it.
    pub async fn begin(&self, method: &str) -> (Value, Value) {
        let order = self.node.buyer("alice").buy().await.created();
        let way = start(&self.node, &order, method).await.ok();
        (order, way)
    }

    pub async fn paid_order(&self, method: &str) -> (Value, Value) {
        let (order, way) = self.begin(method).await;
        self.pay_and_tell(&way).await;
        (order, way)
    }

    pub async fn pay_and_tell(&self, way: &Value) {
        self.fakes.pay(way).await;
        assert_eq!(self.deliver(&self.notice(way, json!({})).await).await.text, "success");
    }

    /// A signed notification of the trade as it is, or as `changes` alters it.
    pub async fn notice(&self, way: &Value, changes: Value) -> Value {
        self.ask_for(json!({"do": "notice", "way": way, "changes": changes, "is_foreign": false})).await
    }

    pub async fn ask_for(&self, mut order: Value) -> Value {
        order["now"] = (self.node.now().await.millis() / 1000).into();
        self.fakes.control(order).await
    }

    pub fn deliver(&self, notice: &Value) -> Call {
        let path = notice["url"].as_str().unwrap().trim_start_matches(PUBLIC_URL);
        let call = self.node.call(Method::POST, path).body(notice["body"].as_str().unwrap());
        let headers = HEADERS.iter().filter_map(|name| Some((*name, notice["headers"][name].as_str()?)));
        headers.fold(call, |call, (name, value)| call.header(name, value))
    }

    pub async fn record(&self, order: &Value) -> Value {
        self.node.operator().record(order).await
    }

    /// Waits until the order's record has this at that JSON pointer, while the clock stands still.
    pub async fn until(&self, order: &Value, pointer: &str, wanted: &str) {
        let holds = async || self.record(order).await.pointer(pointer).is_some_and(|found| found == wanted);
        eventually(&format!("{pointer} is {wanted}"), holds).await;
    }

    /// Likewise, with the clock running fast, so that each retry is soon due.
    pub async fn hurry_until(&self, order: &Value, pointer: &str, wanted: &str) {
        let holds = async || {
            self.skip(1);
            self.record(order).await.pointer(pointer).is_some_and(|found| found == wanted)
        };
        eventually(&format!("{pointer} is {wanted}"), holds).await;
    }

    pub async fn problems(&self) -> Value {
        self.node.operator().get("/v1/admin/payment-problems").await.ok()["data"].clone()
    }

    pub async fn until_problems(&self, count: usize) {
        eventually("the problems are listed", async || self.problems().await.as_array().unwrap().len() == count).await;
        self.node.until_metric("payment_problems", count as f64).await;
    }

    pub fn resolve(&self, order: &Value, reference: &Value, action: &str) -> Call {
        self.node.operator().on_order(order, "resolutions").body(json!({"reference": reference, "action": action}))
    }
}

async fn start_node(stack: &Stack, fakes: &Fakes, clock: &Arc<ManualClock>) -> Node {
    fakes.flags(None).iter().fold(stack.node().clock(clock.clone()), |node, flag| node.flag(flag)).start().await
}
