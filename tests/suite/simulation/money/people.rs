//! Buyers who pay at the worst moments, providers who tell of it or do not, and an operator who refunds.

use std::{collections::BTreeMap, net::Ipv4Addr, sync::Arc, time::Duration};

use axum::http::HeaderMap;
use doorbuster::{
    engine::{Attempt, Failure, Purchase},
    guard::Identity,
    payments::Payments,
};
use doorbuster_core::{
    CheckoutCommand, Order, OrderId, PaymentMethod, PaymentReport, ProviderCommand, ProviderName, RefundReport,
    RefundStatus, Refusal, Remedy, Resolution, Wish,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;

use crate::simulation::{
    machines::{Cluster, Word},
    world::World,
};

const METHODS: [PaymentMethod; 3] = [PaymentMethod::Stripe, PaymentMethod::AlipayDesktop, PaymentMethod::WechatNative];
/// Longer than any wait between two calls to a provider.
const LEAP: Duration = Duration::from_secs(3700);
const LEAPS_MAX: usize = 12;

pub struct Town {
    pub world: Arc<World>,
    pub cluster: Arc<Cluster>,
    /// What the merchant's own checkout took for each order.
    pub till: Mutex<BTreeMap<OrderId, i64>>,
    /// Payments whose notification was answered before they were on disk.
    pub answered_early: Mutex<Vec<String>>,
}

pub async fn come_and_go(town: &Town) {
    let dice = &town.world.dice;
    let item = json!({"sku": "phone", "price": dice.within(100..100_000), "stock": dice.within(3..9)});
    let terms = json!({
        "id": "sale", "name": "Sale", "currency": "CNY", "items": [item],
        "per_buyer_limit": 2, "hold_seconds": dice.pick(&[1, 1, 2]),
    });
    let create =
        async |shop: &Payments| shop.engine().create_sale(serde_json::from_value(terms.clone()).unwrap()).await;
    town.insist("create", create).await;

    let visits = (0..dice.within(8..16)).map(|number| town.visit(number));
    tokio::join!(join_all(visits), town.upset_providers());
    town.world.wait_until(town.world.plan.storm_ms.end).await;
    town.let_time_pass().await;
    if let Some(refund) = dice.one_in(2).then(|| town.cluster.bank.bounce_a_refund()).flatten() {
        town.world.reach("refund bounced");
        for provider in METHODS.map(PaymentMethod::provider) {
            town.insist("notify", async |shop| notify(shop, provider, &refund, Word::Failed).await).await;
        }
    }
    town.see_to_failed_refunds().await;
    town.let_time_pass().await;
}

impl Town {
    pub fn new(world: Arc<World>, cluster: Arc<Cluster>) -> Self {
        Self { world, cluster, till: Mutex::default(), answered_early: Mutex::default() }
    }

    pub fn order_ids(&self) -> Vec<OrderId> {
        self.cluster
            .database
            .with_commits(|commits| commits.last().unwrap().rows.orders.iter().map(|row| OrderId(row.id)).collect())
    }

    /// Asks any node. `None` if it gives no answer.
    async fn ask<T>(
        &self,
        what: &str,
        call: impl AsyncFnOnce(&Payments) -> Result<T, Failure>,
    ) -> Option<Result<T, Failure>> {
        let serving = self.world.dice.pick(&self.cluster.api_nodes()).serving()?;
        let answer = serving.process.host(call(&serving.payments)).await?;
        let outcome = match &answer {
            Ok(_) => "done",
            Err(Failure::Refused(refusal)) => refusal.code().as_str(),
            Err(_) => "unknown",
        };
        self.world.reach(&format!("{what}: {outcome}"));
        Some(answer)
    }

    /// Asks until the answer is final, as a server would.
    async fn insist<T>(&self, what: &str, call: impl AsyncFnOnce(&Payments) -> Result<T, Failure> + Copy) {
        loop {
            match self.ask(what, call).await {
                Some(Ok(_)) => return,
                Some(Err(Failure::Refused(refusal))) if refusal != Refusal::Busy => return,
                _ => self.world.wait(20..400).await,
            }
        }
    }

    async fn visit(&self, number: u64) {
        let dice = &self.world.dice;
        self.world.wait(0..3000).await;
        let wish = Wish { quantity: dice.pick(&[1, 1, 2]).try_into().unwrap(), ..Wish::default() };
        let buyer = format!("buyer-{}", number / 2).parse().unwrap();
        let attempt = Attempt { sale: "sale".parse().unwrap(), buyer, wish, key: None, origin: Default::default() };
        let bought = self.ask("buy", async |shop| shop.engine().buy(attempt, shop.engine().now()).await).await;
        let Some(Ok(Purchase::Order(order))) = bought else { return };

        let method = dice.pick(&METHODS);
        let sometimes = async |odds, span_ms| {
            let does = dice.one_in(odds);
            self.world.wait(0..if does { span_ms } else { 1 }).await;
            does
        };
        let again = async {
            if sometimes(2, dice.pick(&[2, 900])).await {
                self.pay(&order, dice.pick(&[method, METHODS[0], METHODS[1], METHODS[2]])).await;
            }
        };
        let cancel = async {
            if sometimes(4, 1500).await {
                self.ask("cancel", async |shop| shop.cancel(order.id, Some(&order.buyer)).await).await;
            }
        };
        let pay_merchant = async {
            if sometimes(8, 2500).await {
                self.till.lock().insert(order.id, order.amount.get());
                let report = PaymentReport {
                    reference: "till".parse().unwrap(),
                    amount: order.amount,
                    currency: order.currency,
                };
                self.change("report", order.id, &CheckoutCommand::Pay(report)).await;
            }
        };
        let refund = async {
            if sometimes(2, 3000).await {
                let report =
                    RefundReport { reference: "refund".parse().unwrap(), restock: dice.one_in(2), payment: None };
                let command = CheckoutCommand::Refund(order.id, report);
                self.change("refund", order.id, &command).await;
                self.change("refund again", order.id, &command).await;
            }
        };
        tokio::join!(self.pay(&order, method), again, cancel, pay_merchant, refund);
    }

    async fn change(&self, what: &str, order: OrderId, command: &CheckoutCommand) {
        self.insist(what, async |shop| shop.engine().change_order(order, None, command.clone()).await).await;
    }

    async fn pay(&self, order: &Order, method: PaymentMethod) {
        let Self { world, cluster, .. } = self;
        let identity = Identity { buyer: order.buyer.clone(), is_in_app: false, openid: None };
        let start =
            async |shop: &Payments| shop.start(order.id, identity, Ipv4Addr::LOCALHOST.into(), Some(method)).await;
        let Some(Ok(started)) = self.ask("start", start).await else { return };
        let name = started.charge.unwrap().reference.to_string();

        world.wait(0..world.dice.pick(&[100, 1200, 2500])).await;
        let is_slow = method == PaymentMethod::Stripe && world.dice.one_in(3);
        if !cluster.bank.begin_paying(&name, started.sum, is_slow) {
            return world.reach("too late to pay");
        }
        world.wait(0..if is_slow { 2000 } else { 200 }).await;
        let Some(word) = cluster.bank.finish_paying(&name) else { return };

        let copies = world.dice.pick(&[0, 1, 1, 3]);
        if copies == 0 {
            world.reach("notification lost");
        }
        join_all((0..copies).map(|_| self.tell(method.provider(), &name, word))).await;
        if copies > 0 && world.dice.one_in(5) {
            world.reach("late failure notice");
            self.insist("notify", async |shop| notify(shop, method.provider(), &name, word).await).await;
            self.tell(method.provider(), &name, Word::Closed).await;
        }
    }

    /// One delivery, which nobody repeats.
    async fn tell(&self, provider: ProviderName, name: &str, word: Word) {
        self.world.wait(0..self.world.dice.pick(&[5, 800])).await;
        let answer = self.ask("notify", async |shop| notify(shop, provider, name, word).await).await;
        let (Some(Ok(())), Word::Paid(sum)) = (answer, word) else { return };
        let is_missing = self.cluster.database.with_commits(|commits| {
            let rows = &commits.last().unwrap().rows;
            let order = rows.order(name.parse::<doorbuster_core::ChargeId>().unwrap().checkout.0).unwrap();
            order.amount == sum.amount.get() && rows.payments.iter().all(|payment| payment.reference != name)
        });
        self.answered_early.lock().extend(is_missing.then(|| name.to_owned()));
    }

    /// The outage may outlast the storm, and the wait for a charge to be closed.
    async fn upset_providers(&self) {
        if self.world.dice.one_in(3) {
            self.world.wait(0..4000).await;
            self.world.reach("provider down");
            self.cluster.bank.outage.last_until(self.world.now_ms() + self.world.dice.within(200..5000));
        }
    }

    /// Until nothing is held and no provider is to be asked again.
    async fn let_time_pass(&self) {
        for _ in 0..LEAPS_MAX {
            let ledger = &self.cluster.ledger;
            let mut is_quiet =
                self.cluster.database.with_commits(|commits| commits.last().unwrap().rows.items[0].held == 0);
            for provider in METHODS.map(PaymentMethod::provider) {
                let work = ledger.provider_work(provider, doorbuster_core::Moment::EPOCH, 1).await.unwrap();
                is_quiet &= work.next_at.is_none();
            }
            if is_quiet {
                return;
            }
            self.cluster.skip_time(LEAP);
            self.world.wait(1200..1500).await;
        }
    }

    /// Some are left as they are, and so stay due.
    async fn see_to_failed_refunds(&self) {
        let problems = self.cluster.ledger.payment_problems(None, 100).await.unwrap().rows;
        for refund in problems.into_iter().flat_map(|problem| problem.refunds) {
            let action = self.world.dice.pick(&[None, Some(Remedy::Retry), Some(Remedy::Settle)]);
            let Some(action) = action.filter(|_| refund.status == RefundStatus::Failed) else { continue };
            if action == Remedy::Retry {
                self.world.reach("refund retried");
            }
            let resolution = ProviderCommand::Resolve(Resolution { reference: refund.reference, action });
            let command = CheckoutCommand::Provider(Box::new(resolution));
            tokio::join!(
                self.change("resolve", refund.order, &command),
                self.change("resolve", refund.order, &command)
            );
        }
    }
}

async fn notify(shop: &Payments, provider: ProviderName, name: &str, word: Word) -> Result<(), Failure> {
    shop.hear(provider, &HeaderMap::new(), &serde_json::to_vec(&(name, word)).unwrap()).await
}
