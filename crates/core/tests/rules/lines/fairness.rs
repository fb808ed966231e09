//! Rank owes nothing to how a buyer behaves, and a draw that was tampered with does not verify.

use doorbuster_core::{DrawRecord, EntryStatus, PublishedEntry, Seed};
use serde_json::json;

use super::{Line, START_SECONDS};
use crate::{
    examples::shop::item,
    samples::{at, text},
};

const BUYERS: usize = 8;
const DRAWS: u64 = 1600;
/// With 49 degrees of freedom, chance passes this once in a thousand times. The seeds are fixed.
const CHI_SQUARED_MAX: f64 = 85.4;

/// Buyer 0 comes first and buyer 7 in the last second. Each asks from one more tab than the one before, and looks at
/// their place each time.
fn ranks(seed: u64, joining_from: i64) -> Vec<usize> {
    let mut line = Line::with(seed, "waiting_room", &json!({"items": [item("phone", 100, 1)]}));
    let buyers: Vec<_> = (0..BUYERS).map(|number| format!("buyer-{number}")).collect();
    for (number, buyer) in buyers.iter().enumerate() {
        line.now = at(joining_from + number as i64);
        for _ in 0..=number {
            line.join(buyer).expect("the line is open");
            line.place(buyer);
        }
    }
    line.run_at(START_SECONDS + BUYERS as i64);
    assert_eq!(line.sale().line.entries, BUYERS as i64);
    buyers.iter().map(|buyer| line.place(buyer).position.unwrap_or(0) as usize).collect()
}

fn chi_squared(draws: u64, joining_from: i64) -> f64 {
    let mut seen = [[0.0; BUYERS]; BUYERS];
    for seed in 0..draws {
        ranks(seed, joining_from).into_iter().enumerate().for_each(|(buyer, rank)| seen[buyer][rank] += 1.0);
    }
    let expected = draws as f64 / BUYERS as f64;
    // A shuffle's cells are not independent, which raises the sum by this factor.
    let scale = BUYERS as f64 / (BUYERS - 1) as f64;
    seen.iter().flatten().map(|count: &f64| (count - expected).powi(2) / expected).sum::<f64>() / scale
}

#[test]
fn rank_depends_on_neither_arrival_before_the_start_nor_tabs_nor_polling() {
    let before_start = chi_squared(DRAWS, START_SECONDS - BUYERS as i64);
    println!("chi-squared over {DRAWS} draws: {before_start:.1}");
    assert!(before_start < CHI_SQUARED_MAX, "{before_start}");
    // The control: when the last buyer comes after the start, the same measure shows it.
    assert!(chi_squared(DRAWS / 8, START_SECONDS - BUYERS as i64 + 1) > CHI_SQUARED_MAX);
}

/// The values are `sha256sum`'s, of the texts that the manual gives.
#[test]
fn commitment_and_keys_are_plain_sha_256() {
    let seed: Seed = text(&"ab".repeat(32));
    assert_eq!(seed.commitment(), "271a413bd339c5709fdceaec41f14f11e9fbfb5042d72d331c65f32b284cd09a");
    assert_eq!(seed.draw_key(1000, 7), 0xe2e73a19e9062824);
}

#[test]
fn each_kind_of_tampering_is_found() {
    let mut line = Line::new("raffle", 3);
    line.join_all(&["a", "b", "c", "d", "e", "f"]);
    line.run_at(START_SECONDS);
    let (record, entries) = line.published();
    assert_eq!(record.faults(&entries), [""; 0]);
    let index_of = |turn| entries.iter().position(|entry| entry.turn == turn).expect("there is such an entry");
    let (first, second, loser) = (index_of(Some(1)), index_of(Some(2)), index_of(None));
    let fault_after = |tamper: &dyn Fn(&mut DrawRecord, &mut Vec<PublishedEntry>)| {
        let (mut record, mut entries) = (record.clone(), entries.clone());
        tamper(&mut record, &mut entries);
        record.faults(&entries).join("; ")
    };

    assert!(fault_after(&|record, _| record.seed = Some(text(&"0".repeat(64)))).contains("committed"));
    assert!(fault_after(&|_, entries| drop(entries.remove(loser))).contains("not numbered"));
    assert!(fault_after(&|_, entries| entries[loser].turn = Some(1)).contains("turns are not numbered"));
    assert!(
        fault_after(&|_, entries| (entries[first].turn, entries[second].turn) = (Some(2), Some(1))).contains("before")
    );
    let give_away = |_: &mut DrawRecord, entries: &mut Vec<PublishedEntry>| {
        (entries[loser].turn, entries[first].turn, entries[first].status) = (Some(1), None, EntryStatus::Waiting);
    };
    assert!(fault_after(&give_away).contains("ranks ahead"));
}
