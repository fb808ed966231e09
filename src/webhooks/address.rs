//! Where a webhook may point. Shops run on loopback and private networks, so those are allowed; clouds hand out their
//! credentials on link-local addresses, so those are not.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use doorbuster_core::WebAddress;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// The metadata services of Alibaba Cloud and of AWS that lie outside the link-local ranges.
const METADATA_V4: Ipv4Addr = Ipv4Addr::new(100, 100, 100, 200);
const METADATA_V6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
const REFUSED: &str = "must not lead to a link-local, cloud metadata, multicast or unspecified address";

/// Judges a name by the very addresses that are then dialled, so a name that changes its answer gains nothing.
pub(super) struct CheckingResolver;

impl Resolve for CheckingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(all_allowed(found)?.into_iter()) as Addrs)
        })
    }
}

/// Gives the address in its normal form. A name in it is judged at each connection.
pub fn check_address(address: &WebAddress) -> Result<String, String> {
    let url: Url = address.as_str().parse().map_err(|error| format!("is not a URL: {error}"))?;
    if url.authority().contains('@') {
        return Err("must not hold a user or password; check the signature instead".to_owned());
    }
    match url.host() {
        Some(Host::Ipv4(address)) if is_refused(address.into()) => Err(REFUSED.to_owned()),
        Some(Host::Ipv6(address)) if is_refused(address.into()) => Err(REFUSED.to_owned()),
        _ => Ok(url.into()),
    }
}

fn all_allowed(found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, String> {
    if found.iter().any(|address| is_refused(address.ip())) { Err(format!("the name {REFUSED}")) } else { Ok(found) }
}

fn is_refused(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            v4.is_link_local() || v4.is_multicast() || v4.is_broadcast() || v4.is_unspecified() || v4 == METADATA_V4
        }
        IpAddr::V6(v6) => match v6.segments() {
            // IPv4 inside IPv6: mapped, compatible, and through NAT64.
            [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                is_refused(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
            }
            _ => v6.is_unicast_link_local() || v6.is_multicast() || v6 == METADATA_V6,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(host: &str) -> Result<String, String> {
        check_address(&format!("http://{host}/hook").parse().expect("it has the form of an address"))
    }

    #[test]
    fn a_link_local_address_is_refused_however_it_is_written() {
        let v4 = ["169.254.169.254", "169.254.0.1:8080", "169.254.169.254.", "2852039166", "0xa9.0376.43518"];
        let v6 = ["[fe80::1]", "[febf::1]", "[::ffff:169.254.169.254]", "[::a9fe:a9fe]", "[64:ff9b::a9fe:a9fe]"];
        let others = ["100.100.100.200", "[fd00:ec2::254]", "0.0.0.0", "[::]", "224.0.0.1", "[ff02::1]"];
        for host in v4.into_iter().chain(v6).chain(others) {
            assert_eq!(check(host), Err(REFUSED.to_owned()), "{host}");
        }
    }

    #[test]
    fn loopback_private_and_public_addresses_are_allowed() {
        let hosts =
            ["127.0.0.1:9000", "[::1]", "10.0.0.7", "[fd12::1]", "[::ffff:a00:7]", "169.255.0.1", "shop.example"];
        for host in hosts {
            assert_eq!(check(host), Ok(format!("http://{host}/hook")));
        }
    }

    #[test]
    fn a_name_is_refused_if_any_of_its_addresses_is() {
        let resolved = |addresses: &[&str]| {
            all_allowed(addresses.iter().map(|address| address.parse().expect("it is an address")).collect())
        };
        assert!(resolved(&["192.0.2.1:0", "[::1]:0"]).is_ok());
        assert!(resolved(&["192.0.2.1:0", "169.254.169.254:0"]).is_err());
        assert!(resolved(&["[::ffff:169.254.169.254]:0"]).is_err());
    }
}
