//! Turns settings into providers, and refuses keys that are missing or wrong.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use doorbuster_core::{Moment, ProviderName, Trouble};
use futures_util::future::try_join_all;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{
    Gateway, Provider, Sandbox,
    alipay::Alipay,
    contract::Addresses,
    keys::{PrivateKey, PublicKey},
    sender::HttpSender,
    stripe::Stripe,
    wechat::{ApiV3Key, Wechat, WechatKeys},
};
use crate::{config::PaymentSettings, guard::Seals};

pub struct Providers {
    pub gateways: BTreeMap<ProviderName, Gateway>,
    /// Also among the gateways.
    pub sandbox: Sandbox,
}

type Made = anyhow::Result<Option<Box<dyn Provider>>>;

/// A provider that refuses its keys stops the node. One that is silent does not: selling must not depend on it.
pub async fn connect(
    settings: &PaymentSettings,
    public_url: Option<&Url>,
    seals: Seals,
    now: Moment,
) -> anyhow::Result<Providers> {
    let sandbox = Sandbox { seals, addresses: public_url.cloned().map(Addresses) };
    let addresses =
        || sandbox.addresses.clone().context("it needs --public-url, to which it sends notifications and buyers");
    let mut gateways = BTreeMap::new();
    for (name, base, made) in [
        (ProviderName::Stripe, &settings.stripe_base_url, stripe(settings, addresses)),
        (ProviderName::Alipay, &settings.alipay_base_url, alipay(settings, addresses)),
        (ProviderName::Wechat, &settings.wechat_base_url, wechat(settings, addresses)),
    ] {
        if let Some(provider) = made.with_context(|| format!("cannot set up {name}"))? {
            let sender = HttpSender::to(base).with_context(|| format!("--{name}-base-url"))?;
            gateways.insert(name, Gateway { provider, sender: Some(Box::new(sender)) });
        }
    }
    try_join_all(gateways.iter().map(async |(name, gateway)| {
        match gateway.make(gateway.provider.check_keys(now)).await {
            Ok(()) => {}
            Err(Trouble::Silent(reason)) => {
                tracing::warn!(provider = %name, reason, "cannot check the provider's keys");
            }
            Err(Trouble::Refused(reason)) => bail!("the keys for {name} do not work: {reason}"),
        }
        Ok(())
    }))
    .await?;
    gateways.insert(ProviderName::Sandbox, Gateway { provider: Box::new(sandbox.clone()), sender: None });
    Ok(Providers { gateways, sandbox })
}

fn stripe(settings: &PaymentSettings, addresses: impl Fn() -> anyhow::Result<Addresses>) -> Made {
    let given = [
        ("stripe-secret-key", secret(&settings.stripe_secret_key)),
        ("stripe-webhook-secret", secret(&settings.stripe_webhook_secret)),
    ];
    let Some([key, webhook_secret]) = all_or_none(given)? else { return Ok(None) };
    Ok(Some(Box::new(Stripe::new(settings.stripe_base_url.clone(), key, webhook_secret, addresses()?)?)))
}

fn alipay(settings: &PaymentSettings, addresses: impl Fn() -> anyhow::Result<Addresses>) -> Made {
    let given = [
        ("alipay-app-id", settings.alipay_app_id.as_deref()),
        ("alipay-private-key", secret(&settings.alipay_private_key)),
        ("alipay-public-key", secret(&settings.alipay_public_key)),
    ];
    let Some([app_id, private_key, public_key]) = all_or_none(given)? else { return Ok(None) };
    let private_key = PrivateKey::load(private_key).context("--alipay-private-key")?;
    Ok(Some(Box::new(Alipay {
        base: settings.alipay_base_url.clone(),
        app_id: app_id.to_owned(),
        seller_id: settings.alipay_seller_id.clone(),
        public_key: PublicKey::load(public_key, &private_key).context("--alipay-public-key")?,
        private_key,
        addresses: addresses()?,
    })))
}

fn wechat(settings: &PaymentSettings, addresses: impl Fn() -> anyhow::Result<Addresses>) -> Made {
    let given = [
        ("wechat-merchant-id", settings.wechat_merchant_id.as_deref()),
        ("wechat-app-id", settings.wechat_app_id.as_deref()),
        ("wechat-serial", settings.wechat_serial.as_deref()),
        ("wechat-private-key", secret(&settings.wechat_private_key)),
        ("wechat-api-v3-key", secret(&settings.wechat_api_v3_key)),
        ("wechat-public-key", secret(&settings.wechat_public_key)),
        ("wechat-public-key-id", settings.wechat_public_key_id.as_deref()),
    ];
    let Some([merchant_id, app_id, serial, private_key, api_v3_key, public_keys, ids]) = all_or_none(given)? else {
        return Ok(None);
    };
    let private_key = PrivateKey::load(private_key).context("--wechat-private-key")?;
    ensure!(ids.split(',').count() == public_keys.split(',').count(), "each --wechat-public-key needs its id");
    let load = |(id, key): (&str, &str)| Ok((id.trim().to_owned(), PublicKey::load(key.trim(), &private_key)?));
    let public_keys: anyhow::Result<_> = ids.split(',').zip(public_keys.split(',')).map(load).collect();
    let keys = WechatKeys {
        merchant_id: merchant_id.to_owned(),
        serial: serial.to_owned(),
        public_keys: public_keys.context("--wechat-public-key")?,
        private_key,
        api_v3_key: ApiV3Key::new(api_v3_key).context("--wechat-api-v3-key must have 32 characters")?,
    };
    Ok(Some(Box::new(Wechat {
        base: settings.wechat_base_url.clone(),
        app_id: app_id.to_owned(),
        mobile_app_id: settings.wechat_mobile_app_id.as_deref().unwrap_or(app_id).to_owned(),
        keys,
        addresses: addresses()?,
    })))
}

fn secret(setting: &Option<SecretString>) -> Option<&str> {
    setting.as_ref().map(|secret| secret.expose_secret().trim())
}

fn all_or_none<'a, const COUNT: usize>(
    settings: [(&str, Option<&'a str>); COUNT],
) -> anyhow::Result<Option<[&'a str; COUNT]>> {
    let missing = settings.iter().filter(|(_, value)| value.is_none()).map(|(flag, _)| format!("--{flag}"));
    match missing.collect::<Vec<_>>() {
        missing if missing.is_empty() => Ok(Some(settings.map(|(_, value)| value.unwrap_or_default()))),
        missing if missing.len() == COUNT => Ok(None),
        missing => bail!("it also needs {}", missing.join(", ")),
    }
}
