//! The payment providers' own accounts, which are the truth about money.

use std::{collections::BTreeMap, sync::Arc};

use doorbuster_core::Sum;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::clock::Spell;
use crate::simulation::world::World;

pub struct Bank {
    pub outage: Spell,
    pub(super) world: Arc<World>,
    trades: Mutex<BTreeMap<String, Trade>>,
    /// They are not held to what was paid, so that a second refund would show.
    refunds: Mutex<BTreeMap<String, Refund>>,
}

struct Trade {
    asked: Sum,
    word: Word,
}

struct Refund {
    trade: String,
    amount: i64,
    word: Word,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Order {
    Open(String, Sum),
    Query(String),
    Close(String),
    Refund { trade: String, refund: String, amount: i64 },
    QueryRefund(String),
}

/// How a trade or a refund stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Word {
    Unknown,
    Open,
    UnderWay,
    Paid(Sum),
    Closed,
    Refunded,
    Failed,
    Refused,
}

impl Bank {
    pub(super) fn new(world: Arc<World>) -> Self {
        Self { outage: Spell::default(), world, trades: Mutex::default(), refunds: Mutex::default() }
    }

    /// A buyer reaches the till. Alipay first hears of a trade here. False if it takes no money any more.
    pub fn begin_paying(&self, name: &str, asked: Sum, is_slow: bool) -> bool {
        let mut trades = self.trades.lock();
        let trade = trades.entry(name.to_owned()).or_insert(Trade { asked, word: Word::Open });
        let is_open = trade.word == Word::Open;
        if is_open && is_slow {
            trade.word = Word::UnderWay;
        }
        is_open
    }

    /// Gives the trade's new state, if it has one.
    pub fn finish_paying(&self, name: &str) -> Option<Word> {
        let (mut trades, dice) = (self.trades.lock(), &self.world.dice);
        let trade = trades.get_mut(name).filter(|trade| matches!(trade.word, Word::Open | Word::UnderWay))?;
        let amount = trade.asked.amount.get() - i64::from(dice.one_in(10));
        let bounces = trade.word == Word::UnderWay && dice.one_in(3);
        trade.word =
            if bounces { Word::Closed } else { Word::Paid(Sum { amount: amount.try_into().unwrap(), ..trade.asked }) };
        Some(trade.word)
    }

    /// A refund that was called done comes back. Gives its name.
    pub fn bounce_a_refund(&self) -> Option<String> {
        let mut refunds = self.refunds.lock();
        let (name, refund) = refunds.iter_mut().find(|(_, refund)| refund.word == Word::Refunded)?;
        refund.word = Word::Failed;
        Some(name.clone())
    }

    /// What was taken and what was given back, over the trades whose names start so.
    pub fn statement(&self, start: &str) -> (i64, i64) {
        let (trades, refunds) = (self.trades.lock(), self.refunds.lock());
        let taken = trades.iter().filter(|(name, _)| name.starts_with(start)).map(|(_, trade)| match trade.word {
            Word::Paid(sum) => sum.amount.get(),
            _ => 0,
        });
        let given = refunds.values().filter(|refund| refund.trade.starts_with(start) && refund.word == Word::Refunded);
        (taken.sum(), given.map(|refund| refund.amount).sum())
    }

    pub(super) fn serve(&self, order: Order) -> Word {
        let (mut trades, mut refunds, dice) = (self.trades.lock(), self.refunds.lock(), &self.world.dice);
        match order {
            Order::Open(name, asked) => trades.entry(name).or_insert(Trade { asked, word: Word::Open }).word,
            Order::Query(name) => trades.get(&name).map_or(Word::Unknown, |trade| trade.word),
            Order::Close(name) => match trades.get_mut(&name) {
                None => Word::Unknown,
                Some(trade) if trade.word == Word::Open => {
                    trade.word = Word::Closed;
                    trade.word
                }
                Some(_) => Word::Refused,
            },
            Order::Refund { .. } if !self.world.is_storm_over() && dice.one_in(10) => Word::Refused,
            Order::Refund { trade, refund, amount } => {
                let word = dice.pick(&[Word::Refunded, Word::UnderWay]);
                refunds.entry(refund).or_insert(Refund { trade, amount, word }).word
            }
            Order::QueryRefund(name) => refunds.get_mut(&name).map_or(Word::Unknown, |refund| {
                if refund.word == Word::UnderWay {
                    refund.word = dice.pick(&[Word::Refunded, Word::Failed]);
                }
                refund.word
            }),
        }
    }
}
