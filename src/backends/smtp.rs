//! Hands mails to an SMTP server.

use std::{net::IpAddr, time::Duration};

use anyhow::{bail, ensure};
use doorbuster_core::Email;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{
        Mailbox,
        header::{ContentType, HeaderName, HeaderValue},
    },
    transport::smtp::response::Category,
};
use url::Url;

/// The library limits only the time to connect.
const SEND_TIME_MAX: Duration = Duration::from_secs(30);

pub struct Smtp {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

/// Why a mail was not taken.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Unsent {
    reason: String,
    /// Trying again would not help.
    pub is_final: bool,
}

impl Smtp {
    /// It does not connect: a mail server that is down must not keep a node from selling.
    pub fn new(urls: &[Url], from: Mailbox) -> anyhow::Result<Self> {
        let [url] = urls else { bail!("give one URL") };
        let host = url.host_str().unwrap_or_default();
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let is_encrypted = url.scheme() == "smtps" || url.query() == Some("tls=required");
        ensure!(
            url.password().is_none() || is_encrypted || is_local,
            "the password could travel in the clear; use smtps://, or add ?tls=required"
        );
        Ok(Self { transport: AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str())?.build(), from })
    }

    /// `id` lets the recipient's server drop a second copy.
    pub async fn send(&self, id: &str, to: &Email, subject: String, body: String) -> Result<(), Unsent> {
        let message = self.compose(id, to, subject, body);
        let message = message.map_err(|error| Unsent { reason: error.to_string(), is_final: true })?;
        match tokio::time::timeout(SEND_TIME_MAX, self.transport.send(message)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) => {
                // The 53x codes refuse our own password, which the operator can mend.
                let is_about_us = error.status().is_some_and(|code| code.category == Category::Unspecified3);
                Err(Unsent { reason: error.to_string(), is_final: error.is_permanent() && !is_about_us })
            }
            Err(_) => Err(Unsent { reason: format!("no answer within {SEND_TIME_MAX:?}"), is_final: false }),
        }
    }

    fn compose(&self, id: &str, to: &Email, subject: String, body: String) -> anyhow::Result<Message> {
        let no_auto_reply = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
        Ok(Message::builder()
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .from(self.from.clone())
            .to(Mailbox::new(None, to.as_str().parse()?))
            .subject(subject)
            .header(ContentType::TEXT_PLAIN)
            .raw_header(no_auto_reply)
            .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("MIME-Version"), "1.0".into()))
            .body(body)?)
    }
}
