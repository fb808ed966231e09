//! The one transaction that changes the books: lock, load, decide, save.

use std::collections::BTreeMap;

use doorbuster_core::{
    Books, Changes, CheckoutCommand, Claim, Command, CouponCode, ExtrasCommand, LineCommand, Order, OrderStatus,
    Outcome, Sale, SaleCommand, SaleId, Tag,
};
use foldhash::HashSet;

use crate::{
    BuyerTags, EntryChanges, Fault, KnownEntries,
    sql::Link,
    tables::{charges, entries, events, orders, payments, restocks, sales, tags, verdicts},
};

/// Reading this many buyers or entries under the lock takes a few milliseconds. A longer gap is left to the follower.
const CATCH_UP_ROWS_MAX: i64 = 8192;

#[derive(Debug, Default)]
pub struct Batch {
    pub commands: Vec<Command>,
    /// What the caller knows of each sale's buyers. It only spares look-ups, and a sale may be left out.
    pub known: BTreeMap<SaleId, KnownBuyers>,
    /// What the caller knows of each line. One that is left out is read whole, if it is short.
    pub known_entries: BTreeMap<SaleId, KnownEntries>,
    /// Random and secret, for any sale that needs a seed.
    pub entropy: [u8; 32],
}

/// Among the sale's first `places` orders, no buyer of this batch has one unless their tag is in `returning`.
#[derive(Clone, Debug, Default)]
pub struct KnownBuyers {
    pub places: i64,
    pub returning: HashSet<Tag>,
}

#[derive(Debug)]
pub struct Decided {
    /// One per command, in order.
    pub outcomes: Vec<Outcome>,
    pub orders_placed: usize,
    pub sales: Vec<SaleUpdate>,
}

/// A sale as the commit left it, and the buyers of its latest orders.
#[derive(Debug)]
pub struct SaleUpdate {
    pub sale: Sale,
    pub buyers: BuyerTags,
    pub entries: EntryChanges,
}

pub(crate) async fn decide(link: &mut Link, batch: &Batch) -> Result<Decided, Fault> {
    let ids = distinct(batch.commands.iter().flat_map(Command::sales).collect());
    let ids = sales::lock(link, &ids).await?;
    let locked = sales::by_ids(link, &ids.iter().collect::<Vec<_>>()).await?;
    // Read after the wait for the lock, so that a claim's deadline and a sale's end are judged as of now.
    let now = sales::now(link).await?;

    let mut books = Books::new(now, batch.entropy);
    let mut caught_up = BTreeMap::new();
    let mut lines = BTreeMap::new();
    for sale in locked {
        let known = batch.known.get(&sale.id);
        if let Some(missed) = catch_up(link, &sale, known).await? {
            caught_up.insert(sale.id.clone(), missed);
        }
        let (id, changes) = (sale.id.clone(), sale.line.changes);
        books.load_sale(sale);
        if changes > 0
            && let Some(missed) = load_line(link, &mut books, batch, &id, changes).await?
        {
            lines.insert(id, missed);
        }
    }
    load_for_claims(link, &mut books, batch, &caught_up).await?;
    load_for_queued(link, &mut books, &batch.commands).await?;
    load_for_checkouts(link, &mut books, &batch.commands).await?;
    load_for_coupons(link, &mut books, &batch.commands).await?;
    load_for_restocks(link, &mut books, &batch.commands).await?;

    let outcomes = batch.commands.iter().map(|command| books.apply(command)).collect();
    let changes = books.into_changes();
    save(link, &changes).await?;
    Ok(Decided { outcomes, orders_placed: changes.new_orders.len(), sales: updates(changes, caught_up, lines) })
}

/// The buyers that the caller has not yet seen, if they are few enough to read.
async fn catch_up(link: &mut Link, sale: &Sale, known: Option<&KnownBuyers>) -> Result<Option<BuyerTags>, Fault> {
    let Some(known) = known else { return Ok(None) };
    match sale.orders_placed - known.places {
        0 => Ok(Some(BuyerTags { after_place: known.places, tags: Vec::new() })),
        1..=CATCH_UP_ROWS_MAX => orders::buyer_tags(link, &sale.id, known.places, sale.orders_placed).await.map(Some),
        _ => Ok(None),
    }
}

/// Gives the entries that changed without the caller's knowing. If they are too many, the line stays unloaded.
async fn load_line(
    link: &mut Link,
    books: &mut Books,
    batch: &Batch,
    sale: &SaleId,
    changes: i64,
) -> Result<Option<EntryChanges>, Fault> {
    let KnownEntries { changes: after, mut numbers } = batch.known_entries.get(sale).cloned().unwrap_or_default();
    let missed = match changes - after {
        0 => EntryChanges { after, entries: Vec::new() },
        1..=CATCH_UP_ROWS_MAX => entries::changed(link, sale, after, CATCH_UP_ROWS_MAX as usize).await?,
        _ => return Ok(None),
    };
    for command in &batch.commands {
        if let Command::Line(named, LineCommand::Advance { lapse, call }) = command
            && named == sale
        {
            numbers.extend(lapse.iter().chain(call));
        }
    }
    let named = entries::by_numbers(link, sale, &distinct(numbers)).await?;
    books.load_entries(sale, missed.entries.iter().cloned().chain(named));
    Ok(Some(missed))
}

async fn load_for_claims(
    link: &mut Link,
    books: &mut Books,
    batch: &Batch,
    caught_up: &BTreeMap<SaleId, BuyerTags>,
) -> Result<(), Fault> {
    let missed: HashSet<Tag> = caught_up.values().flat_map(|buyers| &buyers.tags).copied().collect();
    let is_newcomer = |claim: &Claim, tag| {
        caught_up.contains_key(&claim.sale)
            && !batch.known[&claim.sale].returning.contains(&tag)
            && !missed.contains(&tag)
    };
    // An edit earlier in this very batch may give a sale its first limit.
    let edits_some = batch.commands.iter().any(|command| matches!(command, Command::Sale(_, SaleCommand::Edit(_))));
    let (mut buyers, mut keys, mut orders_placed) = (Vec::new(), Vec::new(), 0);
    for claim in batch.commands.iter().flat_map(Command::claims) {
        let tag = Tag::of_buyer(&claim.sale, &claim.buyer);
        let Some(sale) = books.sale(&claim.sale) else { continue };
        orders_placed = sale.orders_placed.max(orders_placed);
        buyers.extend(claim.address);
        if !is_newcomer(claim, tag) {
            buyers.extend((edits_some || sale.per_buyer_limit.is_some()).then_some(tag));
            keys.extend(claim.key.as_ref().map(|key| Tag::of_key(&claim.sale, &claim.buyer, key)));
        }
    }
    for command in &batch.commands {
        if let Command::TimeOut(sale, _, Some((buyer, key))) = command {
            orders_placed = books.sale(sale).map_or(0, |sale| sale.orders_placed).max(orders_placed);
            keys.push(Tag::of_key(sale, buyer, key));
        }
    }
    load_holdings(link, books, buyers, orders_placed).await?;

    let ids = tags::find(link, &distinct(keys), orders_placed).await?;
    let replayed = orders::by_ids(link, &ids).await?;
    let checkouts: Vec<_> = replayed.iter().filter_map(|order| order.checkout).collect();
    let placed_with_them = orders::by_checkouts(link, &checkouts).await?;
    replayed.into_iter().chain(placed_with_them).for_each(|order| books.load_order(order));
    Ok(())
}

async fn load_for_queued(link: &mut Link, books: &mut Books, commands: &[Command]) -> Result<(), Fault> {
    let claims = commands.iter().filter_map(|command| match command {
        Command::Queued(Claim { id, .. }) | Command::TimeOut(_, id, _) => Some(*id),
        _ => None,
    });
    let records = verdicts::records(link, &claims.collect::<Vec<_>>()).await?;
    records.orders.into_values().for_each(|order| books.load_order(order));
    records.verdicts.into_iter().for_each(|(claim, verdict)| books.load_verdict(claim, verdict));
    Ok(())
}

async fn load_for_checkouts(link: &mut Link, books: &mut Books, commands: &[Command]) -> Result<(), Fault> {
    let (mut ids, mut checkouts, mut being_paid, mut with_money) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for command in commands {
        let Command::Checkout(checkout, command) = command else { continue };
        let members = checkout.orders.iter().map(|(_, id)| *id);
        ids.extend(members.clone());
        checkouts.push(checkout.id);
        if let CheckoutCommand::Pay(_) | CheckoutCommand::Provider(_) = command {
            being_paid.extend(members);
        }
        if let CheckoutCommand::Pay(_) | CheckoutCommand::Refund(..) | CheckoutCommand::Provider(_) = command {
            with_money.push(checkout.id);
        }
    }
    orders::by_ids(link, &distinct(ids)).await?.into_iter().for_each(|order| books.load_order(order));
    charges::of_checkouts(link, &distinct(checkouts)).await?.into_iter().for_each(|charge| books.load_charge(charge));
    let with_money = distinct(with_money);
    payments::payments_of(link, &with_money).await?.into_iter().for_each(|payment| books.load_payment(payment));
    payments::refunds_of(link, &with_money).await?.into_iter().for_each(|refund| books.load_refund(refund));

    // A payment may have to revive its order, which may also expire earlier in this very batch.
    let expires_some = commands.iter().any(|command| matches!(command, Command::Checkout(_, CheckoutCommand::Expire)));
    let (mut buyers, mut orders_placed) = (Vec::new(), 0);
    for order in being_paid.into_iter().filter_map(|id| books.order(id)) {
        if expires_some || order.status == OrderStatus::Expired {
            buyers.push(Tag::of_buyer(&order.sale, &order.buyer));
            buyers.extend(order.address);
            orders_placed = books.sale(&order.sale).map_or(0, |sale| sale.orders_placed).max(orders_placed);
        }
    }
    load_holdings(link, books, buyers, orders_placed).await
}

async fn load_holdings(link: &mut Link, books: &mut Books, buyers: Vec<Tag>, orders_placed: i64) -> Result<(), Fault> {
    let ids = tags::find(link, &distinct(buyers), orders_placed).await?;
    orders::live_by_ids(link, &ids).await?.into_iter().for_each(|order| books.load_order(order));
    Ok(())
}

/// A checkout that a coupon was spent on needs no lock: once it is cancelled or expired, it stays so.
async fn load_for_coupons(link: &mut Link, books: &mut Books, commands: &[Command]) -> Result<(), Fault> {
    let redeemed = commands.iter().filter_map(|command| match command {
        Command::Checkout(_, CheckoutCommand::Extras(command)) if let ExtrasCommand::Redeem(code, _) = **command => {
            Some(code)
        }
        _ => command.claims().first()?.coupon(),
    });
    let gifts = orders::by_ids(link, &redeemed.map(CouponCode::order).collect::<Vec<_>>()).await?;
    let spent_on = orders::by_ids(link, &gifts.iter().filter_map(Order::coupon_spent_on).collect::<Vec<_>>()).await?;
    gifts.into_iter().chain(spent_on).for_each(|order| books.load_order(order));
    Ok(())
}

async fn load_for_restocks(link: &mut Link, books: &mut Books, commands: &[Command]) -> Result<(), Fault> {
    for command in commands {
        if let Command::Sale(sale, SaleCommand::Restock(_, Some(key))) = command
            && let Some(restock) = restocks::by_key(link, sale, key).await?
        {
            books.load_restock(sale.clone(), key.clone(), restock);
        }
    }
    Ok(())
}

async fn save(link: &mut Link, changes: &Changes) -> Result<(), Fault> {
    sales::save(link, &changes.sales).await?;
    orders::save(link, &changes.new_orders, &changes.updated_orders).await?;
    tags::save(link, &changes.new_orders).await?;
    payments::save(link, changes).await?;
    charges::save(link, changes).await?;
    restocks::save(link, &changes.new_restocks).await?;
    verdicts::save(link, &changes.new_verdicts).await?;
    entries::save(link, &changes.sales).await?;
    events::save(link, &changes.sales).await
}

fn updates(
    changes: Changes,
    mut caught_up: BTreeMap<SaleId, BuyerTags>,
    mut lines: BTreeMap<SaleId, EntryChanges>,
) -> Vec<SaleUpdate> {
    let mut updates = BTreeMap::new();
    for change in changes.sales {
        let (after_place, after) = change.stored.map_or((0, 0), |stored| (stored.orders_placed, stored.line.changes));
        let mut entries = lines.remove(&change.sale.id).unwrap_or(EntryChanges { after, entries: Vec::new() });
        entries.entries.extend(change.entries);
        let buyers = caught_up.remove(&change.sale.id).unwrap_or(BuyerTags { after_place, tags: Vec::new() });
        updates.insert(change.sale.id.clone(), SaleUpdate { sale: change.sale, buyers, entries });
    }
    for order in &changes.new_orders {
        let update = updates.get_mut(&order.sale).expect("a new order's sale is among the changes");
        update.buyers.tags.push(Tag::of_buyer(&order.sale, &order.buyer));
    }
    updates.into_values().collect()
}

fn distinct<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort_unstable();
    values.dedup();
    values
}
