//! What a buyer does: start a payment, or give the order up.

use std::{net::IpAddr, time::Duration};

use doorbuster_core::{
    BuyerId, Charge, ChargeNews, ChargeStatus, CheckoutCommand, Handoff, Moment, Order, OrderId, OrderStatus,
    PaymentMethod, ProviderCommand, Refusal, Sum, Trouble, owed,
};
use doorbuster_ledger::CheckoutRecord;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::{Gateway, Payer, Payments, with_order};
use crate::{engine::Failure, guard::Identity};

/// WeChat Pay's H5 address, which is the shortest-lived, lasts five minutes.
const HANDOFF_LIFE: Duration = Duration::from_secs(180);
/// How long a buyer is kept waiting while a charge is closed. The job then takes it over.
const CLOSE_TIME_MAX: Duration = Duration::from_secs(5);
/// Stripe turns away the second of two equal requests while it works on the first.
const RETRY_PAUSE: Duration = Duration::from_millis(700);

#[derive(Debug)]
pub struct Started {
    pub handoff: Handoff,
    pub sum: Sum,
    pub expires_at: Option<Moment>,
    /// `None` for the shop's own checkout.
    pub charge: Option<Charge>,
}

impl Payments {
    /// With no `method`, the shop's own checkout if it has one, and otherwise the first on offer.
    pub async fn start(
        &self,
        id: OrderId,
        identity: Identity,
        address: IpAddr,
        method: Option<PaymentMethod>,
    ) -> Result<Started, Failure> {
        let mut record = self.record_of(id, Some(&identity.buyer)).await?;
        let order = record.orders[0].clone();
        if order.status != OrderStatus::Held {
            return Err(Refusal::NotPayable.into());
        }
        let sum = Sum { amount: owed(&record.orders), currency: order.currency };
        let mut sales = Vec::with_capacity(record.orders.len());
        for each in &record.orders {
            sales.push(self.engine.view_sale(&each.sale).await?);
        }
        let own_checkout = sales.iter().find_map(|sale| sale.rules.checkout_url.as_ref().filter(|_| !sale.rehearsal));
        if let (None, Some(checkout)) = (method, own_checkout) {
            let handoff = Handoff::Redirect(with_order(checkout, order.checkout_id()));
            return Ok(Started { handoff, sum, expires_at: order.expires_at, charge: None });
        }
        let mut offered = self.methods(&sales[0]);
        for also in sales[1..].iter().map(|sale| self.methods(sale)) {
            offered.retain(|method| also.contains(method));
        }
        let method = self.choose(method, &offered, sum, &identity)?;

        let open = |record: &CheckoutRecord| {
            let now = self.engine.now();
            record.charges.iter().find(|charge| charge.method == method && charge.is_payable(now)).cloned()
        };
        if open(&record).is_none() {
            self.close_open_charges(&record, Some(method)).await;
            self.record(&record, ProviderCommand::Open { method, is_demo: self.is_demo }).await?;
            record = self.record_of(id, None).await?;
        }
        let charge = open(&record).ok_or(Refusal::NotPayable)?;
        let handoff = match charge.handoff.clone().filter(|(_, given_at)| self.engine.now() < *given_at + HANDOFF_LIFE)
        {
            Some((handoff, _)) => handoff,
            None => self.hand_off(&record, &charge, &Payer { order, address, openid: identity.openid }).await?,
        };
        Ok(Started { handoff, sum, expires_at: Some(charge.closes_at), charge: Some(charge) })
    }

    /// Closes the order's open charge first. If that turns out to be paid, the order is `not_cancellable`.
    pub async fn cancel(&self, id: OrderId, owner: Option<&BuyerId>) -> Result<Order, Failure> {
        self.close_open_charges(&self.record_of(id, owner).await?, None).await;
        self.engine.change_order(id, owner, CheckoutCommand::Cancel).await
    }

    /// It has at least one order. With an `owner`, anyone else's is not found.
    pub(super) async fn record_of(&self, id: OrderId, owner: Option<&BuyerId>) -> Result<CheckoutRecord, Failure> {
        let record = self.engine.ledger().checkout_record(id).await?;
        let is_found = record.orders.first().is_some_and(|order| owner.is_none_or(|owner| order.buyer == *owner));
        if is_found { Ok(record) } else { Err(Refusal::NotFound("order").into()) }
    }

    fn choose(
        &self,
        wanted: Option<PaymentMethod>,
        offered: &[PaymentMethod],
        sum: Sum,
        identity: &Identity,
    ) -> Result<PaymentMethod, Refusal> {
        let invalid = |reason: String| Refusal::invalid("method", reason);
        let method = offered.iter().copied().find(|method| wanted.is_none_or(|wanted| wanted == *method));
        let method =
            method.ok_or_else(|| match offered.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => invalid("this sale takes no payment through a provider".to_owned()),
                names => invalid(format!("must be one that this sale offers: {names}")),
            })?;
        if method == PaymentMethod::WechatJsapi && identity.openid.is_none() {
            return Err(invalid("wechat_jsapi needs a token with an `openid`".to_owned()));
        }
        // The offer goes by today's prices, and this sum by those of the purchase, with any coupon.
        let checked = self.gateways.get(&method.provider()).map_or(Ok(()), |Gateway { provider, .. }| {
            provider.check_currency(sum.currency).and_then(|()| provider.check_sum(sum))
        });
        checked.map(|()| method).map_err(|reason| invalid(format!("{} {reason}", method.provider())))
    }

    /// The buyer gets it only after the commit, so whatever they can pay can also be found and closed.
    async fn hand_off(&self, record: &CheckoutRecord, charge: &Charge, payer: &Payer) -> Result<Handoff, Failure> {
        let provider = charge.method.provider();
        let open = || self.ask(provider, |provider| provider.open(charge, payer, self.engine.now()));
        let mut answer = open().await;
        if let Err(Trouble::Silent(_)) = answer {
            sleep(RETRY_PAUSE).await;
            answer = open().await;
        }
        let Ok(ChargeNews::Ready { handoff, session }) = answer else {
            tracing::warn!(%provider, charge = %charge.reference, ?answer, "cannot start a payment");
            if let Ok(news) = answer {
                self.record(record, ProviderCommand::Charge(provider, charge.reference, news)).await?;
            }
            return Err(Refusal::ProviderFailed.into());
        };
        let ready = ChargeNews::Ready { handoff: handoff.clone(), session };
        self.record(record, ProviderCommand::Charge(provider, charge.reference, ready)).await?;
        Ok(handoff)
    }

    /// It does what it can: the command that follows has the job close whatever is left.
    async fn close_open_charges(&self, record: &CheckoutRecord, keep: Option<PaymentMethod>) {
        let open =
            record.charges.iter().filter(|charge| charge.status == ChargeStatus::Open && Some(charge.method) != keep);
        let _ = timeout(CLOSE_TIME_MAX, join_all(open.map(|charge| self.settle_charge(record, charge, true)))).await;
    }
}
