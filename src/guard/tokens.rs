//! Checks buyers' tokens, and signs them with the token secret.
//!
//! A general JWT library parses the header and the claims twice and derives the HMAC key on each call, which would
//! be the largest cost of a refusal after the system calls.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster_core::{AccountId, BuyerId, Moment, Refusal};
use parking_lot::RwLock;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tokio::sync::Notify;

use super::{PublicKeys, TokenSecrets};

const TOKEN_BYTES_MAX: usize = 8192;
/// Of a token that this signs, so that its buffer is allocated once.
const TOKEN_BYTES_USUAL: usize = 256;
/// `{"alg":"HS256","typ":"JWT"}`, which most signers write and which therefore needs no parsing.
const USUAL_HEADER: &str = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";
/// A shop whose clock runs ahead stamps `nbf` in our future. `exp` gets no such allowance.
const NOT_BEFORE_LEEWAY_SECONDS: f64 = 30.0;

const MALFORMED: Refusal = Refusal::Unauthorized("the token is not a JWT of at most 8192 bytes");
const BAD_CLAIMS: Refusal =
    Refusal::Unauthorized("the token needs `sub`, a string of 1 to 255 bytes with no NUL, and `exp`, a number");

/// What a token's `iss` must be, and its `aud` must include. `None` takes any.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Expected {
    #[serde(rename = "iss", skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[serde(rename = "aud", skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

pub struct Tokens {
    /// The first signs.
    secrets: Vec<hmac::Key>,
    expected: Expected,
    public_keys: RwLock<PublicKeys>,
    unknown_key_seen: Notify,
}

/// What a valid token says of its bearer.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub buyer: BuyerId,
    /// Whether its `channel` is `app`.
    pub is_in_app: bool,
    /// The buyer's id at WeChat, which a JSAPI payment needs.
    pub openid: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Claims<'a> {
    sub: BuyerId,
    exp: f64,
    nbf: Option<f64>,
    #[serde(borrow)]
    iss: Option<&'a RawValue>,
    #[serde(borrow)]
    aud: Option<&'a RawValue>,
    #[serde(borrow)]
    channel: Option<&'a RawValue>,
    #[serde(borrow)]
    openid: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct NewClaims<'a> {
    sub: &'a BuyerId,
    exp: i64,
    #[serde(flatten)]
    expected: &'a Expected,
}

impl Tokens {
    pub fn new(secrets: &TokenSecrets, expected: Expected) -> Self {
        let secrets = secrets.all().map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes()));
        Self { secrets: secrets.collect(), expected, public_keys: RwLock::default(), unknown_key_seen: Notify::new() }
    }

    pub fn set_public_keys(&self, keys: PublicKeys) {
        *self.public_keys.write() = keys;
    }

    /// Returns once a token has named a public key that is not known, as happens when the shop rotates its keys.
    pub async fn unknown_key_seen(&self) {
        self.unknown_key_seen.notified().await;
    }

    pub fn sign(&self, buyer: &BuyerId, expires_at: Moment) -> String {
        let claims = NewClaims { sub: buyer, exp: expires_at.millis() / 1000, expected: &self.expected };
        let claims = serde_json::to_vec(&claims).expect("claims are JSON");
        let mut token = String::with_capacity(TOKEN_BYTES_USUAL);
        token.extend([USUAL_HEADER, "."]);
        URL_SAFE_NO_PAD.encode_string(claims, &mut token);
        let signature = hmac::sign(&self.secrets[0], token.as_bytes());
        token.push('.');
        URL_SAFE_NO_PAD.encode_string(signature, &mut token);
        token
    }

    /// The claims are not parsed until the signature has been checked.
    pub fn verify(&self, token: &[u8], now: Moment) -> Result<Identity, Refusal> {
        let token = str::from_utf8(token).ok().filter(|token| token.len() <= TOKEN_BYTES_MAX).ok_or(MALFORMED)?;
        let (signed, signature) = token.rsplit_once('.').ok_or(MALFORMED)?;
        let (header, claims) = signed.split_once('.').ok_or(MALFORMED)?;
        self.check_signature(header, signed.as_bytes(), &decode(signature)?)?;

        let claims = decode(claims)?;
        let claims: Claims<'_> = serde_json::from_slice(&claims).map_err(|_| BAD_CLAIMS)?;
        if claims.sub.as_str().starts_with(AccountId::PREFIX) {
            return Err(Refusal::Unauthorized(
                "the token's `sub` starts with `doorbuster:`, as only an account's id may",
            ));
        }
        let now_seconds = now.millis() as f64 / 1000.0;
        if claims.exp <= now_seconds {
            return Err(Refusal::Unauthorized("the token has expired"));
        }
        if claims.nbf.is_some_and(|start| start > now_seconds + NOT_BEFORE_LEEWAY_SECONDS) {
            return Err(Refusal::Unauthorized("the token is not valid yet"));
        }
        let Expected { issuer, audience } = &self.expected;
        if issuer.as_ref().is_some_and(|issuer| parse::<String>(claims.iss).as_ref() != Some(issuer)) {
            return Err(Refusal::Unauthorized("the token's `iss` is not the configured issuer"));
        }
        let audiences = || parse::<String>(claims.aud).map(|one| vec![one]).or_else(|| parse(claims.aud));
        if audience.as_ref().is_some_and(|audience| audiences().is_none_or(|all| !all.contains(audience))) {
            return Err(Refusal::Unauthorized("the token's `aud` does not include the configured audience"));
        }
        Ok(Identity {
            buyer: claims.sub,
            is_in_app: claims.channel.is_some_and(|channel| channel.get() == "\"app\""),
            openid: parse(claims.openid),
        })
    }

    fn check_signature(&self, header: &str, signed: &[u8], signature: &[u8]) -> Result<(), Refusal> {
        let header: Option<Header> = match header {
            USUAL_HEADER => None,
            other => Some(serde_json::from_slice(&decode(other)?).map_err(|_| MALFORMED)?),
        };
        let is_genuine = match header {
            Some(Header { crit: Some(_), .. }) => return Err(Refusal::Unauthorized("the token's header has `crit`")),
            Some(Header { alg, kid, .. }) if alg != "HS256" => {
                let verified = self.public_keys.read().verify(&alg, kid.as_deref(), signed, signature);
                verified.ok_or_else(|| {
                    self.unknown_key_seen.notify_one();
                    Refusal::Unauthorized("the token is signed neither with HS256 nor with a key from the JWKS address")
                })?
            }
            _ => self.secrets.iter().any(|secret| hmac::verify(secret, signed, signature).is_ok()),
        };
        if is_genuine { Ok(()) } else { Err(Refusal::Unauthorized("the token's signature is wrong")) }
    }
}

fn decode(part: &str) -> Result<Vec<u8>, Refusal> {
    URL_SAFE_NO_PAD.decode(part).map_err(|_| MALFORMED)
}

fn parse<T: serde::de::DeserializeOwned>(claim: Option<&RawValue>) -> Option<T> {
    serde_json::from_str(claim?.get()).ok()
}
