//! Follows the refunds that providers carry out.

use super::{
    Books,
    charging::{brief, next_retry, problem_of},
};
use crate::{OrderId, PaymentStatus, Reference, RefundStatus, Remedy, Resolution, Transfer, TransferId, TransferNews};

impl Books {
    /// `None` unless a provider took the payment with this reference.
    pub(super) fn begin_transfer(&mut self, checkout: OrderId, payment: &Reference) -> Option<Transfer> {
        let charge = self.charges_of(checkout).find(|charge| charge.reference.to_reference() == *payment)?;
        let last = self.refunds_of(checkout).filter_map(|refund| Some(refund.transfer.as_ref()?.id.number)).max();
        let id = TransferId { charge: charge.reference, number: last.unwrap_or(0) + 1 };
        let provider = charge.method.provider();
        self.calls_providers = true;
        Some(Transfer { id, provider, began_at: self.now, check_at: Some(self.now), problem: None })
    }

    /// News of a transfer that has been replaced is dropped.
    pub(super) fn hear_of_transfer(&mut self, checkout: OrderId, id: TransferId, news: &TransferNews) {
        let now = self.now;
        let found = self.refunds_of(checkout).enumerate().find_map(|(index, refund)| {
            Some((index, refund.status, refund.transfer.clone().filter(|transfer| transfer.id == id)?))
        });
        let Some((index, status, transfer)) = found else { return };
        let pending = |trouble| {
            (
                RefundStatus::Pending,
                Some(next_retry(transfer.began_at, now)),
                problem_of(trouble, transfer.began_at, now),
            )
        };
        let (status, check_at, problem) = match (status, news) {
            // A bank can send a card's refund back after the provider has called it done.
            (RefundStatus::Pending | RefundStatus::Succeeded, TransferNews::Failed(reason)) => {
                (RefundStatus::Failed, None, Some(brief(reason)))
            }
            (RefundStatus::Pending, TransferNews::Succeeded) => (RefundStatus::Succeeded, None, None),
            (RefundStatus::Pending, TransferNews::Pending) => pending(None),
            (RefundStatus::Pending, TransferNews::Trouble(trouble)) => pending(Some(trouble)),
            _ => return,
        };
        self.move_refund(checkout, index, status, Transfer { check_at, problem, ..transfer });
    }

    /// `None` if there is no such refund, and otherwise whether it had a problem.
    pub(super) fn resolve_refund(&mut self, checkout: OrderId, resolution: &Resolution) -> Option<bool> {
        let (index, refund) =
            self.refunds_of(checkout).enumerate().find(|(_, refund)| refund.reference == resolution.reference)?;
        let Some(transfer) = refund.transfer.clone().filter(|transfer| transfer.problem.is_some()) else {
            return Some(false);
        };
        let (status, transfer) = match (resolution.action, refund.status) {
            (Remedy::Settle, _) => (RefundStatus::Settled, Transfer { check_at: None, problem: None, ..transfer }),
            // Only a transfer that can no longer move money may give way to one with another name.
            (Remedy::Retry, RefundStatus::Failed) => {
                (RefundStatus::Pending, self.begin_transfer(checkout, &transfer.id.charge.to_reference())?)
            }
            (Remedy::Retry, status) => {
                self.calls_providers = true;
                (status, Transfer { check_at: Some(self.now), ..transfer })
            }
        };
        self.move_refund(checkout, index, status, transfer);
        Some(true)
    }

    /// The only way in which a refund changes. The payment that it returns changes with it.
    fn move_refund(&mut self, checkout: OrderId, index: usize, status: RefundStatus, transfer: Transfer) {
        let refund = self.refunds[&checkout][index].edit();
        (refund.status, refund.transfer) = (status, Some(transfer));
        let mut payments = self.payments.get_mut(&checkout).into_iter().flatten();
        if let Some(payment) = payments.find(|payment| Some(&payment.value.reference) == refund.payment.as_ref()) {
            payment.edit().status = match status {
                RefundStatus::Pending | RefundStatus::Failed => PaymentStatus::Returning,
                RefundStatus::Succeeded | RefundStatus::Settled => PaymentStatus::Returned,
            };
        }
    }
}
