//! Signs and checks buyers' HS256 tokens.
//!
//! A general JWT library parses the header and the claims twice and derives the HMAC key on each call, which would
//! be the largest cost of a refusal after the system calls.

use std::borrow::Cow;

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster_core::{BuyerId, Moment, Refusal};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::IgnoredAny};

const TOKEN_BYTES_MAX: usize = 8192;
/// A rehearsal signs a million tokens, and this spares each its reallocations.
const TOKEN_BYTES_USUAL: usize = 192;
/// `{"alg":"HS256","typ":"JWT"}`, which most signers write and which therefore needs no parsing.
const USUAL_HEADER: &str = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";
/// A shop whose clock runs ahead stamps `nbf` in our future. `exp` gets no such allowance.
const NOT_BEFORE_LEEWAY_SECONDS: f64 = 30.0;

const MALFORMED: Refusal = Refusal::Unauthorized("the token is not a JWT of at most 8192 bytes");
const BAD_CLAIMS: Refusal =
    Refusal::Unauthorized("the token needs `sub`, a string of 1 to 255 bytes with no NUL, and `exp`, a number");

pub struct Tokens(hmac::Key);

#[derive(Deserialize)]
struct Header<'a> {
    #[serde(borrow)]
    alg: Cow<'a, str>,
    crit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Claims {
    sub: BuyerId,
    exp: f64,
    nbf: Option<f64>,
}

#[derive(Serialize)]
struct NewClaims<'a> {
    sub: &'a BuyerId,
    exp: i64,
}

impl Tokens {
    pub fn new(secret: &SecretString) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes()))
    }

    pub fn sign(&self, buyer: &BuyerId, expires_at: Moment) -> String {
        let claims = NewClaims { sub: buyer, exp: expires_at.millis() / 1000 };
        let claims = serde_json::to_vec(&claims).expect("claims are JSON");
        let mut token = String::with_capacity(TOKEN_BYTES_USUAL);
        token.extend([USUAL_HEADER, "."]);
        URL_SAFE_NO_PAD.encode_string(claims, &mut token);
        let signature = hmac::sign(&self.0, token.as_bytes());
        token.push('.');
        URL_SAFE_NO_PAD.encode_string(signature, &mut token);
        token
    }

    /// Nothing in the token is parsed until its signature has been checked.
    pub fn verify(&self, token: &[u8], now: Moment) -> Result<BuyerId, Refusal> {
        let token = str::from_utf8(token).ok().filter(|token| token.len() <= TOKEN_BYTES_MAX).ok_or(MALFORMED)?;
        let (signed, signature) = token.rsplit_once('.').ok_or(MALFORMED)?;
        let (header, claims) = signed.split_once('.').ok_or(MALFORMED)?;
        let mut digest = [0; 33];
        URL_SAFE_NO_PAD
            .decode_slice(signature, &mut digest)
            .ok()
            .and_then(|length| hmac::verify(&self.0, signed.as_bytes(), &digest[..length]).ok())
            .ok_or(Refusal::Unauthorized("the token is not signed with HS256 and the token secret"))?;

        if header != USUAL_HEADER {
            let header = URL_SAFE_NO_PAD.decode(header).map_err(|_| MALFORMED)?;
            let header: Header<'_> = serde_json::from_slice(&header).map_err(|_| MALFORMED)?;
            if header.alg != "HS256" || header.crit.is_some() {
                return Err(Refusal::Unauthorized("the token's header must name HS256 and have no `crit`"));
            }
        }
        let claims = URL_SAFE_NO_PAD.decode(claims).map_err(|_| MALFORMED)?;
        let claims: Claims = serde_json::from_slice(&claims).map_err(|_| BAD_CLAIMS)?;
        let now_seconds = now.millis() as f64 / 1000.0;
        if claims.exp <= now_seconds {
            return Err(Refusal::Unauthorized("the token has expired"));
        }
        if claims.nbf.is_some_and(|start| start > now_seconds + NOT_BEFORE_LEEWAY_SECONDS) {
            return Err(Refusal::Unauthorized("the token is not valid yet"));
        }
        Ok(claims.sub)
    }
}
