//! The settings of the payment providers. A provider is on once it has all of its keys.

use clap::Args;
use secrecy::SecretString;
use url::Url;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Payments")]
pub struct PaymentSettings {
    /// Stripe's secret or restricted key
    #[arg(long, env = "DOORBUSTER_STRIPE_SECRET_KEY", hide_env_values = true, value_name = "KEY")]
    pub stripe_secret_key: Option<SecretString>,

    /// The signing secret of the Stripe endpoint /v1/payments/stripe/notifications
    #[arg(long, env = "DOORBUSTER_STRIPE_WEBHOOK_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub stripe_webhook_secret: Option<SecretString>,

    /// Where Stripe's API is
    #[arg(long, env = "DOORBUSTER_STRIPE_BASE_URL", value_name = "URL")]
    #[arg(default_value = "https://api.stripe.com")]
    pub stripe_base_url: Url,

    /// The Alipay application's id
    #[arg(long, env = "DOORBUSTER_ALIPAY_APP_ID", value_parser = id, value_name = "ID")]
    pub alipay_app_id: Option<String>,

    /// The application's private key, or its file: PEM or bare base64, PKCS#8 or PKCS#1
    #[arg(long, env = "DOORBUSTER_ALIPAY_PRIVATE_KEY", hide_env_values = true, value_name = "KEY")]
    pub alipay_private_key: Option<SecretString>,

    /// Alipay's public key, not the application's, or its file
    #[arg(long, env = "DOORBUSTER_ALIPAY_PUBLIC_KEY", hide_env_values = true, value_name = "KEY")]
    pub alipay_public_key: Option<SecretString>,

    /// If given, a notification must name this seller (2088...)
    #[arg(long, env = "DOORBUSTER_ALIPAY_SELLER_ID", value_parser = id, value_name = "ID")]
    pub alipay_seller_id: Option<String>,

    /// Where Alipay's /gateway.do is
    #[arg(long, env = "DOORBUSTER_ALIPAY_BASE_URL", value_name = "URL")]
    #[arg(default_value = "https://openapi.alipay.com")]
    pub alipay_base_url: Url,

    /// The WeChat Pay merchant's id (mchid)
    #[arg(long, env = "DOORBUSTER_WECHAT_MERCHANT_ID", value_parser = id, value_name = "ID")]
    pub wechat_merchant_id: Option<String>,

    /// The id of the official account or mini program that is bound to the merchant
    #[arg(long, env = "DOORBUSTER_WECHAT_APP_ID", value_parser = id, value_name = "ID")]
    pub wechat_app_id: Option<String>,

    /// The mobile app's id, for wechat_app [default: --wechat-app-id]
    #[arg(long, env = "DOORBUSTER_WECHAT_MOBILE_APP_ID", value_parser = id, value_name = "ID")]
    pub wechat_mobile_app_id: Option<String>,

    /// The serial number of the merchant's API certificate
    #[arg(long, env = "DOORBUSTER_WECHAT_SERIAL", value_parser = id, value_name = "SERIAL")]
    pub wechat_serial: Option<String>,

    /// The merchant's private key, or its file: apiclient_key.pem
    #[arg(long, env = "DOORBUSTER_WECHAT_PRIVATE_KEY", hide_env_values = true, value_name = "KEY")]
    pub wechat_private_key: Option<SecretString>,

    /// The 32 characters that decrypt notifications
    #[arg(long, env = "DOORBUSTER_WECHAT_API_V3_KEY", hide_env_values = true, value_name = "KEY")]
    pub wechat_api_v3_key: Option<SecretString>,

    /// WeChat Pay's public key, or its file; commas between several
    #[arg(long, env = "DOORBUSTER_WECHAT_PUBLIC_KEY", hide_env_values = true, value_name = "KEY")]
    pub wechat_public_key: Option<SecretString>,

    /// That key's id (PUB_KEY_ID_...); commas between several
    #[arg(long, env = "DOORBUSTER_WECHAT_PUBLIC_KEY_ID", value_name = "ID")]
    pub wechat_public_key_id: Option<String>,

    /// Where WeChat Pay's API is
    #[arg(long, env = "DOORBUSTER_WECHAT_BASE_URL", value_name = "URL")]
    #[arg(default_value = "https://api.mch.weixin.qq.com")]
    pub wechat_base_url: Url,

    /// Lets the sandbox pay for any order. Only `doorbuster demo` sets it: it has no flag, variable or key.
    #[arg(skip)]
    pub is_demo: bool,
}

/// It stands unescaped in headers and addresses.
fn id(text: &str) -> Result<String, &'static str> {
    let is_valid = (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_valid.then(|| text.to_owned()).ok_or("must be 1 to 64 ASCII letters and digits")
}
