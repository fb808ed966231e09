//! Sign-ins: sealed tokens that any node checks with no I/O, against the sign-outs that it holds in memory.

use std::{collections::BTreeMap, time::Duration};

use doorbuster_core::{AccountId, Moment, Refusal};
use doorbuster_ledger::{Fault, SIGN_IN_LIFE, SignOut, Standing};
use foldhash::HashMap;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::{engine::Engine, guard::Seals};

/// No JWT starts so, which is all that a shop's token pays for accounts.
pub const TOKEN_PREFIX: &str = "dba_";
const SEALED_AS: &[&str] = &["sign-in"];
const SIGN_OUTS_MAX: usize = 200_000;
const SIGN_OUTS_PER_READ: usize = 8192;
const CLOCK_DIFFERENCE_MAX: Duration = Duration::from_secs(60);

/// What a token says.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SignIn {
    pub account: AccountId,
    /// Random.
    pub(super) number: i64,
    /// Of the sign-outs, when the password was read.
    version: i64,
    made_at: Moment,
}

pub(super) struct SignIns {
    seals: Seals,
    ended: RwLock<Ended>,
}

#[derive(Default)]
struct Ended {
    by_version: BTreeMap<i64, SignOut>,
    version_of: HashMap<i64, i64>,
    last_version: i64,
    /// The last sign-out that had to be forgotten for room. Every sign-in before it is over, to be safe.
    forgotten_version: i64,
}

impl SignIns {
    pub fn new(seals: Seals) -> Self {
        Self { seals, ended: RwLock::default() }
    }

    /// Gives the token, and when it expires.
    pub fn issue(&self, standing: &Standing, now: Moment) -> (String, Moment) {
        let sign_in =
            SignIn { account: standing.account.id, number: rand::random(), version: standing.version, made_at: now };
        (format!("{TOKEN_PREFIX}{}", self.seals.seal_text(SEALED_AS, &sign_in)), now + SIGN_IN_LIFE)
    }

    pub fn check(&self, token: &[u8], now: Moment) -> Result<SignIn, Refusal> {
        let sealed = str::from_utf8(token).ok().and_then(|token| token.strip_prefix(TOKEN_PREFIX));
        let sign_in: SignIn = sealed
            .and_then(|sealed| self.seals.open_text(SEALED_AS, sealed))
            .ok_or(Refusal::Unauthorized("this is not the token of a sign-in to an account"))?;
        if now >= sign_in.made_at + SIGN_IN_LIFE || self.ended.read().includes(&sign_in) {
            return Err(Refusal::Unauthorized("the sign-in has ended; sign in again"));
        }
        Ok(sign_in)
    }

    pub async fn refresh(&self, engine: &Engine) -> Result<(), Fault> {
        loop {
            let after = self.ended.read().last_version;
            let page = engine.ledger().sign_outs_after(after, SIGN_OUTS_PER_READ).await?;
            self.ended.write().add(&page, engine.now(), SIGN_OUTS_MAX);
            if page.len() < SIGN_OUTS_PER_READ {
                return Ok(());
            }
        }
    }
}

impl Ended {
    fn includes(&self, sign_in: &SignIn) -> bool {
        let of_account = self.version_of.get(&sign_in.account.0).and_then(|version| self.by_version.get(version));
        // Versions start again lower after a restore from a backup, so a clearly earlier time counts too.
        let is_before =
            |end: &SignOut| sign_in.version < end.version || sign_in.made_at + CLOCK_DIFFERENCE_MAX < end.made_at;
        self.version_of.contains_key(&sign_in.number)
            || of_account.is_some_and(is_before)
            || sign_in.version < self.forgotten_version
    }

    /// Two refreshes may overlap, and bring the same ones.
    fn add(&mut self, page: &[SignOut], now: Moment, count_max: usize) {
        for sign_out in page {
            if sign_out.version > self.last_version {
                self.last_version = sign_out.version;
                if let Some(earlier) = self.version_of.insert(sign_out.subject, sign_out.version) {
                    self.by_version.remove(&earlier);
                }
                self.by_version.insert(sign_out.version, *sign_out);
            }
        }
        while let Some(oldest) = self.by_version.values().next().copied()
            && (oldest.has_lapsed(now) || self.by_version.len() > count_max)
        {
            self.by_version.remove(&oldest.version);
            self.version_of.remove(&oldest.subject);
            if !oldest.has_lapsed(now) {
                self.forgotten_version = oldest.version;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Moment = Moment::from_millis(1_908_014_400_000);

    fn sign_in(number: i64, version: i64) -> SignIn {
        SignIn { account: AccountId(-1), number, version, made_at: NOW }
    }

    #[test]
    fn a_sign_out_that_is_forgotten_for_room_still_holds() {
        let mut ended = Ended::default();
        let page: Vec<_> = (1..=10).map(|number| SignOut { subject: number, version: number, made_at: NOW }).collect();
        ended.add(&page, NOW, 4);

        assert_eq!((ended.by_version.len(), ended.version_of.len()), (4, 4));
        assert!((1..=10).all(|number| ended.includes(&sign_in(number, number - 1))));
        assert!(!ended.includes(&sign_in(11, 6)));
    }

    #[test]
    fn a_lapsed_sign_out_frees_its_room_and_ends_nobody_elses_sign_in() {
        let mut ended = Ended::default();
        ended.add(&[SignOut { subject: 1, version: 5, made_at: NOW }], NOW + 2 * SIGN_IN_LIFE, 4);
        assert!(ended.version_of.is_empty() && !ended.includes(&sign_in(2, 0)));
    }

    #[test]
    fn after_a_restore_an_accounts_sign_out_ends_sign_ins_of_a_later_version() {
        let (mut ended, later) = (Ended::default(), NOW + Duration::from_secs(3600));
        ended.add(&[SignOut { subject: -1, version: 5, made_at: later }], later, 4);
        assert!(ended.includes(&sign_in(1, 100)));
    }
}
