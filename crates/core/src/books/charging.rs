//! Opens charges, and applies what providers say of them, in any order and any number of times.

use std::time::Duration;

use super::{Books, Tracked};
use crate::{
    Charge, ChargeId, ChargeNews, ChargeStatus, Moment, Order, OrderId, OrderStatus, PaymentMethod, PaymentReport,
    PaymentStatus, ProviderCommand, ProviderName, Reference, Refusal, Remedy, Resolution, Sum, Trouble, owed,
};

const CHARGES_MAX: usize = 20;
/// WeChat Pay honours an invitation no longer. A buyer with a longer hold opens another.
const LIFE_MAX: Duration = Duration::from_secs(2 * 3600);
/// Alipay and WeChat Pay take no end that is less than a minute away.
const LIFE_MIN: Duration = Duration::from_secs(120);

/// Most charges are settled by a notification before the first poll.
const POLL_GAP_MIN: Duration = Duration::from_secs(10);
const RETRY_GAP_MIN: Duration = Duration::from_secs(2);
const GAP_MAX: Duration = Duration::from_secs(3600);
const SILENCE_MAX: Duration = Duration::from_secs(3600);
/// Banks take some working days.
const UNDER_WAY_MAX: Duration = Duration::from_secs(7 * 24 * 3600);
const PROBLEM_BYTES_MAX: usize = 255;

impl Books {
    pub fn load_charge(&mut self, charge: Charge) {
        self.charges.entry(charge.reference.checkout).or_default().push(Tracked::stored(charge));
    }

    pub(super) fn apply_provider(&mut self, orders: &[Order], command: &ProviderCommand) -> Result<(), Refusal> {
        let checkout = orders[0].checkout_id();
        match command {
            ProviderCommand::Open { method, is_demo } => self.open_charge(orders, *method, *is_demo),
            ProviderCommand::Charge(provider, id, news) => self.hear_of_charge(orders, *provider, *id, news),
            ProviderCommand::Transfer(id, news) => {
                self.hear_of_transfer(checkout, *id, news);
                Ok(())
            }
            ProviderCommand::Resolve(resolution) => self.resolve(checkout, resolution),
        }
    }

    pub(super) fn charges_of(&self, checkout: OrderId) -> impl Iterator<Item = &Charge> {
        self.charges.get(&checkout).into_iter().flatten().map(|charge| &charge.value)
    }

    /// Has every charge that can still be paid closed.
    pub(super) fn withdraw_charges(&mut self, checkout: OrderId) {
        let now = self.now;
        for charge in self.charges.get_mut(&checkout).into_iter().flatten() {
            if charge.value.is_payable(now) {
                let charge = charge.edit();
                (charge.closes_at, charge.check_at) = (now, Some(now));
                self.calls_providers = true;
            }
        }
    }

    fn open_charge(&mut self, orders: &[Order], method: PaymentMethod, is_demo: bool) -> Result<(), Refusal> {
        let (first, checkout) = (&orders[0], orders[0].checkout_id());
        let sale = &self.sales[&first.sale].sale;
        if (method == PaymentMethod::Sandbox) != (sale.rehearsal || is_demo) {
            return Err(Refusal::invalid("method", "the sandbox serves rehearsals, and nothing else does"));
        }
        let hold_end = first.expires_at.filter(|end| first.status == OrderStatus::Held && sale.time(self.now) < *end);
        let closes_at = hold_end.ok_or(Refusal::NotPayable)?.min(self.now + LIFE_MAX);
        if orders.iter().any(Order::lacks_address) {
            return Err(Refusal::AddressRequired);
        }
        if self.charges_of(checkout).any(|charge| charge.method == method && charge.is_payable(self.now)) {
            return Ok(());
        }
        let count = self.charges_of(checkout).count();
        if count >= CHARGES_MAX {
            return Err(Refusal::invalid("method", format!("an order can start at most {CHARGES_MAX} payments")));
        }
        let charge = Charge {
            reference: ChargeId { checkout, number: count as i64 + 1 },
            method,
            title: sale.name.clone(),
            amount: owed(orders),
            currency: first.currency,
            status: ChargeStatus::Open,
            created_at: self.now,
            lapses_at: closes_at.max(self.now + LIFE_MIN),
            closes_at,
            check_at: Some(closes_at.min(self.now + POLL_GAP_MIN)),
            session: None,
            transaction: None,
            handoff: None,
            mismatch: None,
            problem: None,
        };
        self.withdraw_charges(checkout);
        self.charges.entry(checkout).or_default().push(Tracked::new(charge));
        self.calls_providers = true;
        Ok(())
    }

    fn hear_of_charge(
        &mut self,
        orders: &[Order],
        provider: ProviderName,
        id: ChargeId,
        news: &ChargeNews,
    ) -> Result<(), Refusal> {
        let now = self.now;
        let mut charges = self.charges.get_mut(&orders[0].checkout_id()).into_iter().flatten();
        let charge = charges.find(|charge| (charge.value.reference, charge.value.method.provider()) == (id, provider));
        let charge = charge.ok_or(Refusal::NotFound("charge"))?;
        match news {
            ChargeNews::Ready { .. } if !charge.value.is_payable(now) => return Err(Refusal::NotPayable),
            ChargeNews::Ready { handoff, session } => {
                let charge = charge.edit();
                (charge.handoff, charge.session) = (Some((handoff.clone(), now)), session.clone());
            }
            ChargeNews::Paid { sum, transaction } if *sum != charge.value.sum() => {
                if charge.value.mismatch != Some(*sum) {
                    record_mismatch(charge.edit(), *sum, transaction);
                }
            }
            ChargeNews::Paid { sum, transaction } if charge.value.status != ChargeStatus::Paid => {
                let charge = charge.edit();
                charge.transaction = Some(transaction.clone());
                finish(charge, ChargeStatus::Paid);
                let report = PaymentReport { reference: id.to_reference(), amount: sum.amount, currency: sum.currency };
                if self.take_payment(orders, &report) == PaymentStatus::RefundDue {
                    self.send_back(&orders[0], &report.reference);
                }
            }
            // Nothing that comes late undoes a charge that has ended.
            _ if charge.value.check_at.is_none() => {}
            ChargeNews::Paid { .. } => {}
            ChargeNews::Closed => finish(charge.edit(), ChargeStatus::Closed),
            ChargeNews::Absent | ChargeNews::Unclosable => {
                let charge = charge.edit();
                (charge.status, charge.closes_at) = (ChargeStatus::Lingering, charge.closes_at.min(now));
                charge.check_at = Some(next_check(charge.closes_at, now, POLL_GAP_MIN));
                charge.problem = problem_of(None, charge.closes_at, now);
            }
            ChargeNews::Waiting => {
                let charge = charge.edit();
                (charge.check_at, charge.problem) = (Some(next_poll(charge, now)), None);
            }
            ChargeNews::Trouble(trouble) => {
                let charge = charge.edit();
                let retry_at = next_retry(charge.closes_at, now);
                charge.check_at = Some(if charge.is_payable(now) { next_poll(charge, now) } else { retry_at });
                charge.problem = problem_of(Some(trouble), charge.closes_at, now);
            }
        }
        Ok(())
    }

    /// A late payment's refund has its charge's reference, and comes first. Doing it again changes nothing.
    fn resolve(&mut self, checkout: OrderId, resolution: &Resolution) -> Result<(), Refusal> {
        let refund = self.resolve_refund(checkout, resolution);
        if refund == Some(true) {
            return Ok(());
        }
        let mut charges = self.charges.get_mut(&checkout).into_iter().flatten();
        match charges.find(|charge| charge.value.reference.to_reference() == resolution.reference) {
            Some(charge) if charge.value.problem.is_some() => match (resolution.action, charge.edit()) {
                (Remedy::Retry, Charge { check_at: None, .. }) => {
                    return Err(Refusal::invalid("action", "money of the wrong amount can only be settled"));
                }
                (Remedy::Retry, charge) => {
                    charge.check_at = Some(self.now);
                    self.calls_providers = true;
                }
                (Remedy::Settle, charge) => {
                    if charge.check_at.is_some() {
                        finish(charge, ChargeStatus::Closed);
                    }
                    charge.problem = None;
                }
            },
            None if refund.is_none() => {
                return Err(Refusal::invalid("reference", "is no refund or charge of this order"));
            }
            _ => {}
        }
        Ok(())
    }
}

fn finish(charge: &mut Charge, status: ChargeStatus) {
    (charge.status, charge.check_at, charge.handoff) = (status, None, None);
    charge.problem.take_if(|_| charge.mismatch.is_none());
}

fn record_mismatch(charge: &mut Charge, taken: Sum, transaction: &Reference) {
    if charge.status != ChargeStatus::Paid {
        charge.transaction = Some(transaction.clone());
        finish(charge, ChargeStatus::Mismatched);
    }
    let [taken_text, asked] = [taken, charge.sum()].map(|sum| sum.currency.display(sum.amount));
    charge.mismatch = Some(taken);
    charge.problem = Some(brief(&format!("the provider took {taken_text} instead of {asked}, as {transaction}")));
}

fn next_poll(charge: &Charge, now: Moment) -> Moment {
    next_check(charge.created_at, now, POLL_GAP_MIN).min(charge.closes_at)
}

pub(super) fn next_retry(began_at: Moment, now: Moment) -> Moment {
    next_check(began_at, now, RETRY_GAP_MIN)
}

/// Each wait is half the time so far, which backs off with nothing to count.
fn next_check(began_at: Moment, now: Moment, gap_min: Duration) -> Moment {
    now + (now.since(began_at) / 2).clamp(gap_min, GAP_MAX)
}

/// Why something that is still not settled needs a person, if it does.
pub(super) fn problem_of(trouble: Option<&Trouble>, began_at: Moment, now: Moment) -> Option<String> {
    match trouble {
        Some(Trouble::Refused(reason)) => Some(brief(reason)),
        Some(Trouble::Silent(reason)) => (now >= began_at + SILENCE_MAX).then(|| brief(reason)),
        None => (now >= began_at + UNDER_WAY_MAX).then(|| "the money has been under way for a week".to_owned()),
    }
}

/// A provider's words, made fit for every database.
pub(super) fn brief(reason: &str) -> String {
    let mut text = reason.replace(char::is_control, " ");
    text.truncate(text.floor_char_boundary(PROBLEM_BYTES_MAX));
    text
}
