//! Who is on a deny list or an allow list.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize, Serializer};

use crate::{BadValue, BuyerId, Moment, Note};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ListMember {
    Buyer(BuyerId),
    Address(AddressRange),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ListEntryFields", into = "ListEntryFields")]
pub struct ListEntry {
    pub member: ListMember,
    pub expires_at: Option<Moment>,
    pub note: Option<Note>,
}

/// Names either a buyer or an address.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ListEntry))]
#[serde(deny_unknown_fields)]
pub struct ListEntryFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buyer: Option<BuyerId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<AddressRange>,
    /// Never, if left out.
    pub expires_at: Option<Moment>,
    pub note: Option<Note>,
}

/// An address, or a range such as `192.0.2.0/24`. An IPv6 address stands for its whole /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
#[serde(try_from = "String")]
pub struct AddressRange(IpNet);

impl TryFrom<ListEntryFields> for ListEntry {
    type Error = BadValue;

    fn try_from(ListEntryFields { buyer, address, expires_at, note }: ListEntryFields) -> Result<Self, BadValue> {
        let member = match (buyer, address) {
            (Some(buyer), None) => ListMember::Buyer(buyer),
            (None, Some(range)) => ListMember::Address(range),
            _ => return Err(BadValue::new("must have either `buyer` or `address`")),
        };
        Ok(Self { member, expires_at, note })
    }
}

impl From<ListEntry> for ListEntryFields {
    fn from(ListEntry { member, expires_at, note }: ListEntry) -> Self {
        match member {
            ListMember::Buyer(buyer) => Self { buyer: Some(buyer), address: None, expires_at, note },
            ListMember::Address(range) => Self { buyer: None, address: Some(range), expires_at, note },
        }
    }
}

impl AddressRange {
    pub fn net(self) -> IpNet {
        self.0
    }
}

impl FromStr for AddressRange {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        const RULE: BadValue = BadValue::new("must be an address, or a range such as 192.0.2.0/24");
        let net = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| RULE)?;
        let net = match (net, net.addr().to_canonical()) {
            (IpNet::V4(_), _) => Ok(net),
            // Logs of a server that listens on IPv6 write IPv4 addresses so.
            (_, IpAddr::V4(mapped)) => Ipv4Net::new(mapped, net.prefix_len().wrapping_sub(96)).map(IpNet::from),
            (_, address) => IpNet::new(address, net.prefix_len().min(64)),
        };
        net.map(|net| Self(net.trunc())).map_err(|_| RULE)
    }
}

impl TryFrom<String> for AddressRange {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}

impl fmt::Display for AddressRange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl Serialize for AddressRange {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
