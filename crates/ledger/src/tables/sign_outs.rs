//! The sign-ins that have been ended early, kept for as long as their tokens could last.

use std::time::Duration;

use doorbuster_core::{AccountId, Moment};

use super::{
    accounts,
    topics::{self, Topic},
};
use crate::{
    Fault, Ledger,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, values},
};

pub(super) const SIGN_OUTS: Table = Table {
    name: "sign_outs",
    columns: &["subject", "version", "made_at", "account_id"],
    key: "subject",
    changeable: &["version", "made_at"],
};

pub const SIGN_IN_LIFE: Duration = Duration::from_secs(14 * 24 * 3600);
/// An hour more, for nodes whose clocks differ.
const KEPT_FOR: Duration = SIGN_IN_LIFE.saturating_add(Duration::from_secs(3600));
/// Past this, an account's sign-out ends all its sign-ins, which takes no more room.
const PER_ACCOUNT_MAX: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct SignOut {
    /// The random number of one sign-in, or that of an account.
    pub subject: i64,
    pub version: i64,
    pub made_at: Moment,
}

impl SignOut {
    pub fn has_lapsed(&self, now: Moment) -> bool {
        self.made_at + KEPT_FOR < now
    }
}

impl Ledger {
    /// Ends one sign-in, or with `None` all that the account has.
    pub async fn sign_out(&self, account: AccountId, sign_in: Option<i64>, now: Moment) -> Result<(), Fault> {
        let input = (account, sign_in, now);
        in_transaction!(self, input, |link| add(link, input.0, input.1, input.2).await.map(drop))
    }

    /// In the order of their versions.
    pub async fn sign_outs_after(&self, version: i64, count: usize) -> Result<Vec<SignOut>, Fault> {
        let read =
            |row: &mut Columns<'_>| Ok(SignOut { subject: row.next()?, version: row.next()?, made_at: row.next()? });
        on_link!(self, Follow, |link| {
            link.all(&SIGN_OUTS.select("version > ? ORDER BY version LIMIT ?"), values![version, count], read).await
        })
    }
}

/// Gives its version.
pub(super) async fn add(link: &mut Link, account: AccountId, sign_in: Option<i64>, now: Moment) -> Result<i64, Fault> {
    let version = topics::advance(link, Topic::SignOuts).await?;
    accounts::prune(link, &SIGN_OUTS, "made_at", now - KEPT_FOR).await?;
    let statement = "SELECT COUNT(*) FROM sign_outs WHERE account_id = ?";
    let count: usize = link.one(statement, values![account], |row| row.next()).await?;
    let subject = sign_in.filter(|_| count < PER_ACCOUNT_MAX).unwrap_or(account.0);
    link.upsert(&SIGN_OUTS, values![subject, version, now, account]).await?;
    Ok(version)
}
