//! Keeps a sale's line: entries, the draw, and turns.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Books, SaleBook, State, Tracked};
use crate::{
    BuyerId, Claim, Demand, Draw, Entry, EntryStatus, Event, LineCommand, Moment, Note, Quantity, Refusal, SaleId, Turn,
};

/// Each is a row, so leaving and joining must not go on for ever.
const ATTEMPTS_MAX: i64 = 10;

/// The loaded and new entries of one sale.
#[derive(Default)]
pub(super) struct Entries {
    /// Without this, a buyer who is not among them may have an entry all the same.
    are_loaded: bool,
    by_number: BTreeMap<i64, Tracked<Entry>>,
    latest: HashMap<BuyerId, i64>,
}

impl Entries {
    pub fn new(are_loaded: bool) -> Self {
        Self { are_loaded, ..Self::default() }
    }

    /// In the order of their changes.
    pub fn into_changed(self) -> Vec<Entry> {
        let changed = self.by_number.into_values().filter(|entry| entry.state != State::Stored);
        let mut changed: Vec<_> = changed.map(|entry| entry.value).collect();
        changed.sort_unstable_by_key(|entry| entry.change);
        changed
    }

    fn add(&mut self, entry: Tracked<Entry>) {
        let latest = self.latest.entry(entry.value.buyer.clone()).or_default();
        *latest = entry.value.number.max(*latest);
        self.by_number.insert(entry.value.number, entry);
    }

    fn of(&self, buyer: &BuyerId) -> Result<Option<&Entry>, Refusal> {
        self.are_loaded.then(|| self.numbered(*self.latest.get(buyer)?)).ok_or(Refusal::Busy)
    }

    fn numbered(&self, number: i64) -> Option<&Entry> {
        self.by_number.get(&number).map(|entry| &entry.value)
    }
}

impl Books {
    /// Without this call, whatever depends on a line that has entries is refused as `busy`.
    pub fn load_entries(&mut self, sale: &SaleId, entries: impl IntoIterator<Item = Entry>) {
        if let Some(book) = self.sales.get_mut(sale) {
            book.entries.are_loaded = true;
            entries.into_iter().for_each(|entry| book.entries.add(Tracked::stored(entry)));
        }
    }

    /// A buyer who is in line gets that entry, however often they ask.
    pub(super) fn join(&mut self, claim: &Claim) -> Result<Entry, Refusal> {
        let (position, _, book) = self.sales.get_full(&claim.sale).ok_or(Refusal::NotFound("sale"))?;
        let earlier = book.entries.of(&claim.buyer)?;
        if let Some(entry) = earlier.filter(|entry| entry.status.bars_new_entry()) {
            return Ok(entry.clone());
        }
        let item = book.sale.check_entrant(&claim.wish, self.now)?;
        let attempt = 1 + earlier.map_or(0, |entry| entry.attempt);
        if attempt > ATTEMPTS_MAX {
            return Err(Refusal::LineClosed("a buyer may join a line at most 10 times"));
        }
        self.check_limit(&claim.buyer, position, claim.wish.quantity.get())?;

        let book = &mut self.sales[position];
        book.draw_if_due(self.now);
        let sale = book.edit(self.now);
        sale.line.entries += 1;
        let entry = Entry {
            sale: sale.id.clone(),
            number: sale.line.entries,
            buyer: claim.buyer.clone(),
            item,
            quantity: claim.wish.quantity,
            // It is counted when it moves to `waiting`.
            status: EntryStatus::Left,
            attempt,
            joined_at: sale.changed_at,
            turn: None,
            turn_ends_at: None,
            note: None,
            change: 0,
        };
        let number = entry.number;
        book.entries.add(Tracked::new(entry));
        Ok(book.move_entry(number, self.now, |entry| entry.status = EntryStatus::Waiting))
    }

    /// Gives the entries that it changed.
    pub(super) fn keep_line(&mut self, sale: &SaleId, command: &LineCommand) -> Result<Vec<Entry>, Refusal> {
        let (book, now) = (self.sales.get_mut(sale).ok_or(Refusal::NotFound("sale"))?, self.now);
        book.sale.rules.line.as_ref().ok_or(Refusal::NotFound("line"))?;
        if !book.entries.are_loaded {
            return Err(Refusal::Busy);
        }
        match command {
            LineCommand::Leave(buyer) => {
                Ok(book.end_entry(buyer, now, |entry| entry.status = EntryStatus::Left).into_iter().collect())
            }
            LineCommand::Strike(buyers, note) => book.strike(buyers, note, now),
            LineCommand::Advance { lapse, call } => Ok(book.advance(lapse, call, now)),
        }
    }
}

impl SaleBook {
    /// The units of this item that are set aside for the buyer.
    pub(super) fn turn_units(&self, buyer: &BuyerId, item: usize) -> Result<i64, Refusal> {
        if self.sale.rules.line.is_none() {
            return Ok(0);
        }
        Ok(self.entries.of(buyer)?.filter(|entry| entry.item == item).map_or(0, |entry| entry.demand().reserved))
    }

    /// The buyer has ordered this item, and so needs no further turn for it.
    pub(super) fn use_entry(&mut self, buyer: &BuyerId, item: usize, now: Moment) {
        if self.sale.line.entries > 0 && self.entries.of(buyer).ok().flatten().is_some_and(|entry| entry.item == item) {
            self.end_entry(buyer, now, |entry| entry.status = EntryStatus::Used);
        }
    }

    /// Once the seed is known, a strike could hand a unit to a chosen entry.
    fn strike(&mut self, buyers: &[BuyerId], note: &Note, now: Moment) -> Result<Vec<Entry>, Refusal> {
        if self.sale.has_started(now) {
            return Err(Refusal::LineClosed("entries can be struck only before the draw"));
        }
        let strike = |entry: &mut Entry| (entry.status, entry.note) = (EntryStatus::Struck, Some(note.clone()));
        // One who has left is struck too, or they could sit a strike out and join again.
        let struck = buyers.iter().filter_map(|buyer| {
            let number = self.entries.of(buyer).ok()?.filter(|entry| entry.status != EntryStatus::Struck)?.number;
            Some(self.move_entry(number, now, strike))
        });
        Ok(struck.collect())
    }

    fn advance(&mut self, lapse: &[i64], call: &[i64], now: Moment) -> Vec<Entry> {
        self.draw_if_due(now);
        let (Some(rule), Ok(())) = (&self.sale.rules.line, self.sale.check_open(now)) else { return Vec::new() };
        let (turn_time, time, mut changed) = (rule.turn_time(), self.sale.line.time(self.sale.time(now)), Vec::new());
        for &number in lapse {
            let is_overdue = |entry: &Entry| entry.status == EntryStatus::Turn && entry.turn_ends_at <= Some(time);
            if self.entries.numbered(number).is_some_and(is_overdue) {
                changed.push(self.move_entry(number, now, |entry| entry.status = EntryStatus::Lapsed));
            }
        }
        for &number in call {
            let Some(entry) = self.entries.numbered(number).filter(|entry| entry.status == EntryStatus::Waiting) else {
                continue;
            };
            // One who wants more than is free is offered what there is, so that they neither stall the line nor lose
            // their place to those behind.
            let units = entry.quantity.get().min(self.sale.units_free(entry.item).unwrap_or(i64::MAX));
            let Ok(quantity) = Quantity::try_from(units) else { continue };
            let sale = self.edit(now);
            sale.line.turns += 1;
            let (turn, ends_at) = (sale.line.turns, sale.turn_deadline(time + turn_time, sale.changed_at));
            let entry = self.move_entry(number, now, |entry| {
                (entry.status, entry.quantity) = (EntryStatus::Turn, quantity);
                (entry.turn, entry.turn_ends_at) = (Some(turn), Some(time + turn_time));
            });
            let (sale, buyer, sku) = (entry.sale.clone(), entry.buyer.clone(), self.sale.items[entry.item].sku.clone());
            self.events.push(Event::Turn(Box::new(Turn { sale, number, buyer, sku, quantity, ends_at })));
            changed.push(entry);
        }
        changed
    }

    /// It comes before any entry is counted, so exactly those who came before the start are in the draw, however late
    /// it is recorded.
    fn draw_if_due(&mut self, now: Moment) {
        if self.sale.is_draw_due(now) {
            let sale = self.edit(now);
            sale.line.draw = Some(Draw { at: sale.changed_at, entries: sale.line.entries });
        }
    }

    fn end_entry(&mut self, buyer: &BuyerId, now: Moment, end: impl FnOnce(&mut Entry)) -> Option<Entry> {
        let number = self.entries.of(buyer).ok()?.filter(|entry| entry.status.is_in_line())?.number;
        Some(self.move_entry(number, now, end))
    }

    /// The only way in which an entry changes.
    fn move_entry(&mut self, number: i64, now: Moment, change: impl FnOnce(&mut Entry)) -> Entry {
        self.edit(now);
        let (line, entry) =
            (&mut self.sale.line, self.entries.by_number.get_mut(&number).expect("it is loaded").edit());
        let before = entry.demand();
        change(entry);
        line.changes += 1;
        entry.change = line.changes;
        line.demand.resize(line.demand.len().max(entry.item + 1), Demand::default());
        let (demand, after) = (&mut line.demand[entry.item], entry.demand());
        demand.wanted += after.wanted - before.wanted;
        demand.reserved += after.reserved - before.reserved;
        entry.clone()
    }
}
