//! Puts a mail into words, in English or Simplified Chinese. All are plain text, so a name cannot become markup.

use doorbuster_core::{Language, Moment};
use doorbuster_ledger::{Letter, PaidItem};
use jiff::{Timestamp, tz::Offset};
use url::Url;

use crate::guard::Seals;

const CODE_SEALED_AS: &[&str] = &["mailed code"];

pub struct Letters {
    pub public_url: Url,
    pub seals: Seals,
}

pub struct Words {
    pub subject: String,
    pub body: String,
}

/// The id of the code's row in the ledger.
pub(super) fn open_code(seals: &Seals, code: &str) -> Option<i64> {
    seals.open_text(CODE_SEALED_AS, code.trim())
}

impl Letters {
    pub fn write(&self, letter: &Letter, language: Language) -> Words {
        let (url, site) = (&self.public_url, self.public_url.host_str().unwrap_or_default());
        let pick = |english: String, chinese: String| if language == Language::Chinese { chinese } else { english };
        let link_and_code = |page: &str, id: &i64| {
            let code = self.seals.seal_text(CODE_SEALED_AS, id);
            let or = pick("Or enter this code:".into(), "或输入此验证码：".into());
            format!("{url}#/{page}/{code}\n\n{or}\n\n{code}")
        };
        let reset = |id| {
            let link = link_and_code("reset", id);
            pick(
                format!(
                    "To choose a new password, open this link within an hour:\n\n{link}\n\n\
                     If you did not ask for this, ignore this mail. Your password stays as it is."
                ),
                format!(
                    "如需设置新密码，请在 1 小时内打开以下链接：\n\n{link}\n\n如非本人操作，请忽略此邮件，您的密码不会改变。"
                ),
            )
        };
        let (subject, body) = match letter {
            Letter::Verification { code } => {
                let link = link_and_code("verify", code);
                let english = format!(
                    "To finish creating your account at {site}, open this link within 24 hours:\n\n{link}\n\n\
                     If you did not register, do not open it, and no account is made."
                );
                let chinese = format!(
                    "请在 24 小时内打开以下链接，完成在 {site} 的注册：\n\n{link}\n\n如非本人操作，请勿打开链接，账号不会被创建。"
                );
                (
                    pick(format!("Verify your address for {site}"), format!("请验证您在 {site} 的邮箱")),
                    pick(english, chinese),
                )
            }
            Letter::Reset { code } => {
                (pick(format!("Reset your password at {site}"), format!("重置您在 {site} 的密码")), reset(code))
            }
            Letter::AlreadyRegistered { code } => {
                let english = format!("Somebody tried to register this address at {site}. You can simply sign in.");
                let chinese = format!("有人尝试用此邮箱在 {site} 注册。您已有账号，可以直接登录。");
                (
                    pick(format!("You already have an account at {site}"), format!("您在 {site} 已有账号")),
                    format!("{}\n\n{}", pick(english, chinese), reset(code)),
                )
            }
            Letter::Turn { sale, name, sku, ends_at } => {
                let link = format!("{url}#/sales/{sale}");
                let english =
                    format!("It is your turn to buy {sku} in {name}. Order by {} UTC:\n\n{link}", time(*ends_at, 0));
                let chinese =
                    format!("轮到您在“{name}”购买 {sku} 了。请在北京时间 {} 前下单：\n\n{link}", time(*ends_at, 8));
                (pick(format!("Your turn: {name}"), format!("轮到您了：{name}")), pick(english, chinese))
            }
            Letter::Shipped { order, name, sku, report } => {
                let carrier = report.carrier.as_ref().map(|carrier| format!("{carrier} ")).unwrap_or_default();
                let rest = format!("{carrier}{}\n\n{url}#/orders/{order}", report.tracking_number);
                let english = format!("{sku} from {name} is on its way. The tracking number is:\n\n{rest}");
                let chinese = format!("您在“{name}”购买的 {sku} 已发货，物流单号：\n\n{rest}");
                (pick(format!("Order {order} has shipped"), format!("订单 {order} 已发货")), pick(english, chinese))
            }
            Letter::Paid { checkout, items } => {
                let line = |PaidItem { sale, sku, quantity, amount, currency }: &PaidItem| {
                    format!("{sale}: {sku} × {quantity}, {}\n", currency.display(*amount))
                };
                let rest = format!("{}\n{url}#/orders/{checkout}", items.iter().map(line).collect::<String>());
                let english = format!("We have received your payment for order {checkout}. Thank you.\n\n{rest}");
                let chinese = format!("我们已收到订单 {checkout} 的付款，谢谢。\n\n{rest}");
                (
                    pick(format!("Payment received for order {checkout}"), format!("已收到订单 {checkout} 的付款")),
                    pick(english, chinese),
                )
            }
        };
        Words { subject, body }
    }
}

fn time(moment: Moment, offset_hours: i8) -> String {
    let instant = Timestamp::from_millisecond(moment.millis()).unwrap_or(Timestamp::MAX);
    Offset::constant(offset_hours).to_datetime(instant).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
