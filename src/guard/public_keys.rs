//! The shop's RS256 and ES256 keys, as its JWKS document lists them.

use anyhow::{Context, ensure};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT};
use serde::Deserialize;

/// A token that names no key is tried against each, so this bounds what one request can cost.
const KEYS_MAX: usize = 32;
const RSA_BYTES_MIN: usize = 256;

#[derive(Default)]
pub struct PublicKeys(Vec<PublicKey>);

struct PublicKey {
    id: Option<String>,
    /// Set by the key's type, so that no token can choose how it is checked.
    algorithm: &'static str,
    key: ParsedPublicKey,
}

#[derive(Deserialize)]
struct Document {
    keys: Vec<Jwk>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    r#use: Option<String>,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

impl PublicKeys {
    /// Keys of other kinds or for other uses are passed over, as the standard asks.
    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        let document: Document = serde_json::from_slice(json).context("this is not a JWKS document")?;
        let keys: Vec<_> = document.keys.into_iter().filter_map(Jwk::into_key).collect();
        ensure!(!keys.is_empty(), "it has no RS256 key of at least 2048 bits, and no ES256 key");
        ensure!(keys.len() <= KEYS_MAX, "it has {} keys, and the limit is {KEYS_MAX}", keys.len());
        Ok(Self(keys))
    }

    /// `None` if there is no such key.
    pub(super) fn verify(&self, algorithm: &str, id: Option<&str>, signed: &[u8], signature: &[u8]) -> Option<bool> {
        let is_named = |key: &&PublicKey| key.algorithm == algorithm && (id.is_none() || key.id.as_deref() == id);
        let mut named = self.0.iter().filter(is_named).peekable();
        named.peek()?;
        Some(named.any(|named| named.key.verify_sig(signed, signature).is_ok()))
    }
}

impl Jwk {
    fn into_key(self) -> Option<PublicKey> {
        let decode = |text: &str| URL_SAFE_NO_PAD_INDIFFERENT.decode(text).ok();
        // Java's BigInteger writes a sign byte, which many issuers leave in.
        let number = |text| Some(decode(text)?.into_iter().skip_while(|byte| *byte == 0).collect::<Vec<_>>());
        let (algorithm, key) = match (self.kty.as_str(), self.crv.as_str()) {
            ("RSA", _) => {
                let parts = RsaPublicKeyComponents {
                    n: number(&self.n).filter(|n| n.len() >= RSA_BYTES_MIN)?,
                    e: number(&self.e)?,
                };
                ("RS256", parts.to_parsed_public_key(&RSA_PKCS1_2048_8192_SHA256).ok()?)
            }
            ("EC", "P-256") => {
                let uncompressed_point = [vec![4], decode(&self.x)?, decode(&self.y)?].concat();
                ("ES256", ParsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, uncompressed_point).ok()?)
            }
            _ => return None,
        };
        let is_for_this = self.alg.is_none_or(|alg| alg == algorithm) && self.r#use.is_none_or(|usage| usage == "sig");
        is_for_this.then_some(PublicKey { id: self.kid, algorithm, key })
    }
}
