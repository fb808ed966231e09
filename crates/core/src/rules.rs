//! What a sale asks of its buyers beyond its window, its limit and its stock. Each rule can change mid-sale.

use serde::{Deserialize, Serialize};

use crate::{
    AddressLimit, AdmissionRule, ChallengeWork, GiftRule, LineRule, ListName, Moment, PaymentMethod, ShippingRule,
    WebAddress, terms::present,
};

/// Declares each rule once, for both a sale and an edit of it.
macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// A rule that is left out does not apply.
        ///
        /// Rules are stored as JSON, so this shape is part of the ledger's format.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(deny_unknown_fields)]
        pub struct Rules {$(
            $(#[$doc])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $name: Option<$type>,
        )*}

        /// A rule that is named is replaced whole, `null` removes it, and one that is left out stays.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(deny_unknown_fields)]
        pub struct RulesEdit {$(
            #[serde(default, deserialize_with = "present")]
            pub $name: Option<Option<$type>>,
        )*}

        impl RulesEdit {
            pub(crate) fn applied_to(&self, rules: &Rules) -> Rules {
                Rules { $($name: self.$name.as_ref().unwrap_or(&rules.$name).clone(),)* }
            }
        }
    };
}

rules! {
    /// Only tokens whose `channel` is `app` may buy.
    app_only: AppOnly,
    /// Only those on a list may buy.
    allow_list: AllowList,
    /// Those on this list may not buy. The list named `deny` applies to every sale.
    deny_list: ListName,
    /// The held and paid orders that one address may have. Only those placed under this rule count.
    orders_per_address: AddressLimit,
    /// The shop's own checkout, to which winners are sent with `order=<id>` in the query.
    checkout_url: WebAddress,
    /// If left out: none where there is a `checkout_url`, and otherwise all that can take the sale's prices.
    payment_methods: Vec<PaymentMethod>,
    /// Where a provider sends the buyer afterwards, with `order=<id>` in the query.
    return_url: WebAddress,
    /// A buyer must answer a challenge to join the line, and to be given their buy address.
    challenge: ChallengeRule,
    /// Each buyer must fetch their own buy address once the sale is open. A challenge implies it.
    hidden_address: bool,
    /// Only a share of the buyers gets through to the stock.
    admission: AdmissionRule,
    /// A waiting room, a raffle or a waiting list.
    line: LineRule,
    /// Each order that is paid gets a coupon.
    gift: GiftRule,
    /// Winners give an address before they pay.
    shipping: ShippingRule,
}

impl Rules {
    pub fn hide_address(&self) -> bool {
        self.hidden_address == Some(true) || self.challenge.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ChallengeRule {
    /// Of the proof of work; 2000 if left out.
    #[serde(default)]
    pub work: ChallengeWork,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AppOnly {
    /// The refusal carries it.
    pub download_url: WebAddress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AllowList {
    pub name: ListName,
    /// When the pre-sale ends and anyone may buy. Never, if left out.
    pub until: Option<Moment>,
}
