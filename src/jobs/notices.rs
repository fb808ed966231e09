//! Turns the feed's events into mails, for the buyers who have built-in accounts.

use std::time::Duration;

use doorbuster_core::{AccountId, EventType, Moment, SaleId, SaleName, Turn};
use doorbuster_ledger::{EventData, Fault, FeedEvent, Ledger, Letter, Mail, PaidItem};
use foldhash::{HashMap, HashSet};

use crate::engine::{Engine, until_done};

pub(super) const CURSOR: &str = "mail";
const EVENTS_PER_ROUND: usize = 2048;
const RECEIPT_LIFE: Duration = Duration::from_secs(3 * 24 * 3600);

/// Runs until it is dropped.
pub(super) async fn run(engine: &Engine) {
    let ledger = engine.ledger();
    let mut position = until_done(|| ledger.feed_cursor(CURSOR)).await;
    loop {
        let events = engine.next_events(position, EVENTS_PER_ROUND).await;
        position = events.last().map_or(position, |last| last.id.position);
        let mails = until_done(|| mails_for(ledger, &events)).await;
        until_done(|| ledger.queue_mails(mails.clone(), CURSOR, position)).await;
    }
}

/// Whom an event is to be mailed to, and its sale.
fn concerns(event: &FeedEvent) -> Option<(AccountId, &SaleId)> {
    let (buyer, sale) = match &event.data {
        // Nothing was received for a free order.
        EventData::Order(order) if event.kind == EventType::OrderPaid && order.amount.get() > 0 => {
            (&order.buyer, &order.sale)
        }
        EventData::Order(order) if event.kind == EventType::OrderShipped => (&order.buyer, &order.sale),
        EventData::Turn(turn) => (&turn.buyer, &turn.sale),
        _ => return None,
    };
    Some((buyer.as_str().parse().ok()?, sale))
}

/// With the time after which it is of no use.
fn letter_for(event: &FeedEvent, name: SaleName) -> Option<(Letter, Moment)> {
    match event.data.clone() {
        EventData::Order(order) if event.kind == EventType::OrderShipped => {
            let report = order.shipment()?.report.clone();
            Some((Letter::Shipped { order: order.id, name, sku: order.sku, report }, event.timestamp + RECEIPT_LIFE))
        }
        EventData::Order(order) => {
            let checkout = order.checkout_id();
            let (sku, quantity, amount, currency) = (order.sku, order.quantity, order.amount, order.currency);
            let items = vec![PaidItem { sale: name, sku, quantity, amount, currency }];
            Some((Letter::Paid { checkout, items }, event.timestamp + RECEIPT_LIFE))
        }
        EventData::Turn(Turn { sale, sku, ends_at, .. }) => Some((Letter::Turn { sale, name, sku, ends_at }, ends_at)),
        _ => None,
    }
}

async fn mails_for(ledger: &Ledger, events: &[FeedEvent]) -> Result<Vec<Mail>, Fault> {
    let (ids, sales): (HashSet<_>, HashSet<_>) = events.iter().filter_map(concerns).unzip();
    let accounts = ledger.accounts(ids.into_iter().collect()).await?;
    let accounts: HashMap<_, _> = accounts.into_iter().map(|account| (account.id, account)).collect();
    let sales = ledger.sales(sales.into_iter().cloned().collect()).await?;
    let names: HashMap<_, _> = sales.into_iter().map(|sale| (sale.id, sale.name)).collect();
    let mail_for = |event: &FeedEvent| {
        let (id, sale) = concerns(event)?;
        let (account, (letter, expires_at)) = (accounts.get(&id)?, letter_for(event, names.get(sale)?.clone())?);
        Some(Mail::new(
            event.id.to_string(),
            account.email.clone(),
            account.language,
            letter,
            event.timestamp,
            expires_at,
        ))
    };
    Ok(one_per_checkout(events.iter().filter_map(mail_for)))
}

/// Orders that were paid together share a receipt.
fn one_per_checkout(all: impl Iterator<Item = Mail>) -> Vec<Mail> {
    let (mut mails, mut receipts) = (Vec::<Mail>::new(), HashMap::default());
    for mut mail in all {
        if let Letter::Paid { checkout, items } = &mut mail.letter {
            let first = *receipts.entry(*checkout).or_insert(mails.len());
            if let Some(Mail { letter: Letter::Paid { items: earlier, .. }, .. }) = mails.get_mut(first) {
                earlier.append(items);
                continue;
            }
        }
        mails.push(mail);
    }
    mails
}
