//! The nodes on which a rehearsal plays, and the secrets that open them.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use doorbuster_core::{BuyerId, Clock, Moment, SaleId};
use hyper::{Method, StatusCode, header::HeaderValue};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use super::link::{Call, Link, Node};
use crate::{client::AdminClient, clock::SystemClock, guard::Tokens, http::SaleCounts};

/// How long tokens and a forgotten copy last: far longer than any rehearsal, or any error in a clock.
pub(super) const LIFE: Duration = Duration::from_secs(24 * 3600);

pub struct Venue {
    pub(super) nodes: Vec<Arc<Node>>,
    pub(super) passes: Arc<Passes>,
    admins: Vec<AdminClient>,
}

/// Makes `Authorization` headers.
pub(super) struct Passes {
    pub operator: HeaderValue,
    tokens: Tokens,
    expires_at: Moment,
    /// Random whatever the seed, so that no buyer is a real one or one of an earlier run.
    buyer_prefix: String,
}

impl Venue {
    pub fn new(urls: &[Url], admin_key: &SecretString, tokens: Tokens) -> anyhow::Result<Self> {
        ensure!(!urls.is_empty(), "a rehearsal needs a server");
        let passes = Passes {
            operator: bearer(admin_key.expose_secret()).context("the admin key cannot travel in a header")?,
            tokens,
            expires_at: SystemClock.now() + LIFE,
            buyer_prefix: format!("rehearsal-{:016x}-", rand::random::<u64>()),
        };
        Ok(Self {
            nodes: urls.iter().map(|url| Node::new(url).map(Arc::new)).collect::<Result<_, _>>()?,
            admins: urls
                .iter()
                .map(|url| AdminClient::new(url.clone(), admin_key.clone()))
                .collect::<Result<_, _>>()?,
            passes: Arc::new(passes),
        })
    }

    pub(super) fn admin(&self) -> &AdminClient {
        &self.admins[0]
    }

    /// A wrong secret or a stray node is one clear error here, and would be a million refusals later.
    pub(super) async fn check_nodes(&self, sale: &SaleId) -> anyhow::Result<()> {
        for (node, admin) in self.nodes.iter().zip(&self.admins) {
            let found = admin.sale(sale).await;
            found.with_context(|| format!("cannot see the rehearsal at {node}; all nodes must share one ledger"))?;
            let pass = self.passes.of(&self.passes.buyer(0));
            let call = Call { method: Method::GET, path: "/v1/orders", pass: &pass, key: None, body: Bytes::new() };
            let status = Link::new(node.clone()).send(&call).await?.status();
            ensure!(status != StatusCode::UNAUTHORIZED, "{node} refuses the buyers' tokens: give its token secret");
        }
        Ok(())
    }

    /// Ends it through the first node that can, since losing a node may be the point of the rehearsal.
    pub(super) async fn end_sale(&self, sale: &SaleId) -> anyhow::Result<(&AdminClient, SaleCounts)> {
        let mut last_error = anyhow!("there is no node");
        for admin in &self.admins {
            match admin.end_sale(sale).await {
                Ok(counts) => return Ok((admin, counts)),
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }
}

impl Passes {
    pub fn buyer(&self, number: u64) -> BuyerId {
        format!("{}{number}", self.buyer_prefix).parse().expect("it is short and printable")
    }

    pub fn of(&self, buyer: &BuyerId) -> HeaderValue {
        bearer(&self.tokens.sign(buyer, self.expires_at)).expect("a token is printable")
    }
}

fn bearer(credential: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(["Bearer ", credential].concat()).ok()?;
    header.set_sensitive(true);
    Some(header)
}
