//! What is published of a draw, which names no buyer, and the check that anyone can make of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Entry, EntryStatus};
use crate::{Moment, Refusal, Sale, SaleId, Seed, Sku};

/// A check names at most this many faults of one kind.
const EXAMPLES_MAX: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DrawRecord {
    pub sale: SaleId,
    /// SHA-256 of the seed's hex digits. The sale's view has shown it since the line was set up.
    pub commitment: String,
    /// This and the next two are `null` until the draw.
    pub seed: Option<Seed>,
    pub drawn_at: Option<Moment>,
    /// The entries up to this number were shuffled, and later ones follow in order.
    pub entries_drawn: Option<i64>,
    pub entries: i64,
    pub turns: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PublishedEntry {
    pub number: i64,
    pub sku: Sku,
    pub status: EntryStatus,
    /// Turns are numbered in the order in which they were given.
    pub turn: Option<i64>,
}

impl PublishedEntry {
    pub fn of(entry: &Entry, sale: &Sale) -> Option<Self> {
        let sku = sale.items.get(entry.item)?.sku.clone();
        Some(Self { number: entry.number, sku, status: entry.status, turn: entry.turn })
    }
}

impl DrawRecord {
    pub fn of(sale: &Sale) -> Result<Self, Refusal> {
        let has_line = sale.rules.line.is_some() || sale.line.entries > 0;
        let (seed, draw) = (sale.seed.as_ref().filter(|_| has_line).ok_or(Refusal::NotFound("line"))?, sale.line.draw);
        Ok(Self {
            sale: sale.id.clone(),
            commitment: seed.commitment(),
            seed: draw.map(|_| seed.clone()),
            drawn_at: draw.map(|draw| draw.at),
            entries_drawn: draw.map(|draw| draw.entries),
            entries: sale.line.entries,
            turns: sale.line.turns,
        })
    }

    /// What is wrong; empty if the turns went in the order that the seed gives. The entries, in the order of their
    /// numbers, may have been read later than the record: what has happened since is left out.
    pub fn faults(&self, entries: &[PublishedEntry]) -> Vec<String> {
        let Some(seed) = &self.seed else { return vec!["the draw has not been made".to_owned()] };
        if seed.commitment() != self.commitment {
            return vec!["the seed is not the one that was committed to".to_owned()];
        }
        let entries = &entries[..entries.len().min(usize::try_from(self.entries).unwrap_or(0))];
        let is_whole = entries.iter().map(|entry| entry.number).eq(1..=self.entries);
        let Some(lines) = self.lines(entries).filter(|_| is_whole) else {
            return vec![format!("the entries are not numbered 1 to {}, or fewer than were drawn", self.entries)];
        };
        let turn_of = |entry: &PublishedEntry| entry.turn.filter(|turn| *turn <= self.turns);
        let mut turns: Vec<_> = entries.iter().filter_map(turn_of).collect();
        turns.sort_unstable();
        let mut faults = Vec::new();
        if !turns.into_iter().eq(1..=self.turns) {
            faults.push(format!("the turns are not numbered 1 to {}", self.turns));
        }
        for line in lines.into_values() {
            // One that left, was struck, or bought spare units before it was called, needed no turn.
            let needed_turn = |entry: &&PublishedEntry| {
                entry.turn.is_some()
                    || !matches!(entry.status, EntryStatus::Left | EntryStatus::Struck | EntryStatus::Used)
            };
            let line: Vec<_> = line.into_iter().filter(needed_turn).collect();
            let served_at = |entry| turn_of(entry).unwrap_or(i64::MAX);
            let jumps = line.windows(2).filter(|pair| served_at(pair[0]) > served_at(pair[1]));
            faults.extend(jumps.take(EXAMPLES_MAX).map(|pair| {
                format!(
                    "{}: entry {} was served before {}, which ranks ahead",
                    pair[0].sku, pair[1].number, pair[0].number
                )
            }));
        }
        faults
    }

    /// Each item's entries in rank order. `None` before the draw, or if entries are missing.
    pub fn lines<'a>(&self, entries: &'a [PublishedEntry]) -> Option<BTreeMap<&'a Sku, Vec<&'a PublishedEntry>>> {
        let (seed, count) = (self.seed.as_ref()?, self.entries_drawn?);
        let mut ranked: Vec<_> = entries.iter().collect();
        let drawn = ranked.get_mut(..usize::try_from(count).ok()?)?;
        drawn.sort_by_cached_key(|entry| seed.draw_key(count, entry.number));
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        ranked.into_iter().for_each(|entry| lines.entry(&entry.sku).or_default().push(entry));
        Some(lines)
    }
}
