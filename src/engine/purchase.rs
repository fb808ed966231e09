//! One purchase, from the snapshot through the gate to the queue or the writer.

use std::time::Duration;

use doorbuster_core::{BuyerId, Claim, Done, IdempotencyKey, Moment, Order, Refusal, SaleId, Tag, Wish};
use tokio::time::{Instant, sleep};

use super::{
    Engine, Failure, Ticket, order_of,
    permits::{Permit, Permits},
    snapshots::Snapshot,
};
use crate::{
    backends::{Broker, ItemKey, Outage, PermitRequest},
    guard::{Admitted, Memory, Origin, admit},
};

/// Long enough for the claims that hold the permits to be decided, and for the gate's next few resets.
const PERMIT_WAIT_MAX: Duration = Duration::from_secs(2);
const PERMIT_PAUSE_MIN: Duration = Duration::from_millis(10);
const PERMIT_PAUSE_MAX: Duration = Duration::from_millis(160);
/// About what one worker takes in a tenth of a second.
const LONG_BACKLOG: u64 = 2000;

/// A signed-in buyer's request for an order.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub sale: SaleId,
    pub buyer: BuyerId,
    pub wish: Wish,
    pub key: Option<IdempotencyKey>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every order an allocation")]
pub enum Purchase {
    Order(Order),
    Queued(Ticket),
}

/// A snapshot, as it bears on one claim.
struct Recall<'a>(&'a Snapshot, &'a Claim);

impl Memory for Recall<'_> {
    fn may_have_ordered(&self) -> bool {
        self.0.may_have_ordered(Tag::of_buyer(&self.1.sale, &self.1.buyer))
    }

    fn turn_units(&self, item: usize) -> Option<i64> {
        let turn = self.0.roster.turn_of(&self.1.buyer).filter(|(of_item, _)| *of_item == item);
        turn.map(|(_, units)| units).or((!self.0.is_behind_line()).then_some(0))
    }
}

impl Engine {
    /// `now` is the time at which the attempt arrived.
    pub async fn buy(&self, attempt: Attempt, now: Moment) -> Result<Purchase, Failure> {
        let Attempt { sale, buyer, wish, key, origin } = attempt;
        let claim = self.new_claim(sale, buyer, wish, key, now);
        // Another node may just have made this key's order, the sale itself, or the buyer's turn.
        let may_be_stale =
            |refusal: &Refusal| claim.key.is_some() || matches!(refusal, Refusal::NotFound(_) | Refusal::TurnRequired);
        let admitted = match self.admit(&claim, &origin, now) {
            Err(refusal) if may_be_stale(&refusal) && self.may_be_behind() => {
                Box::pin(self.admit_afresh(&claim, &origin)).await?
            }
            verdict => verdict?,
        };
        // A claim that cannot win needs neither a permit nor a place in the queue.
        if admitted.item().is_none() || (self.permits.is_none() && self.broker.is_none()) {
            return self.decide(admitted).await;
        }
        Box::pin(self.buy_through_servers(admitted, &origin)).await
    }

    pub(super) fn new_claim(
        &self,
        sale: SaleId,
        buyer: BuyerId,
        wish: Wish,
        key: Option<IdempotencyKey>,
        now: Moment,
    ) -> Claim {
        Claim {
            id: self.ids.next(now),
            sale,
            buyer,
            wish,
            key,
            deadline: now + self.limits.claim_timeout,
            address: None,
            basket: None,
        }
    }

    pub(super) fn admit(&self, claim: &Claim, origin: &Origin, now: Moment) -> Result<Admitted, Refusal> {
        self.screen_now(&claim.sale, &claim.buyer, origin, now, |screen, snapshot| {
            admit(claim, screen, &Recall(snapshot, claim))
        })
    }

    async fn admit_afresh(&self, claim: &Claim, origin: &Origin) -> Result<Admitted, Refusal> {
        if self.may_be_behind() {
            self.follower.catch_up(&claim.sale).await?;
        }
        self.admit(claim, origin, self.now())
    }

    async fn buy_through_servers(&self, admitted: Admitted, origin: &Origin) -> Result<Purchase, Failure> {
        let (admitted, permit) = match &self.permits {
            Some(permits) => self.pass_gate(permits, admitted, origin).await?,
            None => (admitted, None),
        };
        match &self.broker {
            Some(broker) if admitted.item().is_some() => self.enqueue(broker.as_ref(), admitted, permit).await,
            _ => self.decide(admitted).await,
        }
    }

    async fn decide(&self, admitted: Admitted) -> Result<Purchase, Failure> {
        let done = match admitted.barred().cloned() {
            Some(refusal) => Box::pin(self.replay_or(vec![admitted.into_claim()], refusal)).await?,
            None => self.writer.claim(admitted)?.await?,
        };
        order_of(done, None).map(Purchase::Order)
    }

    /// The orders that the key of some refused claims has made, or else their refusal.
    pub(super) async fn replay_or(&self, claims: Vec<Claim>, refusal: Refusal) -> Result<Done, Failure> {
        match self.writer.replay(claims)?.await {
            Err(Failure::Refused(Refusal::NotFound(_))) => Err(refusal.into()),
            done => done,
        }
    }

    /// The gate never says `sold_out`. A claim with no permit waits until a snapshot says so or a permit comes
    /// back, and is otherwise `busy`.
    async fn pass_gate<'a>(
        &self,
        permits: &'a Permits,
        mut admitted: Admitted,
        origin: &Origin,
    ) -> Result<(Admitted, Option<Permit<'a>>), Refusal> {
        let (give_up_at, mut pause) = (Instant::now() + PERMIT_WAIT_MAX, PERMIT_PAUSE_MIN);
        while let Some(request) = self.permit_request(&admitted) {
            if let Some(permit) = permits.take(request).await? {
                return Ok((admitted, Some(permit)));
            }
            if Instant::now() >= give_up_at {
                return Err(Refusal::Busy);
            }
            sleep(pause).await;
            pause = PERMIT_PAUSE_MAX.min(pause * 2);
            admitted = self.admit_afresh(admitted.claim(), origin).await?;
        }
        Ok((admitted, None))
    }

    /// Unlimited stock needs no permit. Nor does a buyer who may have ordered, whose retry must reach the ledger.
    fn permit_request(&self, admitted: &Admitted) -> Option<PermitRequest> {
        let (claim, item) = (admitted.claim(), admitted.item()?);
        let buyer = Tag::of_buyer(&claim.sale, &claim.buyer);
        let needs_one = self.state.snapshots.read(&claim.sale, |snapshot| {
            snapshot.sale.items[item].stock.is_some() && !snapshot.may_have_ordered(buyer)
        })?;
        needs_one.then(|| PermitRequest {
            item: ItemKey(claim.sale.clone(), item),
            buyer,
            units: claim.wish.quantity.get(),
        })
    }

    /// Such a buyer is nearly always retrying or flooding, and would take a place in the queue and a verdict's row
    /// for an answer that the writer can give at once.
    fn has_had_their_share(&self, claim: &Claim) -> bool {
        let has = self.state.snapshots.read(&claim.sale, |snapshot| {
            snapshot.sale.per_buyer_limit.is_some_and(|limit| limit.get() <= claim.wish.quantity.get())
                && snapshot.has_seen(Tag::of_buyer(&claim.sale, &claim.buyer))
        });
        has == Some(true)
    }

    async fn enqueue(
        &self,
        broker: &dyn Broker,
        admitted: Admitted,
        permit: Option<Permit<'_>>,
    ) -> Result<Purchase, Failure> {
        let depth = broker.backlog().map_or(0, |backlog| backlog.depth);
        // The queue is one for all sales, so a quiet sale goes round a crowd that another has drawn.
        let is_stuck =
            || self.shares.count(&admitted.claim().sale, depth) && depth >= LONG_BACKLOG.min(self.limits.backlog_max);
        if self.has_had_their_share(admitted.claim()) || is_stuck() {
            match async { self.writer.claim(admitted.clone())?.await }.await {
                Err(Failure::Refused(Refusal::Busy)) => {}
                decided => return order_of(decided?, None).map(Purchase::Order),
            }
        }
        if depth >= self.limits.backlog_max {
            return Err(Refusal::Busy.into());
        }
        let ticket = self.ticket_for(admitted.claim());
        let done = match broker.publish(&admitted.seal(&self.seals)).await {
            Ok(()) => {
                permit.into_iter().for_each(Permit::hand_over);
                return Ok(Purchase::Queued(ticket));
            }
            Err(Outage::NotTried) => self.writer.claim(admitted)?.await?,
            // The broker may deliver it after all, so only a recorded outcome is a true one.
            Err(Outage::Tried) => {
                async { self.writer.queued(admitted)?.await }.await.map_err(|failure| match failure {
                    Failure::Refused(Refusal::Busy) | Failure::Internal => Failure::OutcomeUnknown,
                    recorded => recorded,
                })?
            }
        };
        order_of(done, None).map(Purchase::Order)
    }
}
