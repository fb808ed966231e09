//! The token secret, and the second one that is honoured while it is being changed.

use secrecy::SecretString;

#[derive(Clone, Debug)]
pub struct TokenSecrets {
    /// Signs and verifies.
    pub current: SecretString,
    /// Only verifies: the next secret before the change, and the last one after it.
    pub other: Option<SecretString>,
}

impl TokenSecrets {
    /// The current one first.
    pub fn all(&self) -> impl Iterator<Item = &SecretString> {
        [&self.current].into_iter().chain(&self.other)
    }
}

impl<T: Into<SecretString>> From<T> for TokenSecrets {
    fn from(current: T) -> Self {
        Self { current: current.into(), other: None }
    }
}
