//! Single-use codes, mailed to prove that an address is its user's.

use std::time::Duration;

use doorbuster_core::{AccountId, Email, Language, Moment};

use super::{
    accounts::{self, Account, AccountChange, Standing},
    mails::{self, Letter, Mail},
};
use crate::{
    Fault, Ledger,
    ledger::in_transaction,
    sql::{Columns, Link, Table, values},
};

pub(super) const ACCOUNT_CODES: Table = Table {
    name: "account_codes",
    columns: &["id", "email", "language", "created_at", "password_hash", "mailbox"],
    key: "id",
    changeable: &[],
};

const VERIFICATION_LIFE: Duration = Duration::from_secs(24 * 3600);
const RESET_LIFE: Duration = Duration::from_secs(3600);
/// Within the life of a reset's code, so whoever is at the cap has a code that still works.
const MAILS_PER_MAILBOX_MAX: usize = 5;

/// Somebody's wish to register or to reset a password. They may not own the address.
pub struct CodeRequest {
    /// Random.
    pub id: i64,
    pub email: Email,
    pub language: Language,
    pub created_at: Moment,
    /// Of a registration. Each keeps its own, so nobody can slip a password into another's.
    pub password_hash: Option<String>,
}

impl Ledger {
    /// Stores the code and queues its mail, or else does nothing: the caller is not told which.
    pub async fn mail_code(&self, request: CodeRequest) -> Result<(), Fault> {
        in_transaction!(self, request, |link| mail_code(link, request).await)
    }

    /// Makes the registration an account. `None` if the code is used or too old.
    pub async fn verify_account(&self, code: i64, id: AccountId, now: Moment) -> Result<Option<Account>, Fault> {
        let input = (code, id, now);
        in_transaction!(self, input, |link| {
            let (code, id, now) = *input;
            let Some(CodeRequest { email, language, password_hash: Some(password_hash), .. }) =
                lock_live(link, code, now).await?
            else {
                return Ok(None);
            };
            let account = Account { id, email, language, created_at: now, disabled_at: None, password_hash };
            Ok(accounts::add(link, &account).await?.ok().map(|()| account))
        })
    }

    /// `None` if the code is used or too old.
    pub async fn reset_password(&self, code: i64, hash: String, now: Moment) -> Result<Option<Standing>, Fault> {
        let input = (code, AccountChange::Password { hash, replaces: None }, now);
        in_transaction!(self, input, |link| {
            let Some(CodeRequest { email, password_hash: None, .. }) = lock_live(link, input.0, input.2).await? else {
                return Ok(None);
            };
            match accounts::by_email(link, &email).await? {
                Some(account) => accounts::apply(link, account, &input.1, input.2).await,
                None => Ok(None),
            }
        })
    }
}

pub(super) async fn remove_all(link: &mut Link, email: &Email) -> Result<(), Fault> {
    link.run("DELETE FROM account_codes WHERE mailbox = ?", values![&email.mailbox()]).await.map(drop)
}

async fn mail_code(link: &mut Link, request: &CodeRequest) -> Result<(), Fault> {
    let (code, now, mailbox) = (request.id, request.created_at, request.email.mailbox());
    accounts::lock(link).await?;
    accounts::prune(link, &ACCOUNT_CODES, "created_at", now - VERIFICATION_LIFE).await?;
    let statement = "SELECT COUNT(*) FROM account_codes WHERE mailbox = ? AND created_at > ?";
    if link.one(statement, values![&mailbox, now - RESET_LIFE], |row| row.next::<usize>()).await?
        >= MAILS_PER_MAILBOX_MAX
    {
        return Ok(());
    }
    let (letter, email, language, hash) =
        match (accounts::by_email(link, &request.email).await?, &request.password_hash) {
            (None, None) | (Some(Account { disabled_at: Some(_), .. }), _) => return Ok(()),
            (None, Some(hash)) => (Letter::Verification { code }, request.email.clone(), request.language, Some(hash)),
            // To the account's own spelling of the address: another may be somebody else's after all.
            (Some(account), None) => (Letter::Reset { code }, account.email, account.language, None),
            (Some(account), Some(_)) => (Letter::AlreadyRegistered { code }, account.email, account.language, None),
        };
    link.insert(&ACCOUNT_CODES, values![code, &email, &language, now, hash, &mailbox]).await?;
    let id = format!("code.{code:x}");
    mails::queue(link, &[Mail::new(id, email, language, letter, now, now + life(hash))]).await
}

async fn lock_live(link: &mut Link, id: i64, now: Moment) -> Result<Option<CodeRequest>, Fault> {
    accounts::lock(link).await?;
    let read = |row: &mut Columns<'_>| {
        Ok(CodeRequest {
            id: row.next()?,
            email: row.next()?,
            language: row.next()?,
            created_at: row.next()?,
            password_hash: row.optional()?,
        })
    };
    let found = link.all(&ACCOUNT_CODES.select("id = ?"), values![id], read).await?.pop();
    Ok(found.filter(|code| now < code.created_at + life(code.password_hash.as_ref())))
}

fn life(password_hash: Option<&String>) -> Duration {
    if password_hash.is_some() { VERIFICATION_LIFE } else { RESET_LIFE }
}
