//! The outbox: mails that wait to be sent.

use doorbuster_core::{
    Currency, Email, Language, Moment, Money, OrderId, Quantity, SaleId, SaleName, ShipmentReport, Sku,
};
use serde::{Deserialize, Serialize};

use super::{
    feed,
    topics::{self, Topic},
};
use crate::{
    Fault, Ledger,
    ledger::{in_transaction, on_link},
    sql::{Columns, Link, Table, list, values},
};

pub(super) const MAILS: Table = Table {
    name: "mails",
    columns: &["id", "recipient", "language", "letter", "expires_at", "attempts", "due_at"],
    key: "id",
    changeable: &["attempts", "due_at"],
};

#[derive(Clone)]
pub struct Mail {
    /// The same for each try.
    pub id: String,
    pub recipient: Email,
    pub language: Language,
    pub letter: Letter,
    /// After this it would be of no use, and is given up.
    pub expires_at: Moment,
    pub attempts: i64,
    pub due_at: Moment,
}

/// What a mail says, before it is put into words. It is stored as JSON, so this shape is part of the ledger's format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Letter {
    Verification {
        code: i64,
    },
    Reset {
        code: i64,
    },
    /// Somebody tried to register the address again. The code is for a reset.
    AlreadyRegistered {
        code: i64,
    },
    Turn {
        sale: SaleId,
        name: SaleName,
        sku: Sku,
        ends_at: Moment,
    },
    Paid {
        checkout: OrderId,
        items: Vec<PaidItem>,
    },
    Shipped {
        order: OrderId,
        name: SaleName,
        sku: Sku,
        report: ShipmentReport,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PaidItem {
    pub sale: SaleName,
    pub sku: Sku,
    pub quantity: Quantity,
    pub amount: Money,
    pub currency: Currency,
}

impl Mail {
    pub fn new(
        id: String,
        recipient: Email,
        language: Language,
        letter: Letter,
        now: Moment,
        expires_at: Moment,
    ) -> Self {
        let is_awaited = matches!(
            letter,
            Letter::Verification { .. } | Letter::Reset { .. } | Letter::AlreadyRegistered { .. } | Letter::Turn { .. }
        );
        // A mail that somebody waits for goes ahead of a whole sale's receipts.
        let due_at = if is_awaited { Moment::EPOCH } else { now };
        Self { id, recipient, language, letter, expires_at, attempts: 0, due_at }
    }
}

impl Ledger {
    /// Queues the mails for the feed's events up to a position, and moves the cursor there with them.
    pub async fn queue_mails(&self, mails: Vec<Mail>, cursor: &'static str, position: i64) -> Result<(), Fault> {
        let input = (mails, cursor, position);
        in_transaction!(self, input, |link| {
            queue(link, &input.0).await?;
            feed::move_cursor(link, input.1, input.2).await
        })
    }

    /// Those that are due soonest, whether or not they are due yet.
    pub async fn next_mails(&self, count: usize) -> Result<Vec<Mail>, Fault> {
        on_link!(self, Read, |link| link.all(&MAILS.select("TRUE ORDER BY due_at LIMIT ?"), values![count], read).await)
    }

    /// Removes the mails that are finished with, and stores when the others are to be tried again.
    pub async fn settle_mails(&self, finished: Vec<String>, put_off: Vec<Mail>) -> Result<(), Fault> {
        let input = (finished, put_off);
        in_transaction!(self, input, |link| {
            if !input.0.is_empty() {
                link.run("DELETE FROM mails WHERE id IN ?", vec![list(&input.0)]).await?;
            }
            save(link, &input.1).await
        })
    }
}

pub(super) async fn queue(link: &mut Link, mails: &[Mail]) -> Result<(), Fault> {
    if !mails.is_empty() {
        topics::advance(link, Topic::Mails).await?;
    }
    save(link, mails).await
}

async fn save(link: &mut Link, mails: &[Mail]) -> Result<(), Fault> {
    let letters: Result<Vec<_>, _> = mails.iter().map(|mail| serde_json::to_string(&mail.letter)).collect();
    let letters = letters.map_err(Fault::rejected)?;
    let mut cells = Vec::new();
    for (Mail { id, recipient, language, expires_at, attempts, due_at, .. }, letter) in mails.iter().zip(&letters) {
        cells.extend(values![id, recipient, language, letter, *expires_at, *attempts, *due_at]);
    }
    link.upsert(&MAILS, cells).await
}

fn read(row: &mut Columns<'_>) -> Result<Mail, Fault> {
    Ok(Mail {
        id: row.next()?,
        recipient: row.next()?,
        language: row.next()?,
        letter: serde_json::from_str(&row.next::<String>()?).map_err(Fault::rejected)?,
        expires_at: row.next()?,
        attempts: row.next()?,
        due_at: row.next()?,
    })
}
