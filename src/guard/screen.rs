//! The rules of a sale that depend on who asks and from where, and which the ledger therefore cannot check.

use std::time::Duration;

use doorbuster_core::{BuyerId, Moment, Refusal, Sale, SaleId};
use parking_lot::RwLock;

use super::{Address, Lists, Seals, lists::DENIED_EVERYWHERE};

const PASS_LIFE: Duration = Duration::from_secs(120);

/// How a request reached us.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub address: Option<Address>,
    pub is_in_app: bool,
    /// The last part of a hidden buy address.
    pub pass: Option<String>,
}

/// One buyer's request to one sale, with all that its rules are checked against.
pub struct Screen<'a> {
    pub sale: &'a Sale,
    pub buyer: &'a BuyerId,
    pub origin: &'a Origin,
    pub lists: &'a RwLock<Lists>,
    pub seals: &'a Seals,
    pub now: Moment,
}

impl Screen<'_> {
    /// Whether the buyer may take part at all.
    pub fn check_buyer(&self) -> Result<(), Refusal> {
        let (rules, lists) = (&self.sale.rules, self.lists.read());
        let is_on = |list: &str| lists.has(list, self.buyer, self.origin.address, self.now);
        if is_on(DENIED_EVERYWHERE) || rules.deny_list.as_ref().is_some_and(|list| is_on(list.as_str())) {
            return Err(Refusal::Denied);
        }
        if let Some(rule) = rules.app_only.as_ref().filter(|_| !self.origin.is_in_app) {
            return Err(Refusal::AppOnly { download_url: rule.download_url.clone() });
        }
        match rules.allow_list.as_ref().filter(|list| list.until.is_none_or(|until| self.now < until)) {
            Some(list) if !is_on(list.name.as_str()) => Err(Refusal::MembersOnly { until: list.until }),
            _ => Ok(()),
        }
    }

    pub fn check_admission(&self) -> Result<(), Refusal> {
        self.sale.admission.as_ref().map_or(Ok(()), |admission| admission.check(self.buyer, self.now))
    }

    /// Gives the pass and its end. The caller has seen to any challenge that the sale sets.
    pub fn issue_pass(&self) -> (String, Moment) {
        let (end, was_challenged) = (self.now + PASS_LIFE, self.sale.rules.challenge.is_some());
        (self.seals.seal_text(&pass_context(&self.sale.id, self.buyer), &(end.millis(), was_challenged)), end)
    }

    /// A pass from before a challenge was turned on does not get round it.
    pub(super) fn check_pass(&self) -> Result<(), Refusal> {
        if !self.sale.rules.hide_address() {
            return Ok(());
        }
        let open = |pass: &String| self.seals.open_text(&pass_context(&self.sale.id, self.buyer), pass);
        let is_valid = self.origin.pass.as_ref().and_then(open).is_some_and(|(end, was_challenged): (i64, bool)| {
            self.now.millis() < end && (was_challenged || self.sale.rules.challenge.is_none())
        });
        if is_valid { Ok(()) } else { Err(Refusal::PassRequired) }
    }
}

fn pass_context<'a>(sale: &'a SaleId, buyer: &'a BuyerId) -> [&'a str; 3] {
    ["pass", sale.as_str(), buyer.as_str()]
}
