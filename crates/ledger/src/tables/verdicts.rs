//! What became of queued claims.

use doorbuster_core::{Order, OrderId, Refusal, Verdict};
use foldhash::HashMap;

use super::orders;
use crate::{
    Fault,
    sql::{Columns, Link, Table, list, values},
};

pub(super) const VERDICTS: Table =
    Table { name: "verdicts", columns: &["claim_id", "verdict"], key: "claim_id", changeable: &[] };

/// By claim. One that is not decided yet is absent.
pub type Outcomes = HashMap<OrderId, Result<Order, Refusal>>;

/// What is stored of some claims: their orders or else their verdicts, and the orders that those name.
pub(crate) struct Records {
    pub orders: HashMap<OrderId, Order>,
    pub verdicts: HashMap<OrderId, Verdict>,
}

pub(crate) async fn records(link: &mut Link, claims: &[OrderId]) -> Result<Records, Fault> {
    let by_id = |order: Order| (order.id, order);
    let mut orders: HashMap<_, _> = orders::by_ids(link, claims).await?.into_iter().map(by_id).collect();
    let others = list(claims.iter().copied().filter(|claim| !orders.contains_key(claim)));
    let read = |row: &mut Columns<'_>| {
        let claim: OrderId = row.next()?;
        Ok((claim, serde_json::from_str::<Verdict>(&row.next::<String>()?).map_err(Fault::rejected)?))
    };
    let verdicts = link.all(&VERDICTS.select("claim_id IN ?"), vec![others], read).await?;
    let named: Vec<_> = verdicts.iter().flat_map(|(_, verdict)| verdict.orders()).copied().collect();
    orders.extend(orders::by_ids(link, &named).await?.into_iter().map(by_id));
    Ok(Records { orders, verdicts: verdicts.into_iter().collect() })
}

pub(crate) async fn outcomes(link: &mut Link, claims: &[OrderId]) -> Result<Outcomes, Fault> {
    let Records { orders, verdicts } = records(link, claims).await?;
    let outcome =
        |claim: &OrderId| Some((*claim, Verdict::outcome(*claim, verdicts.get(claim), |id| orders.get(&id))?));
    Ok(claims.iter().filter_map(outcome).collect())
}

pub(crate) async fn save(link: &mut Link, verdicts: &[(OrderId, Verdict)]) -> Result<(), Fault> {
    let documents: Result<Vec<_>, _> = verdicts.iter().map(|(_, verdict)| serde_json::to_string(verdict)).collect();
    let documents = documents.map_err(Fault::rejected)?;
    let cells = verdicts.iter().zip(&documents).flat_map(|((claim, _), document)| values![*claim, document]);
    link.insert(&VERDICTS, cells.collect()).await
}
