//! Limits the guessing of passwords. An address with no account is limited just like one that has.

use std::time::Duration;

use doorbuster_core::{Email, Moment, Refusal};

use crate::guard::{Address, Allowance};

const MINUTE: Duration = Duration::from_secs(60);

pub(super) struct Guesses {
    /// `None` if it is turned off.
    per_address: Option<Allowance>,
    /// Tighter than the account's own, so that one stranger cannot lock its owner out.
    per_account_and_address: Allowance,
    per_account: Allowance,
    /// For when guessers have used up `per_account`. An address gets so little of it that a few cannot drain it.
    reserve_per_account: Allowance,
    reserve_per_account_and_address: Allowance,
    /// Right guesses too, or one buyer could keep the hashing busy for everyone.
    all_per_account_and_address: Allowance,
}

/// It counts unless it is given back, so hanging up early saves a guesser nothing.
pub(super) struct Guess<'a> {
    taken: Vec<(&'a Allowance, Key)>,
    now: Moment,
}

type Key = (Option<Address>, Option<String>);

impl Guesses {
    pub fn new(per_minute: u32) -> Self {
        Self {
            per_address: (per_minute > 0).then(|| Allowance::new(MINUTE / per_minute, 2 * per_minute)),
            per_account_and_address: Allowance::new(MINUTE, 10),
            per_account: Allowance::new(MINUTE / 2, 20),
            reserve_per_account: Allowance::new(MINUTE, 10),
            reserve_per_account_and_address: Allowance::new(60 * MINUTE, 2),
            all_per_account_and_address: Allowance::new(MINUTE / 60, 60),
        }
    }

    pub fn begin(&self, address: Address, email: &Email, now: Moment) -> Result<Guess<'_>, Refusal> {
        self.all_per_account_and_address.take((address, email.mailbox()), now)?;
        let (account, pair) = ((None, Some(email.mailbox())), (Some(address), Some(email.mailbox())));
        let mut guess = Guess { taken: Vec::new(), now };
        let mut take_all = || {
            self.per_address.iter().try_for_each(|allowance| guess.take(allowance, &(Some(address), None)))?;
            guess.take(&self.per_account_and_address, &pair)?;
            guess.take(&self.per_account, &account).or_else(|refusal| {
                guess.take(&self.reserve_per_account_and_address, &pair).map_err(|_| refusal)?;
                guess.take(&self.reserve_per_account, &account)
            })
        };
        if let Err(refusal) = take_all() {
            guess.give_back();
            return Err(refusal);
        }
        Ok(guess)
    }

    /// For a request that needs no credential and costs a hash, a commit or a mail.
    pub fn check_request(&self, address: Address, now: Moment) -> Result<(), Refusal> {
        self.per_address.as_ref().map_or(Ok(()), |allowance| allowance.take(address, now))
    }
}

impl<'a> Guess<'a> {
    fn take(&mut self, allowance: &'a Allowance, key: &Key) -> Result<(), Refusal> {
        allowance.take(key, self.now).map(|()| self.taken.push((allowance, key.clone())))
    }

    /// The password was right, or was never looked at.
    pub fn give_back(self) {
        self.taken.iter().for_each(|(allowance, key)| allowance.give_back(key, self.now));
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use super::*;

    const NOW: Moment = Moment::from_millis(1_908_014_400_000);

    /// How many of a hundred wrong guesses are let through.
    fn passed(guesses: &Guesses, now: Moment, guesser: impl Fn(u8) -> (u8, String)) -> usize {
        let guess = |(host, email): (u8, String)| {
            guesses.begin(IpAddr::from([192, 0, 2, host]).into(), &email.parse().unwrap(), now).map(drop)
        };
        (0..100).filter(|number| guess(guesser(*number)).is_ok()).count()
    }

    #[test]
    fn one_guesser_leaves_the_owner_room_and_many_share_one_allowance() {
        let guesses = Guesses::new(30);
        assert_eq!(passed(&guesses, NOW, |number| (200, format!("Ann+{number}@example.com"))), 10);
        assert_eq!(passed(&guesses, NOW, |number| (number, "ann@example.com".to_owned())), 20);
        assert_eq!(passed(&guesses, NOW + MINUTE, |number| (number, "ann@example.com".to_owned())), 3);
    }

    #[test]
    fn ten_addresses_that_never_stop_guessing_do_not_keep_the_owner_out() {
        let (guesses, email) = (Guesses::new(30), "ann@example.com");
        let mut minutes_open = 0;
        for minutes in 0..180 {
            let now = NOW + minutes * MINUTE;
            passed(&guesses, now, |number| (number % 10, email.to_owned()));
            let owner = guesses.begin(IpAddr::from([192, 0, 2, 200]).into(), &email.parse().unwrap(), now);
            minutes_open += usize::from(owner.map(Guess::give_back).is_ok());
        }
        // They get at most 40 tries of the reserve in this time, and it comes back at one a minute.
        assert!(minutes_open >= 140, "{minutes_open}");
    }

    #[test]
    fn one_address_is_limited_over_all_accounts_and_right_passwords_are_free() {
        let guesses = Guesses::new(30);
        for number in 0..500 {
            let email = format!("user{number}@example.com").parse().unwrap();
            guesses.begin(IpAddr::from([192, 0, 2, 1]).into(), &email, NOW).unwrap().give_back();
        }
        assert_eq!(passed(&guesses, NOW, |number| (1, format!("user{number}@example.com"))), 60);
    }
}
