//! A mail server, and the mails that it has been given.

use std::ops::Deref;

use serde::Deserialize;

use super::{Daemon, Port, ServerFolder, peer};
use crate::harness::eventually;

/// It refuses `nobody@` for good, and `greylisted@` the first time.
pub struct MailServer(Daemon);

#[derive(Debug, Deserialize)]
pub struct Received {
    pub to: Vec<String>,
    pub from: String,
    pub subject: String,
    pub body: String,
    #[serde(rename = "message-id")]
    pub id: String,
}

impl MailServer {
    /// It is not started yet. The options are those of tests/peers/smtp_server.py.
    pub fn new(options: &[&str]) -> Self {
        let port = Port::reserve();
        let arguments: Vec<_> = options.iter().map(ToString::to_string).chain([port.to_string()]).collect();
        Self(Daemon::new(ServerFolder::new(), port, move |_| {
            let mut command = peer("smtp_server.py");
            command.args(&arguments);
            command
        }))
    }

    pub async fn start(options: &[&str]) -> Self {
        let server = Self::new(options);
        server.run().await;
        server
    }

    /// In the order of arrival. Like a real inbox, it drops a second copy.
    pub fn inbox(&self, address: &str) -> Vec<Received> {
        let mut ids = std::collections::HashSet::new();
        let mut all: Vec<Received> = self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        all.retain(|mail| mail.to == [address] && ids.insert(mail.id.clone()));
        all
    }

    /// Waits for the address's mail of this number, from 1.
    pub async fn mail(&self, address: &str, number: usize) -> Received {
        eventually(&format!("{address} has {number} mails"), async || self.inbox(address).len() >= number).await;
        self.inbox(address).swap_remove(number - 1)
    }
}

impl Received {
    /// From the link to this page of the storefront. The mail must show it alone too.
    #[track_caller]
    pub fn code(&self, page: &str) -> String {
        let link = format!("https://shop.example/drops/#/{page}/");
        let code = self.body.lines().find_map(|line| line.strip_prefix(&link)).unwrap_or_else(|| panic!("{self:?}"));
        assert!(self.body.lines().any(|line| line == code), "{self:?}");
        code.to_owned()
    }
}

impl Deref for MailServer {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.0
    }
}
