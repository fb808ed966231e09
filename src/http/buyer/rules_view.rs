//! What an app must know of a sale's rules to take part. It names no list and no cap.

use doorbuster_core::{Admission, AppOnly, GiftRule, LineKind, Moment, Phase, Sale, Seed, ShippingRule};
use serde::Serialize;
use utoipa::ToSchema;

/// A rule that does not apply is left out.
#[derive(Serialize, ToSchema)]
pub(super) struct RulesView<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    app_only: Option<&'a AppOnly>,
    #[serde(skip_serializing_if = "Option::is_none")]
    members_only: Option<MembersOnly>,
    #[serde(skip_serializing_if = "Option::is_none")]
    challenge: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden_address: Option<bool>,
    /// Shown only while the sale is open: any earlier, a script could pick the accounts with the best lots.
    #[serde(skip_serializing_if = "Option::is_none")]
    admission: Option<&'a Admission>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<LineView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gift: Option<&'a GiftRule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shipping: Option<&'a ShippingRule>,
}

#[derive(Serialize, ToSchema)]
struct MembersOnly {
    #[schema(required)]
    until: Option<Moment>,
}

#[derive(Serialize, ToSchema)]
struct LineView {
    kind: LineKind,
    turn_seconds: u64,
    #[schema(required)]
    opens_at: Option<Moment>,
    /// SHA-256 of the seed that the draw will use.
    commitment: Option<String>,
    entries: i64,
}

impl<'a> RulesView<'a> {
    pub fn of(sale: &'a Sale, phase: Phase) -> Self {
        let rules = &sale.rules;
        Self {
            gift: rules.gift.as_ref(),
            shipping: rules.shipping.as_ref(),
            app_only: rules.app_only.as_ref(),
            members_only: rules.allow_list.as_ref().map(|list| MembersOnly { until: list.until }),
            challenge: rules.challenge.as_ref().map(|_| true),
            hidden_address: rules.hide_address().then_some(true),
            admission: sale.admission.as_ref().filter(|_| phase == Phase::Open),
            line: rules.line.as_ref().map(|rule| LineView {
                kind: rule.kind,
                turn_seconds: rule.turn_time().as_secs(),
                opens_at: rule.opens_at,
                commitment: sale.seed.as_ref().map(Seed::commitment),
                entries: sale.line.entries,
            }),
        }
    }
}
