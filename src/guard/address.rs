//! Where a request comes from.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr, SocketAddr},
};

use ipnet::IpNet;

/// An IPv4 address, or an IPv6 /64: one subscriber is handed the whole of one, and could pose as a crowd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(IpAddr);

/// The proxies whose word on a client's address is taken.
pub struct Proxies(Vec<IpNet>);

impl From<IpAddr> for Address {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

impl Address {
    /// The range of this prefix length that holds it.
    pub(super) fn range(self, prefix_length: u8) -> Option<IpNet> {
        IpNet::new(self.0, prefix_length).ok().map(|range| range.trunc())
    }
}

impl From<Address> for IpAddr {
    fn from(address: Address) -> Self {
        address.0
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.0, if self.0.is_ipv6() { "/64" } else { "" })
    }
}

impl Proxies {
    pub fn new(ranges: &[IpNet]) -> Self {
        Self(ranges.to_vec())
    }

    /// Each proxy appends its own peer to `X-Forwarded-For`, so the list is read from its end, and only for as long
    /// as it is a trusted proxy that speaks. What stands before that, the client wrote.
    pub fn client<'a>(&self, peer: IpAddr, forwarded_for: impl DoubleEndedIterator<Item = &'a [u8]>) -> Address {
        let mut hops = forwarded_for.rev().flat_map(|list| list.rsplit(|byte| *byte == b','));
        let mut speaker = peer;
        while self.0.iter().any(|range| range.contains(&speaker.to_canonical()))
            && let Some(earlier) = hops.next().and_then(parse_hop)
        {
            speaker = earlier;
        }
        speaker.into()
    }
}

/// Some load balancers add the port.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim();
    text.parse().ok().or_else(|| text.parse::<SocketAddr>().ok().map(|socket| socket.ip()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, headers: &[&str]) -> String {
        let proxies = Proxies::new(&["192.0.2.0/24".parse().unwrap()]);
        proxies.client(peer.parse().unwrap(), headers.iter().map(|header| header.as_bytes())).to_string()
    }

    #[test]
    fn only_a_trusted_proxy_is_believed() {
        assert_eq!(client("203.0.113.9", &["198.51.100.1"]), "203.0.113.9");
        assert_eq!(client("192.0.2.1", &["198.51.100.1, 203.0.113.9"]), "203.0.113.9");
        assert_eq!(client("::ffff:192.0.2.1", &["198.51.100.1", "203.0.113.9:4711, 192.0.2.7"]), "203.0.113.9");
        assert_eq!(client("192.0.2.1", &["198.51.100.1, unknown"]), "192.0.2.1");
        assert_eq!(client("192.0.2.1", &[]), "192.0.2.1");
    }

    #[test]
    fn an_ipv6_subnet_is_one_address() {
        assert_eq!(client("2001:db8:1:2:aaaa::1", &[]), "2001:db8:1:2::/64");
        assert_eq!(client("192.0.2.1", &["[2001:db8:1:2:bbbb::2]:443"]), "2001:db8:1:2::/64");
    }
}
