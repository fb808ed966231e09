//! Reads the lines that are too far behind for a poll, and puts drawn lines in order, so that polls never wait for
//! either.

use std::time::Duration;

use doorbuster_core::{Draw, SaleId, Seed};
use doorbuster_ledger::Fault;
use tokio::{task::yield_now, time::sleep};

use super::State;

/// Learning this many holds a snapshot's lock for about a millisecond.
pub(super) const ENTRIES_PER_READ: usize = 8192;
/// About a millisecond's hashing.
const KEYS_PER_STEP: u32 = 8192;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) async fn keep(state: &State) {
    loop {
        let mut has_failed = false;
        for sale in state.snapshots.with_lines() {
            // The poll reports a ledger that fails; here it is enough to come back later.
            has_failed |= bring_up(state, &sale).await.is_err();
        }
        if has_failed { sleep(RETRY_PAUSE).await } else { state.snapshots.roster_wanted().await }
    }
}

async fn bring_up(State { ledger, snapshots, .. }: &State, id: &SaleId) -> Result<(), Fault> {
    // A line that grows all the while must not keep the others, or its own draw, waiting.
    while snapshots.keeps_roster(id)
        && let Some(after) = snapshots.read(id, |seen| seen.is_behind_line().then(|| seen.roster.changes())).flatten()
    {
        let changes = ledger.changed_entries(id.clone(), after, ENTRIES_PER_READ).await?;
        snapshots.edit_roster(id, |roster, sale| roster.learn(sale, after, &changes.entries));
        if changes.entries.len() < ENTRIES_PER_READ {
            break;
        }
    }
    let due = snapshots.read(id, |seen| seen.roster.draw_to_arrange(&seen.sale).zip(seen.sale.seed.clone()));
    if let Some((draw, seed)) = due.flatten() {
        let keyed = shuffle(draw, &seed).await;
        snapshots.edit_roster(id, |roster, _| roster.arrange(draw, keyed.into_iter().map(|(_, number)| number)));
    }
    Ok(())
}

/// Every node works the order out for itself, so a draw writes one number to the ledger however long the line is.
async fn shuffle(draw: Draw, seed: &Seed) -> Vec<(u64, u32)> {
    let mut keyed = Vec::with_capacity(draw.entries as usize);
    for number in 1..=draw.entries as u32 {
        keyed.push((seed.draw_key(draw.entries, number.into()), number));
        if number % KEYS_PER_STEP == 0 {
            yield_now().await;
        }
    }
    keyed.sort_unstable();
    keyed
}
