//! Where an order is to be sent, and how it went.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{AddressPart, BadValue, Moment, Money, Order, OrderStatus, Phone, Reference, Refusal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ShippingRule {
    /// Any, if left out or empty.
    #[serde(default)]
    pub countries: Vec<Country>,
    /// A checkout pays the highest fee among its sales, once. None if left out.
    #[serde(default)]
    pub fee: Money,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Delivery {
    /// Part of the order's `amount`.
    pub fee: Money,
    /// `null` until the buyer gives it.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub address: Option<GivenAddress>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub shipment: Option<Shipment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PostalAddress {
    pub recipient: AddressPart,
    pub phone: Phone,
    pub country: Country,
    /// A province or state.
    pub region: Option<AddressPart>,
    pub city: Option<AddressPart>,
    pub postal_code: Option<AddressPart>,
    pub street: AddressPart,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct GivenAddress {
    #[serde(flatten)]
    pub to: PostalAddress,
    /// The order's, when it was given.
    pub version: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ShipmentReport {
    pub carrier: Option<AddressPart>,
    pub tracking_number: Reference,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Shipment {
    #[serde(flatten)]
    pub report: ShipmentReport,
    pub shipped_at: Moment,
    /// The order's, when it was shipped.
    pub version: i64,
}

/// An ISO 3166 code of two letters, such as `CN`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, pattern = "^[A-Za-z]{2}$"))]
#[serde(try_from = "String")]
pub struct Country(String);

impl Order {
    pub fn lacks_address(&self) -> bool {
        self.extras.delivery.as_ref().is_some_and(|delivery| delivery.address.is_none())
    }

    pub fn shipment(&self) -> Option<&Shipment> {
        self.extras.delivery.as_ref()?.shipment.as_ref()
    }

    pub fn awaits_shipping(&self) -> bool {
        self.status == OrderStatus::Paid && self.extras.delivery.is_some() && self.shipment().is_none()
    }

    /// Whether the report would change the order. A second one corrects the first.
    pub fn check_shipment(&self, report: &ShipmentReport) -> Result<bool, Refusal> {
        match self.status {
            _ if self.shipment().is_some_and(|shipment| shipment.report == *report) => Ok(false),
            _ if self.extras.delivery.is_none() => Err(NOT_FOR_SHIPPING),
            OrderStatus::Paid if self.lacks_address() => Err(Refusal::AddressRequired),
            OrderStatus::Paid => Ok(true),
            _ => Err(Refusal::NotShippable("only a paid order can be shipped")),
        }
    }
}

pub(crate) const NOT_FOR_SHIPPING: Refusal = Refusal::NotShippable("the order's sale did not ask for an address");

impl FromStr for Country {
    type Err = BadValue;

    fn from_str(code: &str) -> Result<Self, BadValue> {
        let code = code.to_ascii_uppercase();
        let is_known = code.len() == 2 && code.parse::<iso_currency::Country>().is_ok();
        is_known.then_some(Self(code)).ok_or(BadValue::new("must be an ISO 3166 country code, such as CN or US"))
    }
}

impl TryFrom<String> for Country {
    type Error = BadValue;

    fn try_from(code: String) -> Result<Self, BadValue> {
        code.parse()
    }
}

impl fmt::Display for Country {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}
