//! Buyers' built-in accounts.

use doorbuster_core::{AccountId, Email, Language, Moment, Refusal};
use serde::Serialize;

use super::{
    account_codes, sign_outs,
    topics::{self, Topic},
};
use crate::{
    Fault, Ledger, Page,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, list, values},
};

pub(super) const ACCOUNTS: Table = Table {
    name: "accounts",
    columns: &["id", "email", "language", "created_at", "disabled_at", "password_hash", "mailbox"],
    key: "id",
    changeable: &["language", "disabled_at", "password_hash"],
};

/// Its address is verified, or an operator has vouched for it.
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Account {
    /// The `buyer` of its orders.
    pub id: AccountId,
    pub email: Email,
    pub language: Language,
    pub created_at: Moment,
    pub disabled_at: Option<Moment>,
    #[serde(skip)]
    pub password_hash: String,
}

/// An account, and the version of the sign-outs at that instant. No sign-out up to it ends a sign-in made from this.
pub struct Standing {
    pub account: Account,
    pub version: i64,
}

pub enum AccountChange {
    Language(Language),
    /// With `replaces`, only if that is still the hash and the account is not disabled.
    Password {
        hash: String,
        replaces: Option<String>,
    },
    Disable,
    Enable,
}

impl Ledger {
    pub async fn add_account(&self, account: Account) -> Result<Result<(), Refusal>, Fault> {
        in_transaction!(self, account, |link| {
            lock(link).await?;
            add(link, account).await
        })
    }

    /// A new password, and disabling, end all its sign-ins and codes. `None` if there is no such account, or its
    /// password was not the expected one.
    pub async fn change_account(
        &self,
        id: AccountId,
        change: AccountChange,
        now: Moment,
    ) -> Result<Option<Standing>, Fault> {
        let input = (id, change, now);
        in_transaction!(self, input, |link| {
            lock(link).await?;
            match by_ids(link, &[input.0]).await?.pop() {
                Some(account) => apply(link, account, &input.1, input.2).await,
                None => Ok(None),
            }
        })
    }

    /// One statement, so that no change of password can come between the hash and the version.
    pub async fn standing(&self, email: Email) -> Result<Option<Standing>, Fault> {
        on_link!(self, Read, |link| {
            let statement = format!(
                "SELECT (SELECT version FROM topics WHERE name = ?), {} FROM accounts WHERE mailbox = ?",
                ACCOUNTS.columns.join(", ")
            );
            let read =
                |row: &mut Columns<'_>| Ok(Standing { version: row.optional()?.unwrap_or(0), account: read(row)? });
            Ok(link.all(&statement, values![<&str>::from(Topic::SignOuts), &email.mailbox()], read).await?.pop())
        })
    }

    /// Those that exist.
    pub async fn accounts(&self, ids: Vec<AccountId>) -> Result<Vec<Account>, Fault> {
        on_link!(self, Read, |link| by_ids(link, &ids).await)
    }

    /// In the order of their mailboxes.
    pub async fn accounts_after(&self, after: Option<Email>, count: usize) -> Result<Page<Account, Email>, Fault> {
        let after = after.map(|email| email.mailbox()).unwrap_or_default();
        let accounts = on_link!(self, Read, |link| {
            link.all(&ACCOUNTS.select("mailbox > ? ORDER BY mailbox LIMIT ?"), values![&after, count + 1], read).await
        })?;
        Ok(Page::of(accounts, count, |account| account.email.clone()))
    }
}

/// Every change to accounts, their codes and their sign-outs takes this lock first. Each is brief and rare beside a
/// password's hash.
pub(super) async fn lock(link: &mut Link) -> Result<(), Fault> {
    topics::advance_by(link, Topic::SignOuts, 0).await.map(drop)
}

/// Deletes a few of the table's rows from before a time. Each new row calls it, so no job is needed, and no
/// transaction has to clear up after a whole crowd.
pub(super) async fn prune(link: &mut Link, table: &Table, time_column: &str, before: Moment) -> Result<(), Fault> {
    let Table { name, key, .. } = table;
    let statement = format!("SELECT {key} FROM {name} WHERE {time_column} < ? LIMIT 16");
    let old: Vec<i64> = link.all(&statement, values![before], |row| row.next()).await?;
    if !old.is_empty() {
        link.run(&format!("DELETE FROM {name} WHERE {key} IN ?"), vec![list(old)]).await?;
    }
    Ok(())
}

pub(super) async fn add(link: &mut Link, account: &Account) -> Result<Result<(), Refusal>, Fault> {
    if by_email(link, &account.email).await?.is_some() {
        return Ok(Err(Refusal::AlreadyExists("an account for this mailbox")));
    }
    account_codes::remove_all(link, &account.email).await?;
    save(link, account).await.map(Ok)
}

pub(super) async fn apply(
    link: &mut Link,
    mut account: Account,
    change: &AccountChange,
    now: Moment,
) -> Result<Option<Standing>, Fault> {
    match change {
        AccountChange::Language(language) => account.language = *language,
        AccountChange::Password { replaces: Some(old), .. }
            if *old != account.password_hash || account.disabled_at.is_some() =>
        {
            return Ok(None);
        }
        AccountChange::Password { hash, .. } => account.password_hash.clone_from(hash),
        AccountChange::Disable => account.disabled_at = account.disabled_at.or(Some(now)),
        AccountChange::Enable => account.disabled_at = None,
    }
    save(link, &account).await?;
    let version = if matches!(change, AccountChange::Password { .. } | AccountChange::Disable) {
        account_codes::remove_all(link, &account.email).await?;
        sign_outs::add(link, account.id, None, now).await?
    } else {
        topics::advance_by(link, Topic::SignOuts, 0).await?
    };
    Ok(Some(Standing { account, version }))
}

pub(super) async fn by_email(link: &mut Link, email: &Email) -> Result<Option<Account>, Fault> {
    Ok(link.all(&ACCOUNTS.select("mailbox = ?"), values![&email.mailbox()], read).await?.pop())
}

async fn by_ids(link: &mut Link, ids: &[AccountId]) -> Result<Vec<Account>, Fault> {
    link.all(&ACCOUNTS.select("id IN ?"), vec![list(ids.iter().copied())], read).await
}

async fn save(link: &mut Link, account: &Account) -> Result<(), Fault> {
    let Account { id, email, language, created_at, disabled_at, password_hash } = account;
    link.upsert(&ACCOUNTS, values![*id, email, language, *created_at, *disabled_at, password_hash, &email.mailbox()])
        .await
}

fn read(row: &mut Columns<'_>) -> Result<Account, Fault> {
    Ok(Account {
        id: row.next()?,
        email: row.next()?,
        language: row.next()?,
        created_at: row.next()?,
        disabled_at: row.optional()?,
        password_hash: row.next()?,
    })
}
