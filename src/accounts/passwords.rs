//! Hashes and checks passwords with Argon2id, off the threads that sell, and only a few at once.

use std::{num::NonZero, ops::RangeInclusive, sync::Arc};

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use doorbuster_core::{BadValue, Refusal};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

const CHARACTERS: RangeInclusive<usize> = 8..=256;
/// Each takes 19 MiB.
const RUNNING_MAX: usize = 8;
/// About a second's work.
const WAITING_PER_RUNNING: usize = 32;

/// In one normal form, so that it is the same from every keyboard.
#[derive(Deserialize, ToSchema)]
#[schema(value_type = String, format = Password)]
#[serde(try_from = "String")]
pub struct Password(SecretString);

pub(super) struct Passwords {
    running: Arc<Semaphore>,
    admitted: Semaphore,
}

impl TryFrom<String> for Password {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        if text.chars().count() > *CHARACTERS.end() {
            return Err(BadValue::new("must have at most 256 characters"));
        }
        Ok(Self(text.nfkc().collect::<String>().into()))
    }
}

impl Passwords {
    /// Half the cores are left for selling, however many sign in.
    pub fn for_this_machine() -> Self {
        Self::new((std::thread::available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, RUNNING_MAX))
    }

    fn new(running: usize) -> Self {
        Self { running: Arc::new(Semaphore::new(running)), admitted: Semaphore::new(running * WAITING_PER_RUNNING) }
    }

    /// Of a new password, which came in this field.
    pub async fn hash(&self, password: Password, field: &'static str) -> Result<String, Refusal> {
        if password.0.expose_secret().chars().count() < *CHARACTERS.start() {
            return Err(Refusal::invalid(field, format!("must have at least {} characters", CHARACTERS.start())));
        }
        self.run(move || hash(&password)).await
    }

    /// With no hash to compare with, it takes as long as with one.
    pub async fn matches(&self, password: Password, stored: Option<String>) -> Result<bool, Refusal> {
        self.run(move || match stored.and_then(|stored| PasswordHash::new(&stored).ok()) {
            Some(stored) => Argon2::default().verify_password(password.0.expose_secret().as_bytes(), &stored).is_ok(),
            None => {
                std::hint::black_box(hash(&password));
                false
            }
        })
        .await
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
        let _place = self.admitted.try_acquire().map_err(|_| Refusal::Busy)?;
        let turn = self.running.clone().acquire_owned().await;
        // The turn goes with the work, which a caller who hangs up does not stop.
        tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(|_| Refusal::Busy)
    }
}

fn hash(password: &Password) -> String {
    let (bytes, salt) = (password.0.expose_secret().as_bytes(), rand::random::<[u8; 16]>());
    Argon2::default().hash_password_with_salt(bytes, &salt).expect("the lengths are within Argon2's").to_string()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn password(text: &str) -> Password {
        text.to_owned().try_into().unwrap()
    }

    #[tokio::test]
    async fn a_password_matches_in_any_normal_form_and_no_other_does() {
        let passwords = Passwords::new(1);
        let stored = passwords.hash(password("caf\u{e9} １２３４"), "password").await.unwrap();
        assert!(stored.starts_with("$argon2id$v=19$m=19456,t=2,p=1$"), "{stored}");
        assert_eq!(passwords.matches(password("cafe\u{301} 1234"), Some(stored.clone())).await, Ok(true));
        assert_eq!(passwords.matches(password("cafe 1234"), Some(stored)).await, Ok(false));
    }

    #[tokio::test]
    async fn past_the_cap_the_answer_is_busy_at_once() {
        let passwords = Passwords::new(1);
        let _running = passwords.running.acquire().await;
        let mut waiting: Vec<_> = (0..WAITING_PER_RUNNING).map(|_| passwords.run(|| ()).boxed()).collect();
        assert!(waiting.iter_mut().all(|work| work.now_or_never().is_none()));
        assert_eq!(passwords.run(|| ()).now_or_never(), Some(Err(Refusal::Busy)));
    }
}
