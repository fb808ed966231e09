//! Signs what leaves a node and must come back unchanged: queued claims, tickets, challenges and passes.

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};

use super::TokenSecrets;

const SIGNATURE_BYTES: usize = 32;

/// The first key seals, and any opens.
#[derive(Clone)]
pub struct Seals(Vec<hmac::Key>);

impl Seals {
    /// The key is derived, so that nothing sealed can pass for a buyer's token.
    pub fn new(secrets: &TokenSecrets) -> Self {
        Self(secrets.all().map(|secret| hmac::Key::new(hmac::HMAC_SHA256, derive(secret, "seals").as_ref())).collect())
    }

    /// JSON, then its signature. `context` is signed but not included: the seal opens only in the same one.
    pub fn seal(&self, context: &[&str], content: &impl Serialize) -> Vec<u8> {
        let mut sealed = serde_json::to_vec(content).expect("what is sealed is JSON");
        let signature = sign(&self.0[0], context, &sealed);
        sealed.extend(signature.as_ref());
        sealed
    }

    pub fn open<T: DeserializeOwned>(&self, context: &[&str], sealed: &[u8]) -> Option<T> {
        let (json, signature) = sealed.split_last_chunk::<SIGNATURE_BYTES>()?;
        self.0.iter().find(|key| verify_slices_are_equal(sign(key, context, json).as_ref(), signature).is_ok())?;
        serde_json::from_slice(json).ok()
    }

    /// Like [`seal`](Self::seal), and fit for a URL.
    pub fn seal_text(&self, context: &[&str], content: &impl Serialize) -> String {
        URL_SAFE_NO_PAD.encode(self.seal(context, content))
    }

    pub fn open_text<T: DeserializeOwned>(&self, context: &[&str], text: &str) -> Option<T> {
        self.open(context, &URL_SAFE_NO_PAD.decode(text).ok()?)
    }

    /// For a library that signs by itself. The first signs, and any may verify.
    pub(super) fn secrets_for(&self, context: [&str; 3]) -> impl Iterator<Item = String> {
        self.0.iter().map(move |key| URL_SAFE_NO_PAD.encode(sign(key, &context, &[])))
    }

    /// A key for a hash table, the same on every node.
    pub(super) fn hash_key(&self, table: &str) -> [u8; 16] {
        *sign(&self.0[0], &["hash key", table], &[]).as_ref().first_chunk().expect("a signature has 32 bytes")
    }
}

fn sign(key: &hmac::Key, context: &[&str], json: &[u8]) -> hmac::Tag {
    let mut signer = hmac::Context::with_key(key);
    for part in context {
        signer.update(part.as_bytes());
        signer.update(&[0]);
    }
    signer.update(json);
    signer.sign()
}

/// Shows whether two nodes of one ledger have the same secret, and nothing else about it.
pub fn fingerprint(secret: &SecretString, ledger_id: &str) -> String {
    URL_SAFE_NO_PAD.encode(derive(secret, &format!("fingerprint {ledger_id}")))
}

fn derive(secret: &SecretString, purpose: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes()), purpose.as_bytes())
}
