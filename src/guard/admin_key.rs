//! Recognises the operators' key.

use aws_lc_rs::{
    constant_time::verify_slices_are_equal,
    digest::{Digest, SHA256, digest},
};
use doorbuster_core::Refusal;
use secrecy::{ExposeSecret, SecretString};

/// Digests are compared, so that the time taken shows neither the key nor its length.
pub struct AdminKey(Digest);

impl AdminKey {
    pub fn new(key: &SecretString) -> Self {
        Self(digest(&SHA256, key.expose_secret().as_bytes()))
    }

    pub fn check(&self, offered: &[u8]) -> Result<(), Refusal> {
        verify_slices_are_equal(digest(&SHA256, offered).as_ref(), self.0.as_ref())
            .map_err(|_| Refusal::Unauthorized("this is not the admin key"))
    }
}
