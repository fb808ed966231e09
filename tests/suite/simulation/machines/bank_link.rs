//! A node's providers, each with the habits of the real one, on a link where calls are slow, lost and unanswered.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use axum::http::{HeaderMap, Method, StatusCode};
use doorbuster::payments::{Call, Gateway, Notice, Payer, Provider, Reply, Request, Sender};
use doorbuster_core::{
    Charge, ChargeNews, Currency, Handoff, Moment, Money, ProviderName, Refusal, Sum, TransferId, TransferNews, Trouble,
};

use super::{
    bank::{Bank, Order, Word},
    process::Process,
};

struct Habits(ProviderName);

struct Link(Arc<Bank>, Arc<Process>);

pub(super) fn gateways(bank: &Arc<Bank>, process: &Arc<Process>) -> BTreeMap<ProviderName, Gateway> {
    let gateway = |name| {
        let sender = Box::new(Link(bank.clone(), process.clone()));
        (name, Gateway { provider: Box::new(Habits(name)), sender: Some(sender) })
    };
    [ProviderName::Stripe, ProviderName::Alipay, ProviderName::Wechat].map(gateway).into()
}

#[async_trait]
impl Sender for Link {
    async fn send(&self, request: Request) -> Result<Reply, Trouble> {
        let Self(bank, process) = self;
        let (world, silent) = (&bank.world, Trouble::Silent("no answer".to_owned()));
        let is_lost = || !world.is_storm_over() && world.dice.one_in(12);
        world.wait(1..world.dice.pick(&[20, 20, 400])).await;
        if !process.survives().await || bank.outage.is_on(world) || is_lost() {
            return Err(silent);
        }
        let word = bank.serve(serde_json::from_str(&request.body).unwrap());
        world.note(format_args!("{}: the bank answers {} with {word:?}", process.name, request.body));
        if !world.is_storm_over() && world.dice.one_in(40) {
            world.reach("crash after a provider acted");
            process.kill();
        }
        world.wait(1..world.dice.pick(&[20, 20, 400])).await;
        if !process.survives().await || is_lost() {
            return Err(silent);
        }
        Ok(Reply { status: StatusCode::OK, headers: HeaderMap::new(), body: serde_json::to_vec(&word).unwrap() })
    }
}

impl Provider for Habits {
    fn check_currency(&self, _: Currency) -> Result<(), String> {
        Ok(())
    }

    fn check_sum(&self, _: Sum) -> Result<(), String> {
        Ok(())
    }

    fn check_keys(&self, _: Moment) -> Call<'_, ()> {
        Call::Known(Ok(()))
    }

    fn open<'a>(&'a self, charge: &'a Charge, _: &'a Payer, _: Moment) -> Call<'a, ChargeNews> {
        let name = charge.reference.to_string();
        let ready = ChargeNews::Ready { handoff: Handoff::Redirect(name.clone()), session: name.parse().ok() };
        if self.0 == ProviderName::Alipay {
            return Call::Known(Ok(ready));
        }
        call(&Order::Open(name, charge.sum()), |_| ready)
    }

    fn query(&self, charge: &Charge, _: Moment) -> Call<'_, ChargeNews> {
        self.on_trade(charge, Order::Query)
    }

    fn close(&self, charge: &Charge, _: Moment) -> Call<'_, ChargeNews> {
        self.on_trade(charge, Order::Close)
    }

    fn refund(&self, charge: &Charge, id: TransferId, amount: Money, _: Moment) -> Call<'_, TransferNews> {
        let order = Order::Refund { trade: charge.reference.to_string(), refund: id.to_string(), amount: amount.get() };
        call(&order, |word| transfer_news(word).unwrap())
    }

    fn query_refund(&self, _: &Charge, id: TransferId, _: Moment) -> Call<'_, Option<TransferNews>> {
        call(&Order::QueryRefund(id.to_string()), transfer_news)
    }

    fn read_notice(&self, _: &HeaderMap, body: &[u8], _: Moment) -> Result<Notice, Refusal> {
        let (name, word): (String, Word) = serde_json::from_slice(body).unwrap();
        Ok(name.parse().map_or_else(|_| Notice::Charge(name.parse().unwrap(), charge_news(word)), Notice::Transfer))
    }
}

impl Habits {
    /// Stripe cannot be asked about a session whose id was lost.
    fn on_trade(&self, charge: &Charge, order: fn(String) -> Order) -> Call<'_, ChargeNews> {
        if self.0 == ProviderName::Stripe && charge.session.is_none() {
            return Call::Known(Ok(ChargeNews::Absent));
        }
        call(&order(charge.reference.to_string()), charge_news)
    }
}

fn call<'a, T>(order: &Order, read: impl FnOnce(Word) -> T + Send + 'a) -> Call<'a, T> {
    let body = serde_json::to_string(order).unwrap();
    let request = Request { method: Method::POST, url: "bank:".parse().unwrap(), headers: Vec::new(), body };
    Call::send(request, |reply| match serde_json::from_slice(&reply.body).unwrap() {
        Word::Refused => Err(Trouble::Refused("refused".to_owned())),
        word => Ok(read(word)),
    })
}

fn charge_news(word: Word) -> ChargeNews {
    match word {
        Word::Paid(sum) => ChargeNews::Paid { sum, transaction: "transaction".parse().unwrap() },
        Word::Closed => ChargeNews::Closed,
        Word::UnderWay => ChargeNews::Unclosable,
        Word::Unknown => ChargeNews::Absent,
        _ => ChargeNews::Waiting,
    }
}

fn transfer_news(word: Word) -> Option<TransferNews> {
    match word {
        Word::Refunded => Some(TransferNews::Succeeded),
        Word::Failed => Some(TransferNews::Failed("failed".to_owned())),
        Word::UnderWay => Some(TransferNews::Pending),
        _ => None,
    }
}
