//! Learns what became of charges and refunds: from notifications, and by asking.

use axum::http::HeaderMap;
use doorbuster_core::{
    Charge, ChargeNews, Money, OrderId, ProviderCommand, ProviderName, RefundStatus, Refusal, Transfer, TransferNews,
    Trouble,
};
use doorbuster_ledger::CheckoutRecord;

use super::{Notice, Payments};
use crate::engine::Failure;

impl Payments {
    /// `Ok` only once its effect is on disk. Anything else makes the provider send it again.
    pub async fn hear(&self, name: ProviderName, headers: &HeaderMap, body: &[u8]) -> Result<(), Failure> {
        let gateway = self.gateways.get(&name).ok_or(Refusal::NotFound("provider"))?;
        let notice = gateway.provider.read_notice(headers, body, self.engine.now());
        let labels = [
            ("provider", name.to_string()),
            ("outcome", if notice.is_ok() { "genuine" } else { "refused" }.to_owned()),
        ];
        self.engine.metrics().notifications.get_or_create(&labels).inc();
        match self.act_on(name, notice?).await {
            // The merchant's account may serve another Doorbuster too.
            Err(Failure::Refused(Refusal::NotFound(_))) => {
                tracing::info!(provider = %name, "a notification is about no charge of this ledger");
                Ok(())
            }
            result => result,
        }
    }

    /// Does all that is due for one checkout at one provider.
    pub async fn attend(&self, name: ProviderName, checkout: OrderId) -> Result<(), Failure> {
        let (record, now) = (self.record_of(checkout, None).await?, self.engine.now());
        for charge in &record.charges {
            if charge.method.provider() == name && charge.check_at.is_some_and(|due| due <= now) {
                self.settle_charge(&record, charge, !charge.is_payable(now)).await?;
            }
        }
        for refund in &record.refunds {
            let is_due =
                |transfer: &&Transfer| transfer.provider == name && transfer.check_at.is_some_and(|due| due <= now);
            if let Some(transfer) = refund.transfer.as_ref().filter(is_due) {
                let news = self.carry_out(&record, transfer, Some(refund.amount)).await;
                self.record(
                    &record,
                    ProviderCommand::Transfer(transfer.id, news.unwrap_or_else(TransferNews::Trouble)),
                )
                .await?;
            }
        }
        Ok(())
    }

    pub(super) async fn settle_charge(
        &self,
        record: &CheckoutRecord,
        charge: &Charge,
        closes: bool,
    ) -> Result<(), Failure> {
        let asked_at = self.engine.now();
        let news = if closes { self.close(charge).await } else { self.poll(charge).await };
        let news = match news.unwrap_or_else(ChargeNews::Trouble) {
            // Judged as of the question: an answer can be committed long after the buyer has made it untrue.
            ChargeNews::Absent if charge.has_lapsed(asked_at) => ChargeNews::Closed,
            news => news,
        };
        self.record(record, ProviderCommand::Charge(charge.method.provider(), charge.reference, news)).await
    }

    async fn act_on(&self, name: ProviderName, notice: Notice) -> Result<(), Failure> {
        match notice {
            Notice::Charge(id, news) => {
                let record = self.record_of(id.checkout, None).await?;
                // The core opens no sandbox charge on a real sale, but a demo's ledger could be copied to a real server.
                if name == ProviderName::Sandbox
                    && !self.is_play(&*self.engine.view_sale(&record.orders[0].sale).await?)
                {
                    return Err(Refusal::Forbidden("the sandbox cannot pay for a real order").into());
                }
                self.record(&record, ProviderCommand::Charge(name, id, news)).await
            }
            Notice::Transfer(id) => {
                let record = self.record_of(id.charge.checkout, None).await?;
                let live = record
                    .refunds
                    .iter()
                    .filter(|refund| matches!(refund.status, RefundStatus::Pending | RefundStatus::Succeeded));
                let transfer = live
                    .filter_map(|refund| refund.transfer.as_ref())
                    .find(|transfer| (transfer.id, transfer.provider) == (id, name));
                let Some(transfer) = transfer else { return Ok(()) };
                let news = match self.carry_out(&record, transfer, None).await {
                    Err(Trouble::Silent(_)) => return Err(Refusal::Busy.into()),
                    news => news.unwrap_or_else(TransferNews::Trouble),
                };
                self.record(&record, ProviderCommand::Transfer(id, news)).await
            }
            Notice::Other => Ok(()),
        }
    }

    async fn query(&self, charge: &Charge) -> Result<ChargeNews, Trouble> {
        self.ask(charge.method.provider(), |provider| provider.query(charge, self.engine.now())).await
    }

    async fn poll(&self, charge: &Charge) -> Result<ChargeNews, Trouble> {
        Ok(match self.query(charge).await? {
            ChargeNews::Absent | ChargeNews::Unclosable => ChargeNews::Waiting,
            news => news,
        })
    }

    /// A close is refused where the buyer was quicker.
    async fn close(&self, charge: &Charge) -> Result<ChargeNews, Trouble> {
        match self.ask(charge.method.provider(), |provider| provider.close(charge, self.engine.now())).await {
            Ok(news) => Ok(news),
            Err(trouble) => Some(self.query(charge).await?).filter(|news| *news != ChargeNews::Waiting).ok_or(trouble),
        }
    }

    /// Sends the `amount` unless the provider has the transfer. It looks first, because Stripe forgets an idempotency
    /// key after a day.
    async fn carry_out(
        &self,
        record: &CheckoutRecord,
        transfer: &Transfer,
        amount: Option<Money>,
    ) -> Result<TransferNews, Trouble> {
        let (id, name) = (transfer.id, transfer.provider);
        let charge = record.charges.iter().find(|charge| charge.reference == id.charge);
        let charge =
            charge.ok_or_else(|| Trouble::Refused("the refund's charge is missing from the ledger".to_owned()))?;
        match (self.ask(name, |provider| provider.query_refund(charge, id, self.engine.now())).await?, amount) {
            (Some(news), _) => Ok(news),
            (None, Some(amount)) => {
                self.ask(name, |provider| provider.refund(charge, id, amount, self.engine.now())).await
            }
            (None, None) => Ok(TransferNews::Pending),
        }
    }
}
