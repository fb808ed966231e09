//! Keys: the forms that are taken, and the mistakes that stop a node.

use std::fs;

use doorbuster::{clock::SystemClock, config::Settings, guard::Seals, payments};
use doorbuster_core::Clock;
use tempfile::TempDir;

use super::rig::Fakes;
use crate::harness::TOKEN_SECRET;

async fn connect(fakes: &Fakes, setting: &str, value: Option<&str>) -> Result<(), String> {
    let settings = Settings::from_flags(fakes.flags(Some((setting, value)))).unwrap();
    let seals = Seals::new(&TOKEN_SECRET.into());
    let connected = payments::connect(&settings.payments, settings.public_url.as_ref(), seals, SystemClock.now()).await;
    connected.map(drop).map_err(|error| format!("{error:#}"))
}

#[tokio::test]
async fn keys_are_taken_in_every_usual_form_and_one_that_is_missing_or_wrong_is_named() {
    let (fakes, folder) = (Fakes::start().await, TempDir::new().unwrap());
    let key = |name: &str| fakes.keys[name].as_str().unwrap();
    let file = folder.path().join("应用私钥 RSA2048.txt");
    fs::write(&file, format!("\u{feff}{}", key("pkcs8").replace('\n', "\r\n"))).unwrap();

    for form in [key("pkcs1"), key("bare_pkcs1"), &key("pkcs8").replace('\n', "\\n"), file.to_str().unwrap()] {
        assert_eq!(connect(&fakes, "alipay-private-key", Some(form)).await, Ok(()));
    }

    let cut = &key("bare_pkcs1")[..800];
    for (setting, value, complaint) in [
        ("public-url", None, "--public-url"),
        ("stripe-webhook-secret", None, "it also needs --stripe-webhook-secret"),
        ("stripe-secret-key", Some("pk_test_fake"), "starts with sk_"),
        ("stripe-secret-key", Some("sk_test_revoked"), "the keys for stripe do not work"),
        ("alipay-private-key", Some(cut), "not an RSA private key"),
        ("alipay-private-key", Some("no-such-file.pem"), "cannot read no-such-file.pem"),
        ("alipay-public-key", Some(key("own_public")), "your own public key"),
        ("alipay-public-key", Some("-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----"), "a certificate"),
        ("wechat-api-v3-key", Some("short"), "32 characters"),
        ("wechat-serial", Some("0BAD"), "SIGN_ERROR"),
        ("wechat-public-key-id", Some("PUB_KEY_ID_0BAD"), "does not fit --wechat-public-key"),
    ] {
        let error = connect(&fakes, setting, value).await.unwrap_err();
        assert!(error.contains(complaint) && !error.contains(&cut[..60]) && !error.contains("revoked"), "{error}");
    }

    fakes.set_mood("down").await;
    assert_eq!(connect(&fakes, "stripe-secret-key", Some("sk_test_unchecked")).await, Ok(()));
}
