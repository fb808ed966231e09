//! The settings of built-in accounts, and of the mail that they get.

use anyhow::{Context, ensure};
use clap::{ArgAction, Args, value_parser};
use lettre::message::Mailbox;
use url::Url;

use crate::{accounts::Policy, backends::Smtp, server_urls::ServerUrls};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Accounts and mail")]
pub struct AccountSettings {
    /// Let anyone with an e-mail address register, and so have a per-buyer limit for each address; needs --smtp
    #[arg(long, env = "DOORBUSTER_OPEN_REGISTRATION", action = ArgAction::Set, value_name = "BOOL")]
    #[arg(default_value_t = false, num_args = 0..=1, default_missing_value = "true")]
    open_registration: bool,

    /// Wrong passwords a minute from one address, and as many other requests about accounts; 0 for no limit
    #[arg(long, env = "DOORBUSTER_SIGN_IN_RATE", default_value_t = 30, value_name = "PER_MINUTE")]
    #[arg(value_parser = value_parser!(u32).range(0..=1_000_000))]
    sign_in_rate: u32,

    /// Send mail through this server: smtps://user:password@host, or smtp://…?tls=required for STARTTLS
    #[arg(long, env = "DOORBUSTER_SMTP", hide_env_values = true, value_name = "URL")]
    smtp: Option<ServerUrls>,

    /// The sender of every mail, such as "The Shop <shop@example.com>"
    #[arg(long, env = "DOORBUSTER_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<Mailbox>,
}

impl AccountSettings {
    pub fn policy(&self) -> Policy {
        Policy {
            is_registration_open: self.open_registration,
            sends_mail: self.smtp.is_some(),
            tries_per_minute: self.sign_in_rate,
        }
    }

    /// The mail server if there is one, and the address that links start with.
    pub async fn mail(&self, public_url: Option<&Url>) -> anyhow::Result<Option<(Smtp, Url)>> {
        let Some(urls) = &self.smtp else {
            ensure!(!self.open_registration, "--open-registration needs --smtp, to verify each address");
            return Ok(None);
        };
        let from = self.mail_from.clone().context("--smtp needs --mail-from, the sender's address")?;
        let public_url = public_url.context("--smtp needs --public-url, for the links in mails")?;
        Ok(Some((urls.connect("smtp", async |urls| Smtp::new(&urls, from)).await?, public_url.clone())))
    }
}
