//! Sends what is in the outbox, at least once, and tries again while the mail server is away.

use std::time::Duration;

use doorbuster_ledger::{Mail, Topic};
use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::notices;
use crate::{
    accounts::{Letters, Words},
    backends::Smtp,
    engine::{Engine, until_done},
};

/// A crash sends at most so many again.
const MAILS_PER_ROUND: usize = 64;
/// Providers limit the connections from one client.
const SENT_AT_ONCE: usize = 4;
const RETRY_PAUSE_MIN: Duration = Duration::from_secs(1);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(300);

pub struct Mailer {
    smtp: Smtp,
    letters: Letters,
}

impl Mailer {
    /// Before the node takes orders, so that the first events are not missed.
    pub async fn start(smtp: Smtp, letters: Letters, engine: &Engine) -> anyhow::Result<Self> {
        engine.ledger().feed_cursor(notices::CURSOR).await?;
        Ok(Self { smtp, letters })
    }

    /// A leased job. Runs until it is dropped.
    pub async fn run(&self, engine: &Engine) {
        tokio::join!(notices::run(engine), self.empty_outbox(engine));
    }

    async fn empty_outbox(&self, engine: &Engine) {
        loop {
            let seen = engine.topic_version(Topic::Mails);
            let mut mails = until_done(|| engine.ledger().next_mails(MAILS_PER_ROUND)).await;
            let wait = mails.first().map_or(Duration::MAX, |first| first.due_at.since(engine.now()));
            if wait.is_zero() {
                mails.retain(|mail| mail.due_at <= engine.now());
                self.send_round(engine, mails).await;
            } else {
                let _ = timeout(wait, engine.topic_changed(Topic::Mails, seen)).await;
            }
        }
    }

    async fn send_round(&self, engine: &Engine, mails: Vec<Mail>) {
        let sends = stream::iter(mails).map(|mail| self.send(engine, mail)).buffer_unordered(SENT_AT_ONCE);
        let (mut finished, mut put_off, mut failure) = (Vec::new(), Vec::new(), None);
        for (mut mail, reason) in sends.collect::<Vec<_>>().await {
            if reason.is_none() {
                finished.push(mail.id);
                continue;
            }
            let pause = RETRY_PAUSE_MAX.min(RETRY_PAUSE_MIN * (1 << mail.attempts.clamp(0, 16)));
            (mail.attempts, mail.due_at, failure) = (mail.attempts + 1, engine.now() + pause, reason);
            put_off.push(mail);
        }
        until_done(|| engine.ledger().settle_mails(finished.clone(), put_off.clone())).await;
        if let Some(reason) = failure {
            tracing::warn!(reason, mails = put_off.len(), "cannot send mail; it will be tried again");
            if finished.is_empty() {
                // Or a long outbox would spin against a server that is down.
                sleep(RETRY_PAUSE_MIN).await;
            }
        }
    }

    /// Gives the mail back, with the reason if it is to be tried again.
    async fn send(&self, engine: &Engine, mail: Mail) -> (Mail, Option<String>) {
        let count = |outcome: &str| engine.metrics().mails.get_or_create(&[("outcome", outcome.to_owned())]).inc();
        if mail.expires_at <= engine.now() {
            tracing::warn!(mail = mail.id, attempts = mail.attempts, "giving up a mail that is too old to be of use");
            count("expired");
            return (mail, None);
        }
        let Words { subject, body } = self.letters.write(&mail.letter, mail.language);
        let (outcome, reason) = match self.smtp.send(&mail.id, &mail.recipient, subject, body).await {
            Ok(()) => ("sent", None),
            Err(unsent) if unsent.is_final => {
                tracing::warn!(mail = mail.id, reason = %unsent, "the mail server refused a mail for good");
                ("refused", None)
            }
            Err(unsent) => ("put_off", Some(unsent.to_string())),
        };
        count(outcome);
        (mail, reason)
    }
}
