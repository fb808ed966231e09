//! Secrets that are too random to guess, so that a fast digest is enough to store.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

/// 256 bits, fit for a URL.
pub(super) fn random_secret() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// Looking a secret up by this shows neither its bytes nor its length in the time taken.
pub(super) fn digest_of(secret: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, secret))
}
