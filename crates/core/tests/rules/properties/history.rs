//! Makes a history from a seed. Names are few and numbers small, so that commands collide and land on edges.

use doorbuster_core::{
    BuyerLimit, Checkout, CheckoutCommand, Claim, Command, ItemEdit, ItemTerms, Moment, Money, OrderId, OrderStatus,
    PaymentReport, RefundReport, Restock, SaleCommand, SaleEdit, SaleId, SaleTerms, Sku, Stock, Wish,
};

use super::dice::Dice;
use crate::{
    model::Model,
    samples::{at, number, text},
};

const BATCHES: usize = 30;
const SALES: [&str; 3] = ["north", "south", "west"];
const SKUS: [&str; 3] = ["red", "green", "blue"];
const BUYERS: [&str; 3] = ["ann", "Ann", "bo"];
const KEYS: [&str; 4] = ["k1", "k2", "k3", "k4"];
const REFERENCES: [&str; 3] = ["r1", "r2", "r3"];

#[derive(Clone, Debug)]
pub struct Batch {
    pub now: Moment,
    pub commands: Vec<Command>,
}

pub fn history(seed: u64) -> Vec<Batch> {
    let mut author =
        Author { dice: Dice(seed), model: Model::new(), seconds: 0, last_id: 0, sent: Vec::new(), queued: Vec::new() };
    (0..BATCHES).map(|_| author.batch()).collect()
}

/// The same commands at the same times, in batches whose sizes `size` chooses.
pub fn split(history: &[Batch], mut size: impl FnMut() -> usize) -> Vec<Batch> {
    let mut batches = Vec::new();
    for run in history.chunk_by(|one, next| one.now == next.now) {
        let mut commands = run.iter().flat_map(|batch| batch.commands.iter().cloned()).peekable();
        while commands.peek().is_some() {
            batches.push(Batch { now: run[0].now, commands: commands.by_ref().take(size()).collect() });
        }
    }
    batches
}

/// It follows the model and never the core, so a seed gives the same history before and after a fix.
struct Author {
    dice: Dice,
    model: Model,
    seconds: i64,
    last_id: i64,
    sent: Vec<Vec<Claim>>,
    /// The broker may deliver these at any time, and their tickets may time out.
    queued: Vec<Claim>,
}

impl Author {
    fn batch(&mut self) -> Batch {
        self.seconds += self.dice.pick(&[0, 0, 1, 1, 1, 1, 2, 3, -1, -3]);
        self.model.begin_batch(at(self.seconds));
        let mut commands = Vec::new();
        for _ in 0..self.dice.pick(&[1, 2, 3, 5, 8, 12]) {
            let command = self.command();
            // Only the model's state matters here.
            let _ = self.model.decide(&command);
            commands.push(command);
        }
        Batch { now: at(self.seconds), commands }
    }

    fn command(&mut self) -> Command {
        if self.model.sales.len() < 2 && !self.dice.one_in(4) {
            return Command::CreateSale(Box::new(self.terms()));
        }
        match self.dice.below(112) {
            0..2 => Command::CreateSale(Box::new(self.terms())),
            2..20 => self.operation(),
            20..44 => self.claims(1),
            44..53 => {
                let count = self.dice.pick(&[0, 1, 2, 2, 2, 2, 2, 2, 3, 3]);
                self.claims(count)
            }
            53..59 => self.retry(),
            59..71 => self.revisit_queue(),
            _ => self.settlement(),
        }
    }

    fn terms(&mut self) -> SaleTerms {
        let count = if self.dice.one_in(20) { 0 } else { self.dice.pick(&[1, 1, 2, 2, 3]) };
        let mut items: Vec<_> = SKUS[..count]
            .iter()
            .map(|sku| ItemTerms { sku: text(sku), price: price(&mut self.dice), stock: stock(&mut self.dice) })
            .collect();
        if self.dice.one_in(20) {
            items.extend(items.first().cloned());
        }
        let (dice, now) = (&mut self.dice, self.seconds);
        SaleTerms {
            id: text(dice.pick(&SALES)),
            name: text("Sale"),
            currency: text(if dice.one_in(12) { "USD" } else { "CNY" }),
            starts_at: dice.sometimes(3, |dice| at(now + dice.pick(&[-2, 1, 2]))),
            ends_at: dice.sometimes(3, |dice| at(now + dice.pick(&[0, 8, 15]))),
            per_buyer_limit: limit(dice),
            hold_seconds: number(dice.pick(&[1, 1, 2, 4])),
            rehearsal: dice.one_in(12),
            rules: Default::default(),
            items,
        }
    }

    fn operation(&mut self) -> Command {
        let sale = self.sale();
        let command = match self.dice.below(50) {
            0 => SaleCommand::End,
            1..4 => SaleCommand::Pause,
            4..14 => SaleCommand::Resume,
            14..32 => SaleCommand::Edit(Box::new(self.edit())),
            _ => {
                let add = number(self.dice.pick(&[-2, -1, -1, 0, 1, 1, 1, 2, 2, 3, Stock::MAX.get()]));
                let restock = Restock { sku: self.sku(&sale), add };
                SaleCommand::Restock(restock, self.dice.sometimes(2, |dice| text(dice.pick(&KEYS[..2]))))
            }
        };
        Command::Sale(sale, command)
    }

    fn edit(&mut self) -> SaleEdit {
        let (dice, now) = (&mut self.dice, self.seconds);
        SaleEdit {
            name: dice.sometimes(8, |dice| text(dice.pick(&["Sale", "Renamed"]))),
            starts_at: dice.sometimes(8, |dice| dice.pick(&[None, Some(at(now - 5)), Some(at(now + 1))])),
            ends_at: dice.sometimes(5, |dice| dice.pick(&[None, None, Some(at(now)), Some(at(now + 4))])),
            per_buyer_limit: dice.sometimes(2, limit),
            hold_seconds: dice.sometimes(5, |dice| number(dice.pick(&[1, 2, 4]))),
            rules: Default::default(),
            items: (0..dice.pick(&[0, 0, 1, 1, 2]))
                .map(|_| ItemEdit {
                    sku: text(dice.pick(&SKUS)),
                    price: (!dice.one_in(5)).then(|| price(dice)),
                    stock: dice.sometimes(2, stock),
                })
                .collect(),
        }
    }

    fn claims(&mut self, count: usize) -> Command {
        let buyer = self.dice.pick(&BUYERS);
        let claims = (0..count).map(|_| self.claim(buyer)).collect();
        self.send(claims)
    }

    fn claim(&mut self, buyer: &str) -> Claim {
        let sale = self.sale();
        let has_one_item = self.model.find_sale(&sale).is_some_and(|sale| sale.items.len() == 1);
        let wish = Wish {
            sku: (!self.dice.one_in(if has_one_item { 2 } else { 25 })).then(|| self.sku(&sale)),
            quantity: number(self.dice.pick(&[1, 1, 1, 1, 1, 2, 2, 3])),
            metadata: self.dice.sometimes(6, |dice| text(dice.pick(&[r#"{"gift":true}"#, r#"{"gift":false}"#]))),
        };
        let key = self.dice.sometimes(2, |dice| text(dice.pick(&KEYS)));
        Claim {
            id: self.id(),
            sale,
            buyer: text(buyer),
            wish,
            key,
            deadline: self.deadline(),
            address: None,
            basket: None,
        }
    }

    /// An earlier request again, as new claims, and now and then with a change.
    fn retry(&mut self) -> Command {
        if self.sent.is_empty() {
            return self.claims(1);
        }
        let mut earlier = self.dice.pick(&self.sent);
        if self.dice.one_in(8) {
            earlier[0].wish.quantity = number(earlier[0].wish.quantity.get() + 1);
        }
        let claims =
            earlier.into_iter().map(|claim| Claim { id: self.id(), deadline: self.deadline(), ..claim }).collect();
        self.send(claims)
    }

    fn send(&mut self, mut claims: Vec<Claim>) -> Command {
        if claims.first().is_some_and(|claim| claim.key.is_some()) {
            self.sent.push(claims.clone());
        }
        if claims.len() == 1 && self.dice.one_in(3) {
            self.queued.push(claims[0].clone());
            self.deliver_or_time_out(claims.remove(0))
        } else if claims.len() == 1 && !self.dice.one_in(10) {
            Command::Claim(claims.remove(0))
        } else {
            Command::ClaimTogether(claims)
        }
    }

    fn revisit_queue(&mut self) -> Command {
        if self.queued.is_empty() {
            return self.claims(1);
        }
        let claim = self.dice.pick(&self.queued);
        self.deliver_or_time_out(claim)
    }

    fn deliver_or_time_out(&mut self, claim: Claim) -> Command {
        if self.dice.one_in(4) {
            Command::TimeOut(claim.sale, claim.id, claim.key.map(|key| (claim.buyer, key)))
        } else {
            Command::Queued(claim)
        }
    }

    fn settlement(&mut self) -> Command {
        let all = &self.model.orders;
        if all.is_empty() || self.dice.one_in(100) {
            let missing = self.id();
            let checkout = Checkout { id: missing, orders: vec![(self.sale(), missing)] };
            return Command::Checkout(checkout, CheckoutCommand::Cancel);
        }
        // Mostly the latest few, so that one order lives through a long sequence.
        let reach = self.dice.pick(&[2, 4, all.len()]).min(all.len());
        // Expired orders are few, and late money for them has the most rules.
        let expired: Vec<_> = all.iter().filter(|order| order.status == OrderStatus::Expired).collect();
        let is_late = !expired.is_empty() && self.dice.one_in(2);
        let order = if is_late { self.dice.pick(&expired).clone() } else { self.dice.pick(&all[all.len() - reach..]) };
        let orders = self.model.orders_in(order.checkout.unwrap_or(order.id));
        let dice = &mut self.dice;
        let reference = text(dice.pick(&REFERENCES));
        let command = match dice.below(20) {
            0..2 => CheckoutCommand::Cancel,
            2..10 => CheckoutCommand::Expire,
            10..16 => {
                let owed: i64 = orders.iter().map(|order| order.amount.get()).sum();
                let error = dice.sometimes(12, |dice| dice.pick(&[-1, 1])).unwrap_or(0);
                let amount = number((owed + error).clamp(0, Money::MAX.get()));
                let currency = if dice.one_in(25) { text("EUR") } else { order.currency };
                CheckoutCommand::Pay(PaymentReport { reference, amount, currency })
            }
            _ => {
                let id = if dice.one_in(25) { dice.pick(all).id } else { order.id };
                let payment = dice.sometimes(4, |dice| text(dice.pick(&REFERENCES)));
                CheckoutCommand::Refund(id, RefundReport { reference, restock: dice.one_in(2), payment })
            }
        };
        Command::Checkout(Checkout::of(&orders).expect("the order is in its own checkout"), command)
    }

    fn sale(&mut self) -> SaleId {
        if self.model.sales.is_empty() || self.dice.one_in(25) {
            return text(self.dice.pick(&SALES));
        }
        self.dice.pick(&self.model.sales).id
    }

    fn sku(&mut self, sale: &SaleId) -> Sku {
        match self.model.find_sale(sale) {
            Some(sale) if !self.dice.one_in(25) => self.dice.pick(&sale.items).sku,
            _ => text(self.dice.pick(&SKUS)),
        }
    }

    fn id(&mut self) -> OrderId {
        self.last_id += 1;
        OrderId(self.last_id)
    }

    fn deadline(&mut self) -> Moment {
        at(self.seconds + if self.dice.one_in(25) { -1 } else { self.dice.pick(&[0, 5]) })
    }
}

fn price(dice: &mut Dice) -> Money {
    // Two units at the high price are one too many for an amount.
    number(if dice.one_in(25) { Money::MAX.get() / 2 + 1 } else { dice.pick(&[0, 100, 100, 250, 250, 999]) })
}

fn stock(dice: &mut Dice) -> Option<Stock> {
    dice.pick(&[None, None, Some(0), Some(1), Some(2), Some(3), Some(4), Some(6)]).map(number)
}

fn limit(dice: &mut Dice) -> Option<BuyerLimit> {
    dice.pick(&[None, None, Some(1), Some(2), Some(3), Some(5)]).map(number)
}
