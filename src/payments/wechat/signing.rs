//! WeChat Pay's signatures, and the encryption of its notifications.

use std::collections::BTreeMap;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use axum::http::{HeaderMap, Method};
use base64::{Engine, engine::general_purpose::STANDARD};
use doorbuster_core::Moment;
use serde::Deserialize;

use crate::payments::{
    contract::header,
    keys::{PrivateKey, PublicKey},
};

pub struct WechatKeys {
    pub merchant_id: String,
    pub serial: String,
    pub private_key: PrivateKey,
    /// By id. An account that is moving from certificates to a public key hears from both.
    pub public_keys: BTreeMap<String, PublicKey>,
    pub api_v3_key: ApiV3Key,
}

pub struct ApiV3Key(LessSafeKey);

#[derive(Deserialize)]
pub(super) struct Resource {
    ciphertext: String,
    nonce: String,
    associated_data: Option<String>,
}

impl WechatKeys {
    pub(super) fn sign_lines(&self, lines: &[&str]) -> String {
        self.private_key.sign(&(lines.join("\n") + "\n"))
    }

    /// `path` is as WeChat Pay gets it: with the query, and without a proxy's own path.
    pub(super) fn headers(&self, method: &Method, path: &str, body: &str, now: Moment) -> Vec<(&'static str, String)> {
        let (Self { merchant_id, serial, .. }, (time, nonce)) = (self, stamp(now));
        let signature = self.sign_lines(&[method.as_str(), path, &time, &nonce, body]);
        let authorization = format!(
            "WECHATPAY2-SHA256-RSA2048 mchid=\"{merchant_id}\",nonce_str=\"{nonce}\",signature=\"{signature}\",\
             timestamp=\"{time}\",serial_no=\"{serial}\""
        );
        let json = || "application/json".to_owned();
        let mut headers = vec![("authorization", authorization), ("accept", json()), ("content-type", json())];
        // This asks for an answer that is signed with that key.
        let wanted = self.public_keys.keys().find(|id| id.starts_with("PUB_KEY_ID_"));
        headers.extend(wanted.map(|id| ("wechatpay-serial", id.clone())));
        headers
    }

    pub(super) fn is_genuine(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let [time, nonce] = ["wechatpay-timestamp", "wechatpay-nonce"].map(|name| header(headers, name).as_bytes());
        let signed = [time, b"\n", nonce, b"\n", body, b"\n"].concat();
        let key = self.public_keys.get(header(headers, "wechatpay-serial"));
        key.is_some_and(|key| key.verifies(&signed, header(headers, "wechatpay-signature")))
    }
}

impl ApiV3Key {
    /// `None` unless it has 32 bytes.
    pub fn new(key: &str) -> Option<Self> {
        UnboundKey::new(&AES_256_GCM, key.as_bytes()).ok().map(|key| Self(LessSafeKey::new(key)))
    }

    pub(super) fn decrypt(&self, resource: Resource) -> Option<Vec<u8>> {
        let nonce = Nonce::try_assume_unique_for_key(resource.nonce.as_bytes()).ok()?;
        let mut text = STANDARD.decode(resource.ciphertext).ok()?;
        let associated = Aad::from(resource.associated_data.unwrap_or_default());
        self.0.open_in_place(nonce, associated, &mut text).ok().map(|plain| plain.to_vec())
    }
}

/// The time in seconds, and a nonce.
pub(super) fn stamp(now: Moment) -> (String, String) {
    ((now.millis() / 1000).to_string(), format!("{:032X}", rand::random::<u128>()))
}
