//! Clients for addresses whose answers are believed.

use anyhow::ensure;
use reqwest::{Client, ClientBuilder};
use url::{Host, Url};

/// Fails unless the address is https, or on this machine.
pub fn client_for(url: &Url, client: ClientBuilder) -> anyhow::Result<Client> {
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    ensure!(
        url.scheme() == "https" || (url.scheme() == "http" && is_local),
        "it must be https, or anyone on the way could put in answers of their own"
    );
    Ok(if is_local { client.no_proxy() } else { client }.build()?)
}
