//! A line's entries in memory, compact enough for millions: where each buyer stands, and who is next.

use std::collections::BTreeMap;

use foldhash::HashMap;
use siphasher::sip128::SipHasher13;

use super::{Draw, Entry, EntryStatus, LineCommand, LineRule, Place, PlaceStatus, counts::Counts};
use crate::{BuyerId, Moment, Quantity, Sale};

/// Of turns ended, and of turns given, in one command.
const STEPS_MAX: usize = 2048;
const CHECK_AFTER_SECONDS_MAX: u64 = 30;

/// It is told of entries in the order of their last changes. One that it has yet to hear of has therefore either
/// stopped waiting or joined after all that it knows, so the order of those who wait is right at every step.
#[derive(Default)]
pub struct Roster {
    /// Keyed by the sale's seed, so that nobody can choose an id that collides with another's.
    hasher: Option<SipHasher13>,
    /// Each buyer's latest entry.
    numbers: HashMap<[u32; 3], u32>,
    /// By number, less one.
    slots: Vec<Option<Slot>>,
    turn_ends: BTreeMap<u32, Moment>,
    /// By item. They are filled once `draw` is set.
    queues: Vec<Queue>,
    draw: Option<Draw>,
    changes: i64,
}

#[derive(Clone, Copy)]
struct Slot {
    status: EntryStatus,
    item: u16,
    quantity: u16,
    /// In its queue, if it was waiting when that was filled or has joined since.
    rank: u32,
}

#[derive(Default)]
struct Queue {
    numbers: Vec<u32>,
    waiting: Counts,
    /// Nobody waits before this rank.
    front: usize,
}

impl Roster {
    /// The last change that it has heard of.
    pub fn changes(&self) -> i64 {
        self.changes
    }

    /// `entries` are those that have changed since `after`, or the earliest of them, in the order of their changes.
    /// They are ignored if they would leave a gap.
    pub fn learn(&mut self, sale: &Sale, after: i64, entries: &[Entry]) {
        let Some(seed) = sale.seed.as_ref().filter(|_| after <= self.changes && !entries.is_empty()) else { return };
        let hasher = *self.hasher.get_or_insert_with(|| SipHasher13::new_with_key(&seed.key_for("roster")));
        let known = self.changes;
        for entry in entries.iter().filter(|entry| entry.change > known) {
            let number = entry.number as u32;
            let latest = self.numbers.entry(key(hasher, &entry.buyer)).or_default();
            *latest = number.max(*latest);
            self.slots.resize(self.slots.len().max(number as usize), None);
            let slot =
                Slot { status: entry.status, item: entry.item as u16, quantity: entry.quantity.get() as u16, rank: 0 };
            let before = self.slots[number as usize - 1].replace(slot);
            match (self.draw, before) {
                (Some(_), None) => self.enqueue(number),
                (Some(_), Some(before)) if before.status == EntryStatus::Waiting => self.dequeue(before),
                _ => {}
            }
            match entry.turn_ends_at.filter(|_| entry.status == EntryStatus::Turn) {
                Some(end) => self.turn_ends.insert(number, end),
                None => self.turn_ends.remove(&number),
            };
            self.changes = entry.change;
        }
    }

    /// The sale's draw, if it has all the entries for it and has yet to be [`arrange`](Self::arrange)d by it.
    pub fn draw_to_arrange(&self, sale: &Sale) -> Option<Draw> {
        sale.line.draw.filter(|draw| self.draw != Some(*draw) && self.slots.len() as i64 >= draw.entries)
    }

    /// `drawn` holds the draw's numbers, in the order of their keys. It is ignored if the entries have been forgotten
    /// while it was worked out.
    pub fn arrange(&mut self, draw: Draw, drawn: impl IntoIterator<Item = u32>) {
        if (self.slots.len() as i64) < draw.entries {
            return;
        }
        (self.draw, self.queues) = (Some(draw), Vec::new());
        let later = draw.entries as u32 + 1..=self.slots.len() as u32;
        drawn.into_iter().chain(later).for_each(|number| self.enqueue(number));
    }

    pub fn number_of(&self, buyer: &BuyerId) -> Option<i64> {
        self.find(buyer).map(|(number, _)| number.into())
    }

    pub fn status_of(&self, buyer: &BuyerId) -> Option<EntryStatus> {
        self.find(buyer).map(|(_, slot)| slot.status)
    }

    /// The item's position and the units, if it is the buyer's turn.
    pub fn turn_of(&self, buyer: &BuyerId) -> Option<(usize, i64)> {
        let (_, slot) = self.find(buyer).filter(|(_, slot)| slot.status == EntryStatus::Turn)?;
        Some((slot.item.into(), slot.quantity.into()))
    }

    pub fn place_of(&self, buyer: &BuyerId, sale: &Sale, now: Moment) -> Option<Place> {
        let (rule, (number, slot)) = (sale.rules.line.as_ref()?, self.find(buyer)?);
        let sku = sale.items.get(usize::from(slot.item))?.sku.clone();
        let mut place = Place {
            status: self.status(slot, sale, now),
            number: number.into(),
            sku,
            quantity: Quantity::try_from(i64::from(slot.quantity)).ok()?,
            position: None,
            estimated_wait_seconds: None,
            units_left: None,
            turn_ends_at: None,
            check_after_seconds: None,
        };
        // Often enough that most of a turn is left when the buyer hears of it.
        let pause_max = (rule.turn_time().as_secs() / 4).clamp(1, CHECK_AFTER_SECONDS_MAX);
        match place.status {
            PlaceStatus::Entered => {
                place.check_after_seconds =
                    Some((sale.starts_at.since(now).as_secs() + 1).min(CHECK_AFTER_SECONDS_MAX));
            }
            PlaceStatus::Waiting => {
                let (item, position) = (slot.item.into(), self.position(slot));
                let wait = estimated_wait(sale, rule, item, position);
                (place.position, place.units_left) = (Some(position), sale.units_in_play(item));
                (place.estimated_wait_seconds, place.check_after_seconds) =
                    (Some(wait), Some((wait / 8).clamp(1, pause_max)));
            }
            PlaceStatus::NothingLeft if !sale.has_ended(now) => {
                (place.position, place.check_after_seconds) = (Some(self.position(slot)), Some(pause_max));
            }
            PlaceStatus::Turn => {
                place.turn_ends_at = self.turn_ends.get(&number).map(|end| sale.turn_deadline(*end, now));
            }
            _ => {}
        }
        Some(place)
    }

    /// What the line needs done now, if anything.
    pub fn next_step(&self, sale: &Sale, now: Moment) -> Option<LineCommand> {
        sale.rules.line.as_ref()?;
        let (mut lapse, mut call) = (Vec::new(), Vec::new());
        if self.is_arranged(sale) && sale.check_open(now).is_ok() {
            let time = sale.line.time(sale.time(now));
            let overdue = self.turn_ends.iter().filter(|(_, end)| **end <= time);
            lapse.extend(overdue.map(|(number, _)| i64::from(*number)).take(STEPS_MAX));
            for (item, queue) in self.queues.iter().enumerate().take(sale.items.len()) {
                let mut free = sale.units_free(item).unwrap_or(i64::MAX);
                for number in &queue.numbers[queue.front..] {
                    if free <= 0 || call.len() == STEPS_MAX {
                        break;
                    }
                    if let Some(slot) = self.waiting(*number) {
                        call.push(i64::from(*number));
                        free -= i64::from(slot.quantity);
                    }
                }
            }
        }
        (sale.is_draw_due(now) || lapse.len() + call.len() > 0).then_some(LineCommand::Advance { lapse, call })
    }

    fn is_arranged(&self, sale: &Sale) -> bool {
        self.draw.is_some() && self.draw == sale.line.draw
    }

    fn status(&self, slot: Slot, sale: &Sale, now: Moment) -> PlaceStatus {
        match slot.status {
            EntryStatus::Waiting | EntryStatus::Turn if sale.has_ended(now) => PlaceStatus::NothingLeft,
            EntryStatus::Waiting if !self.is_arranged(sale) => PlaceStatus::Entered,
            EntryStatus::Waiting if sale.units_in_play(slot.item.into()) == Some(0) => PlaceStatus::NothingLeft,
            EntryStatus::Waiting => PlaceStatus::Waiting,
            EntryStatus::Turn => PlaceStatus::Turn,
            EntryStatus::Used => PlaceStatus::Used,
            EntryStatus::Lapsed => PlaceStatus::Lapsed,
            EntryStatus::Left => PlaceStatus::Left,
            EntryStatus::Struck => PlaceStatus::Struck,
        }
    }

    fn position(&self, slot: Slot) -> i64 {
        1 + i64::from(self.queues[usize::from(slot.item)].waiting.ahead_of(slot.rank as usize))
    }

    fn find(&self, buyer: &BuyerId) -> Option<(u32, Slot)> {
        let number = *self.numbers.get(&key(self.hasher?, buyer))?;
        Some((number, self.slots[number as usize - 1]?))
    }

    fn waiting(&self, number: u32) -> Option<Slot> {
        self.slots[number as usize - 1].filter(|slot| slot.status == EntryStatus::Waiting)
    }

    fn enqueue(&mut self, number: u32) {
        let Some(slot) = self.waiting(number) else { return };
        let item = usize::from(slot.item);
        self.queues.resize_with(self.queues.len().max(item + 1), Queue::default);
        let queue = &mut self.queues[item];
        self.slots[number as usize - 1] = Some(Slot { rank: queue.numbers.len() as u32, ..slot });
        queue.numbers.push(number);
        queue.waiting.push();
    }

    fn dequeue(&mut self, slot: Slot) {
        let queue = &self.queues[usize::from(slot.item)];
        let gone = queue.numbers[queue.front..].iter().take_while(|number| self.waiting(**number).is_none()).count();
        let queue = &mut self.queues[usize::from(slot.item)];
        queue.front += gone;
        queue.waiting.remove(slot.rank as usize);
    }
}

/// Units come back a round at a time: as turns lapse, or where none is open as holds run out.
fn estimated_wait(sale: &Sale, rule: &LineRule, item: usize, position: i64) -> u64 {
    let (Some(free), Some(in_play)) = (sale.units_free(item), sale.units_in_play(item)) else { return 0 };
    let rounds = (position - free).max(0).unsigned_abs().div_ceil(in_play.max(1).unsigned_abs());
    let (turn, hold) = (rule.turn_time().as_secs(), sale.hold_seconds.get().unsigned_abs());
    match rounds {
        0 => 0,
        _ if free + sale.demand(item).reserved > 0 => rounds * turn,
        _ => hold + (rounds - 1) * turn,
    }
}

/// 96 bits, so that no two of ten million buyers are ever taken for one.
fn key(hasher: SipHasher13, buyer: &BuyerId) -> [u32; 3] {
    let hash = hasher.hash(buyer.as_str().as_bytes());
    [hash.h1 as u32, (hash.h1 >> 32) as u32, hash.h2 as u32]
}
