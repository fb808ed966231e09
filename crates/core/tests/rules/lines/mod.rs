//! The line: its rules by example, seeded histories against a plain list, and the fairness of its draw.

mod examples;
mod fairness;
mod histories;

use std::ops::{Deref, DerefMut};

use doorbuster_core::{Command, Done, DrawRecord, Entry, LineCommand, Place, PublishedEntry, Refusal, Roster};
use serde_json::{Value, json};

use crate::{
    examples::shop::{SALE, Shop, item},
    samples::{at, text},
};

const START_SECONDS: i64 = 100;
const TURN_SECONDS: i64 = 60;

/// A shop, and a node's roster that follows it.
struct Line {
    shop: Shop,
    roster: Roster,
}

impl Line {
    fn new(kind: &str, phones: i64) -> Self {
        Self::with(0, kind, &json!({"items": [item("phone", 100, phones)]}))
    }

    fn with(seed: u64, kind: &str, changes: &Value) -> Self {
        let (mut shop, mut terms) = (Shop::empty(), changes.clone());
        shop.store.entropy[..8].copy_from_slice(&seed.to_le_bytes());
        terms["starts_at"] = json!(at(START_SECONDS));
        terms["rules"] = json!({"line": {"kind": kind, "turn_seconds": TURN_SECONDS}});
        shop.create(&terms).expect("the terms are valid");
        Self { shop, roster: Roster::default() }
    }

    fn join(&mut self, buyer: &str) -> Result<Entry, Refusal> {
        self.join_with(buyer, &json!({}))
    }

    fn join_with(&mut self, buyer: &str, wish: &Value) -> Result<Entry, Refusal> {
        let claim = self.claim(SALE, buyer, wish);
        Ok(entries(self.apply(Command::Join(claim))?).remove(0))
    }

    fn join_all(&mut self, buyers: &[&str]) {
        buyers.iter().for_each(|buyer| drop(self.join(buyer).expect("the line is open")));
    }

    fn keep(&mut self, command: LineCommand) -> Result<Vec<Entry>, Refusal> {
        self.apply(Command::Line(text(SALE), command)).map(entries)
    }

    /// Does what the job would at this time, until there is no more to do.
    fn run_at(&mut self, seconds: i64) {
        self.now = at(seconds);
        while let Some(step) = self.follow().next_step() {
            let version = self.sale().version;
            self.keep(step).expect("a step is never refused");
            assert!(self.sale().version > version, "a step changed nothing, so the job would spin");
        }
    }

    fn next_step(&self) -> Option<LineCommand> {
        self.roster.next_step(self.sale(), self.now)
    }

    fn follow(&mut self) -> &mut Self {
        self.learn(usize::MAX);
        self
    }

    /// Hears of so many changes at most.
    fn learn(&mut self, count: usize) {
        let (sale, after) = (self.shop.sale(), self.roster.changes());
        let mut changed: Vec<_> =
            self.shop.store.entries.values().filter(|entry| entry.change > after).cloned().collect();
        changed.sort_by_key(|entry| entry.change);
        self.roster.learn(sale, after, &changed[..count.min(changed.len())]);
        if let Some((draw, seed)) = self.roster.draw_to_arrange(sale).zip(sale.seed.as_ref()) {
            let mut numbers: Vec<_> = (1..=draw.entries as u32).collect();
            numbers.sort_by_cached_key(|number| seed.draw_key(draw.entries, (*number).into()));
            self.roster.arrange(draw, numbers);
        }
    }

    fn place(&mut self, buyer: &str) -> Place {
        self.follow();
        self.roster.place_of(&text(buyer), self.shop.sale(), self.shop.now).expect("the buyer has joined")
    }

    fn published(&self) -> (DrawRecord, Vec<PublishedEntry>) {
        let entries = self.store.entries.values().filter_map(|entry| PublishedEntry::of(entry, self.sale()));
        (DrawRecord::of(self.sale()).expect("the sale has a line"), entries.collect())
    }
}

fn entries(done: Done) -> Vec<Entry> {
    let Done::Entries(entries) = done else { panic!("expected entries, got {done:?}") };
    entries
}

impl Deref for Line {
    type Target = Shop;

    fn deref(&self) -> &Shop {
        &self.shop
    }
}

impl DerefMut for Line {
    fn deref_mut(&mut self) -> &mut Shop {
        &mut self.shop
    }
}
