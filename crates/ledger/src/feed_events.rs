//! Reads the feed: stored events, joined with their orders, in the form that consumers get.

use std::{fmt, str::FromStr};

use doorbuster_core::{
    BuyerId, ChargeId, Event, EventType, Moment, Order, OrderId, Payment, PaymentStatus, SaleId, Turn,
};
use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    Fault, Ledger,
    ledger::on_link,
    sql::{Columns, Link, values},
    tables::{orders, payments},
};

/// The same whenever it is read, but for an address or a shipment that has since been replaced.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FeedEvent {
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub id: EventId,
    #[serde(rename = "type")]
    pub kind: EventType,
    pub timestamp: Moment,
    pub data: EventData,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged)]
pub enum EventData {
    /// As it was at the event.
    Order(Order),
    RefundDue {
        #[serde(flatten)]
        payment: Payment,
        sale: SaleId,
        buyer: BuyerId,
    },
    Turn(Turn),
}

/// The time keeps apart the events that get the same position after a restore from a backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct EventId {
    pub position: i64,
    pub happened_at: Moment,
}

/// The rows that some events name.
struct Named {
    orders: HashMap<OrderId, Order>,
    payments: HashMap<OrderId, Vec<Payment>>,
}

/// The one place where a stored event gets its type and data. `None` if a row that it names is missing.
fn describe(event: Event, named: &Named) -> Option<(EventType, EventData)> {
    Some(match event {
        Event::Order(id, status, version) => {
            (status.into(), EventData::Order(named.orders.get(&id)?.as_of(status, version)))
        }
        Event::Step(id, status, version, step) => {
            (step.into(), EventData::Order(named.orders.get(&id)?.as_of(status, version)))
        }
        Event::RefundDue(checkout, reference) => {
            let Order { sale, buyer, .. } = named.orders.get(&checkout)?.clone();
            let now = named.payments.get(&checkout)?.iter().find(|payment| payment.reference == reference)?;
            // A shop that took a provider's payment for one that it owes would give the money back a second time.
            let is_sent_back = ChargeId::is_named_by(&reference, checkout);
            let status = if is_sent_back { PaymentStatus::Returning } else { PaymentStatus::RefundDue };
            let payment = Payment { status, ..now.clone() };
            (EventType::PaymentRefundDue, EventData::RefundDue { payment, sale, buyer })
        }
        Event::Turn(turn) => (EventType::LineTurn, EventData::Turn(*turn)),
    })
}

impl Named {
    async fn load(link: &mut Link, events: &[(EventId, Event)]) -> Result<Self, Fault> {
        let (mut ids, mut with_payments) = (Vec::new(), Vec::new());
        for (_, event) in events {
            match event {
                Event::Order(id, ..) | Event::Step(id, ..) => ids.push(*id),
                Event::RefundDue(checkout, _) => with_payments.push(*checkout),
                Event::Turn(_) => {}
            }
        }
        ids.extend(&with_payments);
        let orders = orders::by_ids(link, &ids).await?.into_iter().map(|order| (order.id, order)).collect();
        let mut payments = HashMap::<_, Vec<_>>::default();
        for payment in payments::payments_of(link, &with_payments).await? {
            payments.entry(payment.checkout).or_default().push(payment);
        }
        Ok(Self { orders, payments })
    }
}

impl Ledger {
    /// The events that follow a position, in order and with no gap. `count` may be some thousands.
    pub async fn feed(&self, after: i64, count: usize) -> Result<Vec<FeedEvent>, Fault> {
        let until = after.saturating_add_unsigned(count as u64);
        on_link!(self, Read, |link| {
            let mut events = stored(link, after, until).await?;
            events.retain(|(id, _)| id.position > after && id.position <= until);
            complete(link, events).await
        })
    }

    /// The events at those of these positions that exist, in order.
    pub async fn feed_at(&self, mut positions: Vec<i64>) -> Result<Vec<FeedEvent>, Fault> {
        positions.sort_unstable();
        on_link!(self, Read, |link| {
            let mut events: Vec<(EventId, Event)> = Vec::new();
            for position in &positions {
                if events.last().is_none_or(|(last, _)| last.position < *position) {
                    let row = stored(link, position.saturating_sub(1), *position).await?;
                    events.extend(row.into_iter().filter(|(id, _)| positions.binary_search(&id.position).is_ok()));
                }
            }
            complete(link, events).await
        })
    }
}

/// The whole rows that hold the positions in `after + 1..=until`.
async fn stored(link: &mut Link, after: i64, until: i64) -> Result<Vec<(EventId, Event)>, Fault> {
    // A join that was planned while the tables were empty could walk all of `events`.
    let of_row = "FROM events e WHERE e.sale_id = f.sale_id AND e.sale_version = f.sale_version";
    let statement = format!(
        "SELECT last_position, (SELECT happened_at {of_row}), (SELECT changes {of_row}) FROM feed f \
         WHERE last_position > ? \
         AND last_position <= COALESCE((SELECT MIN(last_position) FROM feed WHERE last_position >= ?), ?) \
         ORDER BY last_position"
    );
    let mut found = Vec::new();
    let read = |row: &mut Columns<'_>| {
        let (last, happened_at): (i64, _) = (row.next()?, row.next()?);
        let events: Vec<Event> = row.optional_json()?.unwrap_or_default();
        let ids = (last + 1 - events.len() as i64..).map(|position| EventId { position, happened_at });
        found.extend(ids.zip(events));
        Ok(())
    };
    link.each(&statement, values![after, until, until], read).await?;
    Ok(found)
}

async fn complete(link: &mut Link, events: Vec<(EventId, Event)>) -> Result<Vec<FeedEvent>, Fault> {
    let named = Named::load(link, &events).await?;
    let complete = |(id, event): (EventId, Event)| {
        let missing = || Fault::rejected(format!("the event {id} names a row that the ledger lacks"));
        let (kind, data) = describe(event, &named).ok_or_else(missing)?;
        Ok(FeedEvent { id, kind, timestamp: id.happened_at, data })
    };
    events.into_iter().map(complete).collect()
}

impl fmt::Display for EventId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "evt_{}_{}", self.happened_at.millis(), self.position)
    }
}

impl FromStr for EventId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (millis, position) = text.strip_prefix("evt_")?.split_once('_')?;
            Some(Self { position: position.parse().ok()?, happened_at: Moment::from_millis(millis.parse().ok()?) })
        };
        parse().ok_or("must be an event's id, such as evt_1813320000000_1")
    }
}

impl TryFrom<String> for EventId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Serialize for EventId {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
