//! Changes the deny lists and allow lists, and keeps this node's copy of them.

use doorbuster_core::{ListEntry, ListName, Refusal};
use doorbuster_ledger::Fault;

use super::{Engine, Failure};

/// Over all lists. Each takes a node about 70 bytes.
const ENTRIES_MAX: usize = 5_000_000;
const CHANGES_PER_READ: usize = 8192;

impl Engine {
    /// Adds or replaces them all, or none. One that has expired is thereby removed.
    pub async fn put_list_entries(&self, entries: Vec<(ListName, ListEntry)>) -> Result<(), Failure> {
        let now = self.now();
        let added = entries.iter().filter(|(_, entry)| entry.expires_at.is_none_or(|end| end > now)).count();
        let has_room =
            || added == 0 || added + self.list_sizes().iter().map(|(_, size)| size).sum::<usize>() <= ENTRIES_MAX;
        if !has_room() {
            self.lists.write().forget_expired(now);
        }
        if !has_room() {
            return Err(Refusal::invalid("entries", format!("all lists together hold at most {ENTRIES_MAX}")).into());
        }
        self.ledger().put_list_entries(entries).await?;
        // So that the change holds here once it is answered. If this fails, the next poll brings it.
        let _ = self.refresh_lists().await;
        Ok(())
    }

    /// In the order of their names.
    pub fn list_sizes(&self) -> Vec<(ListName, usize)> {
        self.lists.read().sizes().map(|(name, size)| (name.clone(), size)).collect()
    }

    pub(super) async fn refresh_lists(&self) -> Result<(), Fault> {
        let mut seen = self.last_list_change.lock().await;
        loop {
            let changes = self.ledger().list_changes(*seen, CHANGES_PER_READ).await?;
            let (is_last, now, mut lists) = (changes.len() < CHANGES_PER_READ, self.now(), self.lists.write());
            for change in changes {
                *seen = change.number;
                lists.put(change.list, change.entry, now);
            }
            if is_last {
                return Ok(());
            }
        }
    }
}
