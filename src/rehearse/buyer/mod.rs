//! One buyer's visit: buy, perhaps ask again, and then pay, cancel or walk away.

#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use doorbuster_core::{OrderStatus, PaymentReport};
use hyper::{Method, header::HeaderValue};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Crowd,
    crowd::{OnWinning, SCRIPT_REPEATS},
    link::{Call, Link, Node},
    reply::{Reply, UNREADABLE},
    tally::{BROKEN, Step, Tally, Visit},
    venue::Passes,
};
use crate::{client::OrderSummary, http::SaleCounts};

/// Of one request, before the buyer gives up.
const ATTEMPTS_MAX: u32 = 5;
const TICKET_TIME_MAX: Duration = Duration::from_secs(300);
const LONG_POLL_SECONDS: u32 = 10;
/// Keeps a server that does not hold polls from being asked in a tight loop.
const POLL_INTERVAL_MIN: Duration = Duration::from_millis(50);

/// What all buyers share.
pub(super) struct Script {
    pub crowd: Crowd,
    pub tally: Mutex<Tally>,
    passes: Arc<Passes>,
    purchase_path: String,
    line_path: String,
    /// A request body for each item.
    wishes: Vec<Bytes>,
}

/// A place from which buyers call, one after another.
pub(super) struct Seat {
    script: Arc<Script>,
    links: Vec<Link>,
    /// The link in use.
    at: usize,
    /// Whether a request of the present buyer may have taken effect without their being told.
    is_in_doubt: bool,
}

impl Script {
    pub fn new(crowd: Crowd, sale: &SaleCounts, passes: Arc<Passes>) -> Self {
        Self {
            crowd,
            tally: Mutex::new(Tally::new(sale.items.len())),
            passes,
            purchase_path: format!("/v1/sales/{}/orders", sale.id),
            line_path: format!("/v1/sales/{}/line", sale.id),
            wishes: sale.items.iter().map(|item| serde_json::json!({"sku": item.sku}).to_string().into()).collect(),
        }
    }
}

impl Seat {
    /// Seats are dealt to the nodes in turn, and connect before the clock starts.
    pub async fn take(number: usize, nodes: &[Arc<Node>], script: Arc<Script>) -> anyhow::Result<Self> {
        let (mut links, at) = (nodes.iter().cloned().map(Link::new).collect::<Vec<_>>(), number % nodes.len());
        links[at].open().await?;
        Ok(Self { script, links, at, is_in_doubt: false })
    }

    pub async fn join(&mut self, number: u64) {
        let script = self.script.clone();
        let pass = script.passes.of(&script.passes.buyer(number));
        let body = script.wishes[script.crowd.habits(number, script.wishes.len()).item].clone();
        let joining = Call { method: Method::POST, path: &script.line_path, pass: &pass, key: None, body };
        let reply = self.insist(Step::Join, &joining).await;
        if number < script.crowd.scripts {
            self.flood(Step::Join, &joining).await;
        }
        let mut tally = script.tally.lock();
        tally.undecided_in_a_row =
            if matches!(reply, Reply::TryAgain { .. }) { tally.undecided_in_a_row + 1 } else { 0 };
        if !matches!(reply, Reply::Place) {
            tally.shut_out.add(|| format!("a buyer who wanted a place in line met {}", reply.code()));
        }
    }

    pub async fn visit(&mut self, number: u64, start: Instant) {
        let script = self.script.clone();
        let mut due = start.elapsed();
        // The wait counts from the planned time, so a server that holds up the seats cannot hide that it did.
        if let Some(schedule) = script.crowd.schedule {
            let now = std::mem::replace(&mut due, schedule.arrival(number, script.crowd.buyers));
            if due > now {
                sleep_until(start + due).await;
            }
        }
        let (buyer, habits) = (script.passes.buyer(number), script.crowd.habits(number, script.wishes.len()));
        let (pass, key) = (script.passes.of(&buyer), HeaderValue::from(number));
        let body = script.wishes[habits.item].clone();
        let purchase = Call { method: Method::POST, path: &script.purchase_path, pass: &pass, key: Some(&key), body };

        self.is_in_doubt = false;
        let mut reply = self.insist(Step::Buy, &purchase).await;
        let mut answered = start.elapsed();
        if habits.retries {
            match &reply {
                Reply::Order(order) => Box::pin(self.replay(order, &purchase)).await,
                // A refusal does not use up the key, so this may win a unit that has come back.
                _ => {
                    if let won @ Reply::Order(_) = self.insist(Step::Retry, &purchase).await {
                        (reply, answered) = (won, start.elapsed());
                    }
                }
            }
        }
        if number < script.crowd.scripts {
            if let (Some(won), Reply::Refused(_)) = (Box::pin(self.flood(Step::Retry, &purchase)).await, &reply) {
                (reply, answered) = (won, start.elapsed());
            }
            script.tally.lock().script_orders += u64::from(matches!(reply, Reply::Order(_)));
        }
        if let Reply::Order(order) = &mut reply {
            self.is_in_doubt = false;
            Box::pin(self.settle(order, habits.on_winning, &pass)).await;
        }
        let visit = Visit { buyer, item: habits.item, due, answered, reply, is_in_doubt: self.is_in_doubt };
        script.tally.lock().visit(visit);
    }

    /// The rest of a script's requests, which it sends whatever it is told. Gives any order that came of them.
    async fn flood(&mut self, step: Step, call: &Call<'_>) -> Option<Reply> {
        let mut won = None;
        for _ in 1..SCRIPT_REPEATS {
            match self.decided(step, call).await {
                order @ Reply::Order(_) => won = Some(order),
                Reply::TryAgain { changed_nothing, .. } => self.is_in_doubt |= !changed_nothing,
                _ => {}
            }
        }
        won
    }

    /// Where there are several nodes, it asks one that did not place the order.
    async fn replay(&mut self, order: &OrderSummary, purchase: &Call<'_>) {
        let home = self.at;
        self.move_on();
        let again = self.insist(Step::Retry, purchase).await;
        self.at = home;
        self.script.tally.lock().replay(order, &again);
    }

    /// A free order is paid at once, and leaves nothing to do.
    async fn settle(&mut self, order: &mut OrderSummary, choice: OnWinning, buyer_pass: &HeaderValue) {
        let (id, operator_pass) = (order.id, self.script.passes.operator.clone());
        let (step, path, pass, body) = match (order.status, choice) {
            (OrderStatus::Held, OnWinning::Pay) => {
                let reference = format!("rehearsal-{id}").parse().expect("it is short and printable");
                let payment = PaymentReport { reference, amount: order.amount, currency: order.currency };
                let body = serde_json::to_vec(&payment).expect("a payment is JSON");
                (Step::Pay, format!("/v1/admin/orders/{id}/payments"), &operator_pass, body.into())
            }
            (OrderStatus::Held, OnWinning::Cancel) => {
                (Step::Cancel, format!("/v1/orders/{id}/cancel"), buyer_pass, Bytes::new())
            }
            _ => return,
        };
        match self.insist(step, &Call { method: Method::POST, path: &path, pass, key: None, body }).await {
            Reply::Order(changed) => (order.status, self.is_in_doubt) = (changed.status, false),
            // A short hold can run out first.
            Reply::Refused(code) if matches!(&*code, "refund_due" | "not_cancellable") => {
                order.status = OrderStatus::Expired;
            }
            other => self.script.tally.lock().unsettled.add(|| format!("order {id} met {}", other.code())),
        }
    }

    /// Repeats the call until it is decided or the attempts run out. It never gives a ticket.
    async fn insist(&mut self, step: Step, call: &Call<'_>) -> Reply {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let reply = self.decided(step, call).await;
            let Reply::TryAgain { pause, changed_nothing, .. } = reply else { return reply };
            self.is_in_doubt |= !changed_nothing;
            if attempts == ATTEMPTS_MAX {
                return reply;
            }
            sleep(pause).await;
        }
    }

    /// Sends the call once, and follows any ticket.
    async fn decided(&mut self, step: Step, call: &Call<'_>) -> Reply {
        match self.ask(step, call).await {
            Reply::Ticket { location } => Box::pin(self.follow(location, call.pass)).await,
            reply => reply,
        }
    }

    async fn follow(&mut self, location: Option<String>, pass: &HeaderValue) -> Reply {
        let Some(path) = location.and_then(|location| self.links[self.at].path_of(&location)) else {
            return Reply::lost(UNREADABLE);
        };
        let path = format!("{path}{}wait={LONG_POLL_SECONDS}", if path.contains('?') { '&' } else { '?' });
        let poll = Call { method: Method::GET, path: &path, pass, key: None, body: Bytes::new() };
        let (deadline, mut failures) = (Instant::now() + TICKET_TIME_MAX, 0);
        while Instant::now() < deadline && failures < ATTEMPTS_MAX {
            let next_poll = Instant::now() + POLL_INTERVAL_MIN;
            match self.ask(Step::Poll, &poll).await {
                Reply::Ticket { .. } => sleep_until(next_poll).await,
                Reply::TryAgain { pause, .. } => {
                    failures += 1;
                    sleep(pause).await;
                }
                decided => return decided,
            }
        }
        Reply::lost("queued")
    }

    async fn ask(&mut self, step: Step, call: &Call<'_>) -> Reply {
        match self.links[self.at].send(call).await {
            Ok(answer) => {
                let reply = Reply::read(step, &answer);
                self.script.tally.lock().answer(step, Some(answer.status().as_u16()), reply.code());
                reply
            }
            Err(error) => {
                self.script.tally.lock().breakage(step, &error);
                // As a load balancer would, it leaves a node that fails.
                self.move_on();
                Reply::lost(BROKEN)
            }
        }
    }

    fn move_on(&mut self) {
        self.at = (self.at + 1) % self.links.len();
    }
}
