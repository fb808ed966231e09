//! Tickets for queued claims, and the answers to those who poll them.

use std::time::Duration;

use doorbuster_core::{BuyerId, Claim, Command, IdempotencyKey, Moment, Order, OrderId, Refusal, SaleId, Tag};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Engine, Failure, Purchase, order_of};

const PAUSE_MIN: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_millis(320);

/// Any node can answer a ticket, and stores nothing for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    /// Fit for a URL. It is signed for one buyer, without naming them.
    pub text: String,
    pub deadline: Moment,
}

#[derive(Serialize, Deserialize)]
struct Content {
    sale: SaleId,
    claim: OrderId,
    deadline: Moment,
    /// How many the sale had before this claim.
    verdicts: i64,
    /// So that a retry which times out is still given its key's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<IdempotencyKey>,
}

impl Engine {
    /// Must be made before the claim is published, or its own verdict could be among those counted.
    pub(super) fn ticket_for(&self, claim: &Claim) -> Ticket {
        let verdicts = self.state.snapshots.read(&claim.sale, |snapshot| snapshot.sale.verdicts).unwrap_or(0);
        let (sale, key) = (claim.sale.clone(), claim.key.clone());
        let content = Content { sale, claim: claim.id, deadline: claim.deadline, verdicts, key };
        Ticket { text: self.seals.seal_text(&["ticket", claim.buyer.as_str()], &content), deadline: claim.deadline }
    }

    /// Gives the order, or the ticket again if its claim is still queued after `wait`. Every final answer is a
    /// committed row, so it never changes.
    pub async fn redeem(&self, text: &str, buyer: &BuyerId, wait: Duration) -> Result<Purchase, Failure> {
        let content = self.seals.open_text::<Content>(&["ticket", buyer.as_str()], text);
        let content = content.ok_or(Refusal::NotFound("ticket"))?;
        let (give_up_at, mut pause) = (Instant::now() + wait, PAUSE_MIN);
        loop {
            let outcome = async {
                if !wait.is_zero() && self.may_be_behind() {
                    self.follower.catch_up(&content.sale).await?;
                }
                self.outcome_of(&content, buyer).await
            };
            match outcome.await {
                Ok(Some(order)) => return Ok(Purchase::Order(order)),
                // While the ledger cannot say, the claim is still queued.
                Ok(None) | Err(Failure::Refused(Refusal::Busy) | Failure::OutcomeUnknown) => {}
                Err(refusal) => return Err(refusal),
            }
            let left = give_up_at.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(Purchase::Queued(Ticket { text: text.to_owned(), deadline: content.deadline }));
            }
            sleep(pause.min(left)).await;
            pause = PAUSE_MAX.min(pause * 2);
        }
    }

    async fn outcome_of(&self, ticket: &Content, buyer: &BuyerId) -> Result<Option<Order>, Failure> {
        let Content { ref sale, claim, deadline, verdicts, ref key } = *ticket;
        let is_overdue = self.now() > deadline;
        // With no order of this buyer's and no new verdict in the sale, memory shows that nothing has happened.
        let is_undecided = self.state.snapshots.read(sale, |snapshot| {
            snapshot.sale.verdicts <= verdicts && !snapshot.may_have_ordered(Tag::of_buyer(sale, buyer))
        });
        if is_undecided == Some(true) && !is_overdue {
            return Ok(None);
        }
        match self.lookups.outcome(claim).await? {
            Some(outcome) => Ok(Some(outcome?)),
            // Once this is committed, a late delivery cannot make an order that the buyer was told had failed.
            None if is_overdue => {
                let time_out = Command::TimeOut(sale.clone(), claim, key.clone().map(|key| (buyer.clone(), key)));
                order_of(self.writer.command(time_out)?.await?, None).map(Some)
            }
            None => Ok(None),
        }
    }
}
