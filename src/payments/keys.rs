//! RSA keys, in the forms in which merchants get them, and SHA-256 signatures in base64.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use aws_lc_rs::{
    rand::SystemRandom,
    rsa,
    signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, UnparsedPublicKey},
};
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::text_file;

const MODULUS_BYTES_MIN: usize = 256;
/// A setting that is longer is a key, however mangled, and must not be shown as a file's name.
const PATH_BYTES_MAX: usize = 255;

pub struct PrivateKey(rsa::KeyPair);

pub struct PublicKey(UnparsedPublicKey<Vec<u8>>);

impl PrivateKey {
    /// PKCS#8 or PKCS#1.
    pub fn load(setting: &str) -> anyhow::Result<Self> {
        let der = read(setting)?;
        let pair = rsa::KeyPair::from_pkcs8(&der).or_else(|_| rsa::KeyPair::from_der(&der));
        pair.map(Self).map_err(|_| anyhow!("it is not an RSA private key of 2048 bits or more, in PKCS#8 or PKCS#1"))
    }

    pub fn sign(&self, message: &str) -> String {
        let mut signature = vec![0; self.0.public_modulus_len()];
        let signed = self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature);
        signed.expect("the key was checked when it was loaded");
        STANDARD.encode(signature)
    }
}

impl PublicKey {
    /// The provider's key. Merchants often give the public half of their `own` instead.
    pub fn load(setting: &str, own: &PrivateKey) -> anyhow::Result<Self> {
        let key = rsa::PublicKey::from_der(&read(setting)?).ok().filter(|key| key.as_ref().len() > MODULUS_BYTES_MIN);
        let key = key.context("it is not an RSA public key of 2048 bits or more")?;
        ensure!(key.as_ref() != own.0.public_key().as_ref(), "it is your own public key; the provider's is needed");
        Ok(Self(UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.as_ref().to_vec())))
    }

    pub fn verifies(&self, message: &[u8], signature: &str) -> bool {
        STANDARD.decode(signature).is_ok_and(|signature| self.0.verify(message, &signature).is_ok())
    }
}

/// The setting is the key's text, or the path of a file that holds it.
fn read(setting: &str) -> anyhow::Result<Vec<u8>> {
    let is_text = setting.len() > PATH_BYTES_MAX || setting.contains("-----");
    decode(&if is_text { setting.to_owned() } else { text_file::read(Path::new(setting))? })
}

/// PEM or bare base64. In an environment variable, line ends are often lost or written as `\n`.
fn decode(text: &str) -> anyhow::Result<Vec<u8>> {
    let text = text.replace("\\n", "");
    let (label, body) = match text.split("-----").collect::<Vec<_>>()[..] {
        [_, label, body, ..] => (label, body),
        _ => ("", text.as_str()),
    };
    if label.contains("ENCRYPTED") || body.contains("ENCRYPTED") {
        bail!("it has a passphrase; `openssl pkey -in FILE` prints it without");
    }
    ensure!(
        !label.contains("CERTIFICATE"),
        "it is a certificate; `openssl x509 -pubkey -noout -in FILE` prints its key"
    );
    ensure!(!body.trim().is_empty(), "it is empty");
    STANDARD.decode(body.split_whitespace().collect::<String>()).ok().context("it is neither PEM nor base64")
}
