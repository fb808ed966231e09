//! Changes the deny lists and allow lists, and keeps this node's copy of them.

use doorbuster_core::{ListEntry, ListName, Refusal};
use doorbuster_ledger::{Edition, Fault, Topic};

use super::{Engine, Failure};

/// Over all lists. Each takes a node about 70 bytes.
const ENTRIES_MAX: usize = 5_000_000;
const CHANGES_PER_READ: usize = 8192;
/// Orders wait for each transaction of an import on an embedded ledger, so it takes a few milliseconds.
const ENTRIES_PER_WRITE: usize = 512;

impl Engine {
    /// Adds or replaces them all, or none. One that has expired is thereby removed.
    pub async fn put_list_entries(&self, entries: Vec<(ListName, ListEntry)>) -> Result<(), Failure> {
        let now = self.now();
        self.check_list_room(entries.iter().filter(|(_, entry)| entry.expires_at.is_none_or(|end| end > now)).count())?;
        self.ledger().put_list_entries(entries).await?;
        // So that the change holds here once it is answered. If this fails, the next poll brings it.
        let _ = self.refresh_lists().await;
        Ok(())
    }

    /// Like [`put_list_entries`](Self::put_list_entries), in short transactions. No member may be named twice.
    pub async fn import_list(&self, edition: Edition, list: ListName, entries: Vec<ListEntry>) -> Result<(), Failure> {
        for part in entries.chunks(ENTRIES_PER_WRITE) {
            self.ledger().stage_list_entries(edition, part.to_vec()).await?;
        }
        self.ledger().commit_list_import(edition, list).await?;
        // It is committed, so the jobs see it through if this node cannot.
        self.finish_list_imports().await.or(Err(Failure::OutcomeUnknown))?;
        let _ = self.refresh_lists().await;
        Ok(())
    }

    /// Sees through the imports whose node or client has gone, until it is dropped.
    pub async fn keep_list_imports(&self) {
        self.follow(Topic::Lists, || self.finish_list_imports()).await;
    }

    /// Any number of nodes may do so at once.
    async fn finish_list_imports(&self) -> Result<(), Fault> {
        while self.ledger().advance_list_imports(ENTRIES_PER_WRITE).await? {}
        Ok(())
    }

    pub fn check_list_room(&self, added: usize) -> Result<(), Refusal> {
        let has_room =
            || added == 0 || added + self.list_sizes().iter().map(|(_, size)| size).sum::<usize>() <= ENTRIES_MAX;
        if !has_room() {
            self.lists.write().forget_expired(self.now());
        }
        if !has_room() {
            return Err(Refusal::invalid("entries", format!("all lists together hold at most {ENTRIES_MAX}")));
        }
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
