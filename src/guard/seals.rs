//! Signs what leaves a node and must come back unchanged: queued claims, and their tickets.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};

const SIGNATURE_BYTES: usize = 32;

#[derive(Clone)]
pub struct Seals(hmac::Key);

impl Seals {
    /// The key is derived, so that nothing sealed can pass for a buyer's token.
    pub fn new(token_secret: &SecretString) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, derive(token_secret, "seals").as_ref()))
    }

    /// JSON, then its signature. `context` is signed but not included: the seal opens only in the same one.
    pub fn seal(&self, context: &[&str], content: &impl Serialize) -> Vec<u8> {
        let mut sealed = serde_json::to_vec(content).expect("what is sealed is JSON");
        let signature = self.sign(context, &sealed);
        sealed.extend(signature.as_ref());
        sealed
    }

    pub fn open<T: DeserializeOwned>(&self, context: &[&str], sealed: &[u8]) -> Option<T> {
        let (json, signature) = sealed.split_last_chunk::<SIGNATURE_BYTES>()?;
        aws_lc_rs::constant_time::verify_slices_are_equal(self.sign(context, json).as_ref(), signature).ok()?;
        serde_json::from_slice(json).ok()
    }

    fn sign(&self, context: &[&str], json: &[u8]) -> hmac::Tag {
        let mut signer = hmac::Context::with_key(&self.0);
        for part in context {
            signer.update(part.as_bytes());
            signer.update(&[0]);
        }
        signer.update(json);
        signer.sign()
    }
}

/// Shows whether two nodes of one ledger have the same secret, and nothing else about it.
pub fn fingerprint(secret: &SecretString, ledger_id: &str) -> String {
    URL_SAFE_NO_PAD.encode(derive(secret, &format!("fingerprint {ledger_id}")))
}

fn derive(secret: &SecretString, purpose: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes()), purpose.as_bytes())
}
