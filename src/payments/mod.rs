//! Takes payments through providers. They say what happened, and the core decides what follows from it.
//!
//! Every step is a call that is safe to repeat and then a command to the writer, so any node can take any step again.

mod alipay;
mod contract;
mod keys;
mod mainland;
mod offers;
mod sandbox;
mod sender;
mod settling;
mod setup;
mod starting;
mod stripe;
mod wechat;

use std::{collections::BTreeMap, sync::Arc};

use doorbuster_core::{Checkout, CheckoutCommand, ProviderCommand, ProviderName, Refusal, Trouble};
use doorbuster_ledger::CheckoutRecord;

pub use self::{
    contract::{Call, Notice, Payer, Provider, Reply, Request, Sender},
    offers::with_order,
    sandbox::{Sandbox, SandboxBill},
    setup::{Providers, connect},
    starting::Started,
};
use crate::engine::{Engine, Failure};

/// A provider, and the way to it.
pub struct Gateway {
    pub provider: Box<dyn Provider>,
    /// `None` for a provider that never sends.
    pub sender: Option<Box<dyn Sender>>,
}

pub struct Payments {
    engine: Arc<Engine>,
    gateways: BTreeMap<ProviderName, Gateway>,
    /// Lets the sandbox serve every sale.
    is_demo: bool,
}

impl Payments {
    pub fn new(engine: Arc<Engine>, gateways: BTreeMap<ProviderName, Gateway>, is_demo: bool) -> Self {
        Self { engine, gateways, is_demo }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// A provider whose settings were removed can still have charges, which then need a person.
    async fn ask<'a, T>(
        &'a self,
        name: ProviderName,
        call: impl FnOnce(&'a dyn Provider) -> Call<'a, T>,
    ) -> Result<T, Trouble> {
        let gateway = self.gateways.get(&name).ok_or_else(|| Trouble::Refused(format!("{name} is not set up")))?;
        let answer = gateway.make(call(gateway.provider.as_ref())).await;
        let outcome = match answer {
            Ok(_) => "answered",
            Err(Trouble::Silent(_)) => "silent",
            Err(Trouble::Refused(_)) => "refused",
        };
        let labels = [("provider", name.to_string()), ("outcome", outcome.to_owned())];
        self.engine.metrics().provider_calls.get_or_create(&labels).inc();
        answer
    }

    /// Returns after the commit.
    async fn record(&self, record: &CheckoutRecord, command: ProviderCommand) -> Result<(), Failure> {
        let checkout = Checkout::of(&record.orders).ok_or(Refusal::NotFound("order"))?;
        self.engine.change_checkout(checkout, CheckoutCommand::Provider(Box::new(command))).await.map(drop)
    }
}

impl Gateway {
    async fn make<T>(&self, call: Call<'_, T>) -> Result<T, Trouble> {
        let (request, read) = match call {
            Call::Known(answer) => return answer,
            Call::Send(request, read) => (request, read),
        };
        read(&self.sender.as_ref().expect("a provider that sends has a sender").send(*request).await?)
    }
}
