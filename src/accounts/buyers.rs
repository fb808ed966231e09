//! What buyers and operators can do with built-in accounts.

use std::{sync::Arc, time::Duration};

use doorbuster_core::{AccountId, Email, Language, Moment, Refusal};
use doorbuster_ledger::{Account, AccountChange, CodeRequest, Fault, Standing, Topic};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    guesses::Guesses,
    letters::open_code,
    passwords::{Password, Passwords},
    sign_ins::{SignIn, SignIns},
};
use crate::{
    engine::{Engine, Failure},
    guard::{Address, Seals},
};

/// Well above the time that storing a code and its mail takes, which would show that there is an account.
const CODE_REQUEST_TIME_MIN: Duration = Duration::from_millis(200);
const NO_SIGN_IN: Refusal =
    Refusal::Unauthorized("the e-mail address or the password is wrong, or the address has not been verified");

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub is_registration_open: bool,
    pub sends_mail: bool,
    /// From one address; 0 for no limit.
    pub tries_per_minute: u32,
}

pub struct Accounts {
    engine: Arc<Engine>,
    seals: Seals,
    policy: Policy,
    passwords: Passwords,
    guesses: Guesses,
    sign_ins: SignIns,
}

#[derive(Serialize, ToSchema)]
pub struct SignedIn {
    /// Send it as `Authorization: Bearer`, wherever a buyer's token goes.
    token: String,
    expires_at: Moment,
    account: Account,
}

impl Accounts {
    pub async fn load(engine: Arc<Engine>, seals: Seals, policy: Policy) -> Result<Self, Fault> {
        let sign_ins = SignIns::new(seals.clone());
        sign_ins.refresh(&engine).await?;
        let (passwords, guesses) = (Passwords::for_this_machine(), Guesses::new(policy.tries_per_minute));
        Ok(Self { engine, seals, policy, passwords, guesses, sign_ins })
    }

    /// Runs until it is dropped.
    pub async fn keep_current(&self) {
        self.engine.follow(Topic::SignOuts, || self.sign_ins.refresh(&self.engine)).await;
    }

    pub fn check(&self, token: &[u8], now: Moment) -> Result<SignIn, Refusal> {
        self.sign_ins.check(token, now)
    }

    /// Mails a code, and makes no account until it comes back. The answer is the same if there is one already.
    pub async fn register(
        &self,
        from: Address,
        email: Email,
        password: Password,
        language: Language,
    ) -> Result<(), Failure> {
        self.require_open()?;
        self.guesses.check_request(from, self.engine.now())?;
        let hash = self.passwords.hash(password, "password").await?;
        self.mail_code(email, language, Some(hash)).await
    }

    /// It does not sign in: whoever follows a link may not be the one who chose the password.
    pub async fn verify(&self, from: Address, code: &str) -> Result<Account, Failure> {
        self.require_open()?;
        let code = self.open_code(from, code)?;
        Ok(self.engine.ledger().verify_account(code, new_id(), self.engine.now()).await?.ok_or_else(bad_code)?)
    }

    pub async fn sign_in(&self, from: Address, email: Email, password: Password) -> Result<SignedIn, Failure> {
        Ok(self.signed_in(self.prove(from, email, password).await?.ok_or(NO_SIGN_IN)?))
    }

    pub async fn sign_out(&self, sign_in: SignIn, everywhere: bool) -> Result<(), Failure> {
        let only = (!everywhere).then_some(sign_in.number);
        self.engine.ledger().sign_out(sign_in.account, only, self.engine.now()).await?;
        self.catch_up().await;
        Ok(())
    }

    /// Ends every sign-in, and gives a new one.
    pub async fn change_password(
        &self,
        from: Address,
        id: AccountId,
        current: Password,
        new: Password,
    ) -> Result<SignedIn, Failure> {
        let wrong = || Refusal::invalid("current_password", "is wrong");
        let proven = self.prove(from, self.account(id).await?.email, current).await?.ok_or_else(wrong)?;
        let hash = self.passwords.hash(new, "new_password").await?;
        let change = AccountChange::Password { hash, replaces: Some(proven.account.password_hash) };
        Ok(self.signed_in(self.apply(id, change).await?.ok_or_else(wrong)?))
    }

    /// The answer is the same if there is no such account.
    pub async fn ask_for_reset(&self, from: Address, email: Email) -> Result<(), Failure> {
        if !self.policy.sends_mail {
            return Err(Refusal::Forbidden("this server sends no mail; ask the seller for a new password").into());
        }
        self.guesses.check_request(from, self.engine.now())?;
        self.mail_code(email, Language::default(), None).await
    }

    /// Ends every sign-in and gives a new one, so that the owner gets in even while others use up the guesses.
    pub async fn reset_password(&self, from: Address, code: &str, password: Password) -> Result<SignedIn, Failure> {
        let code = self.open_code(from, code)?;
        let hash = self.passwords.hash(password, "password").await?;
        let reset = self.engine.ledger().reset_password(code, hash, self.engine.now()).await?.ok_or_else(bad_code)?;
        self.catch_up().await;
        Ok(self.signed_in(reset))
    }

    pub async fn account(&self, id: AccountId) -> Result<Account, Failure> {
        Ok(self.engine.ledger().accounts(vec![id]).await?.pop().ok_or(Refusal::NotFound("account"))?)
    }

    /// For an operator, who vouches for the address.
    pub async fn create(&self, email: Email, password: Password, language: Language) -> Result<Account, Failure> {
        let password_hash = self.passwords.hash(password, "password").await?;
        let account =
            Account { id: new_id(), email, language, created_at: self.engine.now(), disabled_at: None, password_hash };
        self.engine.ledger().add_account(account.clone()).await??;
        Ok(account)
    }

    /// For an operator, who need not know the old one.
    pub async fn set_password(&self, id: AccountId, password: Password) -> Result<Account, Failure> {
        let hash = self.passwords.hash(password, "password").await?;
        self.change(id, AccountChange::Password { hash, replaces: None }).await
    }

    pub async fn change(&self, id: AccountId, change: AccountChange) -> Result<Account, Failure> {
        Ok(self.apply(id, change).await?.ok_or(Refusal::NotFound("account"))?.account)
    }

    async fn apply(&self, id: AccountId, change: AccountChange) -> Result<Option<Standing>, Fault> {
        let changed = self.engine.ledger().change_account(id, change, self.engine.now()).await?;
        self.catch_up().await;
        Ok(changed)
    }

    /// `None` for a wrong password and for an unknown address alike, after the same work.
    async fn prove(&self, from: Address, email: Email, password: Password) -> Result<Option<Standing>, Failure> {
        let guess = self.guesses.begin(from, &email, self.engine.now())?;
        let compare = async {
            let standing = self.engine.ledger().standing(email).await?;
            let stored = standing.as_ref().map(|standing| standing.account.password_hash.clone());
            let matches = self.passwords.matches(password, stored).await?;
            Ok::<_, Failure>(standing.filter(|_| matches))
        };
        let compared = compare.await;
        if !matches!(compared, Ok(None)) {
            guess.give_back();
        }
        match compared? {
            Some(Standing { account: Account { disabled_at: Some(_), .. }, .. }) => {
                Err(Refusal::Forbidden("the seller has disabled this account").into())
            }
            standing => Ok(standing),
        }
    }

    async fn mail_code(&self, email: Email, language: Language, password_hash: Option<String>) -> Result<(), Failure> {
        let request = CodeRequest { id: rand::random(), email, language, created_at: self.engine.now(), password_hash };
        Ok(tokio::join!(self.engine.ledger().mail_code(request), tokio::time::sleep(CODE_REQUEST_TIME_MIN)).0?)
    }

    fn open_code(&self, from: Address, code: &str) -> Result<i64, Refusal> {
        self.guesses.check_request(from, self.engine.now())?;
        open_code(&self.seals, code).ok_or_else(bad_code)
    }

    fn signed_in(&self, standing: Standing) -> SignedIn {
        let (token, expires_at) = self.sign_ins.issue(&standing, self.engine.now());
        SignedIn { token, expires_at, account: standing.account }
    }

    fn require_open(&self) -> Result<(), Refusal> {
        let closed = Refusal::Forbidden("registration is not open; ask the seller for an account");
        self.policy.is_registration_open.then_some(()).ok_or(closed)
    }

    /// So that a sign-out holds on this node before it is answered. If this fails, the topic brings it.
    async fn catch_up(&self) {
        let _ = self.sign_ins.refresh(&self.engine).await;
    }
}

fn new_id() -> AccountId {
    AccountId(rand::random_range(1..=i64::MAX))
}

fn bad_code() -> Refusal {
    Refusal::invalid("code", "is wrong, used or too old")
}
