//! Charges, and finding the checkouts whose charges or refunds need a provider or a person.

use doorbuster_core::{Changes, Charge, ChargeId, Moment, OrderId, ProviderName, Refund};
use serde::Serialize;

use super::{payments, topics};
use crate::{
    Fault, Ledger, Page, Topic,
    ledger::on_link,
    sql::{Columns, Link, Table, Value, list, values},
};

pub(super) const CHARGES: Table = Table {
    name: "charges",
    columns: &[
        "checkout_id",
        "number",
        "provider",
        "method",
        "title",
        "amount",
        "currency",
        "status",
        "created_at",
        "lapses_at",
        "closes_at",
        "check_at",
        "session_id",
        "transaction_id",
        "handoff",
        "mismatch",
        "problem",
    ],
    key: "checkout_id, number",
    changeable: &["status", "closes_at", "check_at", "session_id", "transaction_id", "handoff", "mismatch", "problem"],
};

/// Phrased so that every planner takes the indexes on `problem`, where nearly all rows are null.
const WITH_PROBLEMS: &str = "(SELECT checkout_id + 0 AS id FROM charges WHERE problem > '' \
                             UNION SELECT checkout_id + 0 FROM refunds WHERE problem > '') troubled";

/// What one provider is to be asked about.
#[derive(Debug)]
pub struct ProviderWork {
    /// The checkouts that have something due.
    pub due: Vec<OrderId>,
    /// If none has, when the first will.
    pub next_at: Option<Moment>,
}

/// Those of one checkout's charges and refunds that need a person.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PaymentProblem {
    /// The order's id, or that of the first order where several were placed together.
    pub checkout: OrderId,
    pub charges: Vec<Charge>,
    pub refunds: Vec<Refund>,
}

impl Ledger {
    /// Charges that keep a hold from ending come first, then refunds, then polls.
    pub async fn provider_work(
        &self,
        provider: ProviderName,
        now: Moment,
        count: usize,
    ) -> Result<ProviderWork, Fault> {
        on_link!(self, Read, |link| {
            let statement = "SELECT MIN(first_at) FROM (SELECT MIN(check_at) AS first_at FROM charges WHERE provider = ? \
                             UNION ALL SELECT MIN(check_at) FROM refunds WHERE provider = ?) checks";
            let next_at = link.one(statement, values![&provider, &provider], |row| row.optional()).await?;
            if next_at.is_none_or(|first_at| first_at > now) {
                return Ok(ProviderWork { due: Vec::new(), next_at });
            }
            let statement = "SELECT checkout_id FROM (SELECT checkout_id, check_at, \
                                 CASE WHEN status = 'open' AND closes_at <= ? THEN 0 ELSE 2 END AS turn \
                                 FROM charges WHERE provider = ? AND check_at <= ? \
                             UNION ALL SELECT checkout_id, check_at, 1 FROM refunds WHERE provider = ? AND check_at <= ?) \
                             checks GROUP BY checkout_id ORDER BY MIN(turn), MIN(check_at), checkout_id LIMIT ?";
            let due =
                link.all(statement, values![now, &provider, now, &provider, now, count], |row| row.next()).await?;
            Ok(ProviderWork { due, next_at })
        })
    }

    pub async fn payment_problems(
        &self,
        after: Option<OrderId>,
        count: usize,
    ) -> Result<Page<PaymentProblem, OrderId>, Fault> {
        on_link!(self, Read, |link| {
            let statement = format!("SELECT id FROM {WITH_PROBLEMS} WHERE id > ? ORDER BY id LIMIT ?");
            let ids = link.all(&statement, values![after.unwrap_or(OrderId(0)), count + 1], |row| row.next()).await?;
            let Page { rows: ids, next } = Page::of(ids, count, |id| *id);
            let (mut charges, mut refunds) = (of_checkouts(link, &ids).await?, payments::refunds_of(link, &ids).await?);
            charges.retain(|charge| charge.problem.is_some());
            refunds.retain(|refund| refund.transfer.as_ref().is_some_and(|transfer| transfer.problem.is_some()));
            let gather = |checkout| PaymentProblem {
                checkout,
                charges: charges.extract_if(.., |charge| charge.reference.checkout == checkout).collect(),
                refunds: refunds.extract_if(.., |refund| refund.checkout == checkout).collect(),
            };
            Ok(Page { rows: ids.into_iter().map(gather).collect(), next })
        })
    }

    /// The lengths of [`payment_problems`](Self::payment_problems) and [`payments_due`](Self::payments_due).
    pub async fn count_money_for_people(&self) -> Result<(i64, i64), Fault> {
        let statement = format!(
            "SELECT (SELECT COUNT(*) FROM {WITH_PROBLEMS}), (SELECT COUNT(*) FROM payments WHERE {})",
            payments::IS_DUE
        );
        on_link!(self, Read, |link| link.one(&statement, values![], |row| Ok((row.next()?, row.next()?))).await)
    }
}

pub(crate) async fn of_checkouts(link: &mut Link, checkouts: &[OrderId]) -> Result<Vec<Charge>, Fault> {
    let statement = CHARGES.select("checkout_id IN ? ORDER BY checkout_id, number");
    link.all(&statement, vec![list(checkouts.iter().copied())], read).await
}

pub(crate) async fn save(link: &mut Link, changes: &Changes) -> Result<(), Fault> {
    let json = |charge: &Charge| {
        let handoff = charge.handoff.as_ref().map(serde_json::to_string).transpose()?;
        Ok([handoff, charge.mismatch.as_ref().map(serde_json::to_string).transpose()?])
    };
    let documents: Result<Vec<_>, serde_json::Error> = changes.charges.iter().map(json).collect();
    let documents = documents.map_err(Fault::rejected)?;
    link.upsert(&CHARGES, changes.charges.iter().zip(&documents).flat_map(cells).collect()).await?;
    if changes.calls_providers {
        topics::advance(link, Topic::Providers).await?;
    }
    Ok(())
}

fn cells<'a>((charge, [handoff, mismatch]): (&'a Charge, &'a [Option<String>; 2])) -> Vec<Value<'a>> {
    values![
        charge.reference.checkout,
        charge.reference.number,
        <&str>::from(charge.method.provider()),
        &charge.method,
        &charge.title,
        charge.amount,
        &charge.currency,
        &charge.status,
        charge.created_at,
        charge.lapses_at,
        charge.closes_at,
        charge.check_at,
        charge.session.as_ref(),
        charge.transaction.as_ref(),
        handoff.as_ref(),
        mismatch.as_ref(),
        charge.problem.as_ref(),
    ]
}

fn read(row: &mut Columns<'_>) -> Result<Charge, Fault> {
    let reference = ChargeId { checkout: row.next()?, number: row.next()? };
    // The method implies it.
    row.next::<ProviderName>()?;
    Ok(Charge {
        reference,
        method: row.next()?,
        title: row.next()?,
        amount: row.next()?,
        currency: row.next()?,
        status: row.next()?,
        created_at: row.next()?,
        lapses_at: row.next()?,
        closes_at: row.next()?,
        check_at: row.optional()?,
        session: row.optional()?,
        transaction: row.optional()?,
        handoff: row.optional_json()?,
        mismatch: row.optional_json()?,
        problem: row.optional()?,
    })
}
