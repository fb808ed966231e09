//! Tokens that are signed with the shop's public keys or its second secret, for an issuer and an audience.

use std::sync::Arc;

use aws_lc_rs::{
    rand::SystemRandom,
    rsa::KeySize,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster::{app::App, clock::SystemClock, config::Settings};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::start;
use crate::harness::{Node, TOKEN_SECRET, eventually, sign};

const EXPECTED: [&str; 2] = ["--token-issuer=https://id.shop.example", "--token-audience=doorbuster"];

enum Key {
    Rsa(RsaKeyPair),
    Curve(EcdsaKeyPair),
}

/// Serves whatever document it is given.
struct Issuer {
    flag: String,
    document: Arc<Mutex<Value>>,
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

fn claims() -> Value {
    json!({"sub": "alice", "exp": u32::MAX, "iss": "https://id.shop.example", "aud": ["app", "doorbuster"]})
}

async fn status(node: &Node, token: &str) -> u16 {
    node.bearer_of(token).get("/v1/orders").await.status
}

impl Key {
    fn rsa() -> Self {
        Self::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap())
    }

    fn curve() -> Self {
        Self::Curve(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    fn jwk(&self, id: &str) -> Value {
        match self {
            Self::Rsa(pair) => {
                // In PKCS #1 for 2048 bits. The modulus keeps its sign byte, as issuers written in Java leave it.
                let der = pair.public_key().as_ref();
                json!({"kty": "RSA", "kid": id, "n": encode(&der[8..265]), "e": encode(&der[267..])})
            }
            Self::Curve(pair) => {
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                json!({"kty": "EC", "crv": "P-256", "use": "sig", "kid": id, "x": encode(x), "y": encode(y)})
            }
        }
    }

    fn token(&self, id: Option<&str>) -> String {
        let algorithm = if let Self::Rsa(_) = self { "RS256" } else { "ES256" };
        let signed = [json!({"alg": algorithm, "kid": id}), claims()].map(|part| encode(part.to_string())).join(".");
        let signature = match self {
            Self::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
                encode(signature)
            }
            Self::Curve(pair) => encode(pair.sign(&SystemRandom::new(), signed.as_bytes()).unwrap()),
        };
        format!("{signed}.{signature}")
    }
}

impl Issuer {
    async fn of(keys: &[Value]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let flag = format!("--jwks-url=http://{}/jwks.json", listener.local_addr().unwrap());
        let document = Arc::new(Mutex::new(json!({"keys": keys})));
        let served = document.clone();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
                let answer = format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{}", served.lock());
                stream.write_all(answer.as_bytes()).await.unwrap();
            }
        });
        Self { flag, document }
    }
}

#[tokio::test]
async fn the_listed_keys_make_buyers_and_no_others_do() {
    let (rsa, curve, for_encryption) = (Key::rsa(), Key::curve(), Key::curve());
    let mut not_for_signing = for_encryption.jwk("e");
    not_for_signing["use"] = json!("enc");
    let issuer = Issuer::of(&[json!({"kty": "OKP"}), rsa.jwk("r"), curve.jwk("c"), not_for_signing]).await;
    let (_stack, node, _) = start(&[&issuer.flag, EXPECTED[0], EXPECTED[1]]).await;

    for token in [rsa.token(Some("r")), curve.token(Some("c")), rsa.token(None)] {
        assert_eq!(status(&node, &token).await, 200);
    }
    let public_key_as_secret =
        sign(&json!({"alg": "HS256", "kid": "r"}), &claims(), rsa.jwk("r")["n"].as_str().unwrap());
    for token in
        [Key::curve().token(Some("c")), rsa.token(Some("c")), for_encryption.token(Some("e")), public_key_as_secret]
    {
        assert_eq!(status(&node, &token).await, 401);
    }
}

#[tokio::test]
async fn a_new_key_is_fetched_when_a_token_names_it_and_the_old_one_goes() {
    let (old, new) = (Key::curve(), Key::curve());
    let issuer = Issuer::of(&[old.jwk("old")]).await;
    let (_stack, node, _) = start(&[&issuer.flag, EXPECTED[0], EXPECTED[1]]).await;

    *issuer.document.lock() = json!({"keys": [new.jwk("new")]});

    eventually("the new key is known", async || status(&node, &new.token(Some("new"))).await == 200).await;
    assert_eq!(status(&node, &old.token(Some("old"))).await, 401);
}

#[tokio::test]
async fn a_token_for_another_issuer_or_audience_is_refused() {
    let (_stack, node, _) = start(&EXPECTED).await;

    for (claim, value, expected) in [
        ("aud", json!("doorbuster"), 200),
        ("aud", json!("doorbuster-staging"), 401),
        ("aud", json!(["app"]), 401),
        ("aud", Value::Null, 401),
        ("iss", json!("https://id.other.example"), 401),
        ("iss", Value::Null, 401),
    ] {
        let mut claims = claims();
        claims[claim] = value;
        assert_eq!(status(&node, &sign(&json!({"alg": "HS256"}), &claims, TOKEN_SECRET)).await, expected, "{claims}");
    }
}

#[tokio::test]
async fn both_secrets_are_honoured_during_a_change() {
    const NEXT: &str = "the-next-secret-0123456789abcdefghij";
    let (_stack, node, _) = start(&[&format!("--other-token-secret={NEXT}")]).await;

    for (secret, expected) in [(TOKEN_SECRET, 200), (NEXT, 200), ("a third secret", 401)] {
        assert_eq!(status(&node, &sign(&json!({"alg": "HS256"}), &claims(), secret)).await, expected);
    }
}

#[tokio::test]
async fn unsafe_or_useless_key_settings_stop_start_up() {
    let (empty, folder) = (Issuer::of(&[]).await, tempfile::tempdir().unwrap());
    let own = ["--listen=127.0.0.1:0".to_owned(), format!("--data-dir={}", folder.path().display())];

    for (index, (flags, reason)) in [
        (&[empty.flag.as_str()][..], "needs --token-issuer and --token-audience"),
        (&[&empty.flag, EXPECTED[0], EXPECTED[1]], "no RS256 key"),
        (&["--jwks-url=ftp://127.0.0.1/jwks.json", EXPECTED[0], EXPECTED[1]], "must be https"),
        (&["--other-token-secret=short"], "at least 32 bytes"),
    ]
    .into_iter()
    .enumerate()
    {
        let data_dir = format!("{}/{index}", own[1]);
        let settings = Settings::from_flags([&[own[0].as_str(), &data_dir], flags].concat()).unwrap();
        let error = App::start(settings, Arc::new(SystemClock)).await.err().expect("it started");
        assert!(format!("{error:#}").contains(reason), "{error:#}");
    }
}
