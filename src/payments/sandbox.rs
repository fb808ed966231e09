//! A provider that moves no money, for rehearsals and the demo. Its page is a route of this server.

use axum::http::HeaderMap;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster_core::{
    Charge, ChargeId, ChargeNews, Currency, Handoff, Moment, Money, Refusal, Sum, TransferId, TransferNews,
};
use serde::{Deserialize, Serialize};

use super::contract::{Addresses, Call, Notice, Payer, Provider};
use crate::guard::Seals;

const SEALED_AS: &[&str] = &["sandbox"];

#[derive(Clone)]
pub struct Sandbox {
    pub seals: Seals,
    /// Without them, the page's address is a path.
    pub addresses: Option<Addresses>,
}

/// What the page's address carries, sealed, so that the sandbox needs no state.
#[derive(Serialize, Deserialize)]
pub struct SandboxBill {
    charge: String,
    pub sum: Sum,
    /// The address that the buyer goes on to.
    pub way_back: String,
}

impl Sandbox {
    pub fn bill(&self, token: &[u8]) -> Result<SandboxBill, Refusal> {
        let sealed = URL_SAFE_NO_PAD.decode(token).ok();
        sealed.and_then(|sealed| self.seals.open(SEALED_AS, &sealed)).ok_or(Refusal::NotFound("payment"))
    }
}

impl Provider for Sandbox {
    fn check_currency(&self, _: Currency) -> Result<(), String> {
        Ok(())
    }

    fn check_sum(&self, _: Sum) -> Result<(), String> {
        Ok(())
    }

    fn check_keys(&self, _: Moment) -> Call<'_, ()> {
        Call::Known(Ok(()))
    }

    fn open<'a>(&'a self, charge: &'a Charge, payer: &'a Payer, _: Moment) -> Call<'a, ChargeNews> {
        let root = self.addresses.as_ref().map_or("/", |addresses| addresses.0.as_str());
        let way_back = super::contract::way_back(root, &payer.order);
        let bill = SandboxBill { charge: charge.reference.to_string(), sum: charge.sum(), way_back };
        let page = format!("{root}pay/sandbox/{}", URL_SAFE_NO_PAD.encode(self.seals.seal(SEALED_AS, &bill)));
        Call::Known(Ok(ChargeNews::Ready { handoff: Handoff::Redirect(page), session: None }))
    }

    fn query(&self, _: &Charge, _: Moment) -> Call<'_, ChargeNews> {
        Call::Known(Ok(ChargeNews::Waiting))
    }

    fn close(&self, _: &Charge, _: Moment) -> Call<'_, ChargeNews> {
        Call::Known(Ok(ChargeNews::Closed))
    }

    fn refund(&self, _: &Charge, _: TransferId, _: Money, _: Moment) -> Call<'_, TransferNews> {
        Call::Known(Ok(TransferNews::Succeeded))
    }

    fn query_refund(&self, _: &Charge, _: TransferId, _: Moment) -> Call<'_, Option<TransferNews>> {
        Call::Known(Ok(None))
    }

    /// The body is the token from the page's address.
    fn read_notice(&self, _: &HeaderMap, body: &[u8], _: Moment) -> Result<Notice, Refusal> {
        let bill = self.bill(body)?;
        let id: ChargeId = bill.charge.parse().map_err(|_| Refusal::NotFound("payment"))?;
        Ok(Notice::Charge(id, ChargeNews::Paid { sum: bill.sum, transaction: id.to_reference() }))
    }
}
