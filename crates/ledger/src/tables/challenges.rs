//! The challenges that have been answered, so that none is answered twice on any node.

use foldhash::HashSet;

use crate::{
    Fault, Ledger,
    ledger::in_transaction,
    sql::{Link, Table, Value, list, values},
};

pub(super) const SPENT_CHALLENGES: Table =
    Table { name: "spent_challenges", columns: &["id"], key: "id", changeable: &[] };

impl Ledger {
    /// Says for each id whether this was its first use. Ids rise with time, and those below `forget_below` have long
    /// expired.
    pub async fn spend_challenges(&self, ids: Vec<i64>, forget_below: i64) -> Result<Vec<bool>, Fault> {
        in_transaction!(self, ids, |link| spend(link, ids, forget_below).await)
    }
}

/// Two nodes that spend one id at once meet on the insert, and the later then runs again.
async fn spend(link: &mut Link, ids: &[i64], forget_below: i64) -> Result<Vec<bool>, Fault> {
    let found =
        link.all(&SPENT_CHALLENGES.select("id IN ?"), vec![list(ids.iter().copied())], |row| row.next()).await?;
    let mut spent: HashSet<i64> = found.into_iter().collect();
    let are_first: Vec<_> = ids.iter().map(|id| spent.insert(*id)).collect();
    let mut new: Vec<_> = ids.iter().zip(&are_first).filter(|(_, is_first)| **is_first).map(|(id, _)| *id).collect();
    new.sort_unstable();

    // More are forgotten than are added, and never so many that the transaction is long.
    let statement = SPENT_CHALLENGES.select("id < ? ORDER BY id LIMIT ?");
    if let Some(last) = link.all(&statement, values![forget_below, 2 * ids.len()], |row| row.next::<i64>()).await?.pop()
    {
        link.run("DELETE FROM spent_challenges WHERE id <= ?", values![last]).await?;
    }
    link.insert(&SPENT_CHALLENGES, new.into_iter().map(Value::from).collect()).await?;
    Ok(are_first)
}
