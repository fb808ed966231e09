//! The outbox, and the mails that come from events.

use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;

use crate::{
    api::clock::ManualClock,
    binary::process::{Folder, KNOWN_SECRETS, SERVE, Server},
    harness::{Node, NodeBuilder, PASSWORD, SALE, Site, Stack, eventually, id_of},
    servers::{Certificates, MailServer},
};

const ANN: &str = "ann@example.com";
/// All that mail needs but the server.
pub(super) const FLAGS: [&str; 3] =
    ["--open-registration", "--mail-from=The Shop <shop@example.com>", "--public-url=https://shop.example/drops"];

crate::on_every_ledger!(mail_waits_out_a_server_that_is_down_and_a_restart, a_payment_is_mailed_to_an_account_once);

pub(super) fn mailing(node: NodeBuilder, smtp: &MailServer) -> NodeBuilder {
    FLAGS.into_iter().fold(node, NodeBuilder::flag).flag(&format!("--smtp=smtp://127.0.0.1:{}", smtp.port()))
}

pub(super) async fn register(site: &Site, email: &str, language: &str) {
    let answer = site.accounts("", json!({"email": email, "password": PASSWORD, "language": language})).await;
    assert_eq!(answer.status, 204, "{}", answer.text);
}

pub(super) async fn until_outbox_is_empty(node: &Node) {
    eventually("the outbox is empty", async || node.ledger().next_mails(1).await.unwrap().is_empty()).await;
}

pub(super) async fn until_counted(site: &Site, outcome: &str) {
    let series = format!("mails_total{{outcome=\"{outcome}\"}}");
    eventually(&series, async || site.metric(&series).await >= 1.0).await;
}

async fn mail_waits_out_a_server_that_is_down_and_a_restart(stack: &Stack) {
    let smtp = MailServer::new(&[]);
    let node = mailing(stack.node(), &smtp).start().await;
    register(&node, ANN, "en").await;
    eventually("a try has failed", async || node.ledger().next_mails(1).await.unwrap()[0].attempts > 0).await;
    node.stop().await;

    smtp.run().await;
    let node = mailing(stack.node(), &smtp).start().await;

    node.accounts("/verify", json!({"code": smtp.mail(ANN, 1).await.code("verify")})).await.ok();
    until_outbox_is_empty(&node).await;
}

async fn a_payment_is_mailed_to_an_account_once(stack: &Stack) {
    let smtp = MailServer::start(&[]).await;
    let node = mailing(stack.node(), &smtp).start().await;
    let operator = node.open_sale(5, json!({"name": "秒杀 <b>", "per_buyer_limit": 2})).await;
    operator.create_account(ANN).await;
    let ann = node.signed_in(ANN).await;
    let (first, second) = (ann.buy().await.created(), ann.buy().await.created());
    operator.pay(&node.buyer(ANN).buy().await.created(), "a shop's buyer").await.ok();
    operator.pay(&first, "first").await.ok();
    operator.pay(&first, "first").await.ok();

    let receipt = smtp.mail(ANN, 1).await;
    assert_eq!(receipt.subject, format!("Payment received for order {}", id_of(&first)));
    assert!(receipt.body.contains("秒杀 <b>: phone × 1, 5.00 USD"), "{receipt:?}");
    ann.post("/v1/account/language").body(json!({"language": "zh-CN"})).await.ok();
    operator.pay(&second, "second").await.ok();
    node.stop().await;
    let _node = mailing(stack.node(), &smtp).start().await;
    assert_eq!(smtp.mail(ANN, 2).await.subject, format!("已收到订单 {} 的付款", id_of(&second)));
}

#[tokio::test]
async fn a_turn_is_mailed_with_its_deadline_in_each_accounts_language() {
    let (stack, smtp) = (Stack::embedded().await, MailServer::start(&[]).await);
    let node = mailing(stack.node().clock(Arc::new(ManualClock::at("2030-06-18T12:00:00Z"))), &smtp).start().await;
    let operator = node.open_sale(0, json!({"rules": {"line": {"kind": "waiting_list", "turn_seconds": 3600}}})).await;
    for (email, language) in [(ANN, "en"), ("bo@example.com", "zh-CN")] {
        let account = json!({"email": email, "password": PASSWORD, "language": language});
        operator.post("/v1/admin/accounts").body(account).await.created();
        node.signed_in(email).await.post(&format!("/v1/sales/{SALE}/line")).await.ok();
    }

    operator.restock(2).await.ok();

    let (english, chinese) = (smtp.mail(ANN, 1).await, smtp.mail("bo@example.com", 1).await);
    assert_eq!([&english.subject, &chinese.subject], ["Your turn: The drop", "轮到您了：The drop"]);
    assert!(english.body.contains("2030-06-18 13:00:00 UTC"), "{english:?}");
    assert!(chinese.body.contains("北京时间 2030-06-18 21:00:00"), "{chinese:?}");
    assert!(english.body.contains("https://shop.example/drops/#/sales/drop"), "{english:?}");
}

#[tokio::test]
async fn a_refusal_for_now_is_tried_again_and_one_for_good_is_not() {
    let (stack, smtp) = (Stack::embedded().await, MailServer::start(&[]).await);
    let node = mailing(stack.node(), &smtp).start().await;

    register(&node, "nobody@example.com", "en").await;
    register(&node, "greylisted@example.com", "en").await;

    until_outbox_is_empty(&node).await;
    assert_eq!(smtp.inbox("greylisted@example.com").len(), 1);
    for outcome in ["sent", "put_off", "refused"] {
        assert_eq!(node.metric(&format!("mails_total{{outcome=\"{outcome}\"}}")).await, 1.0, "{outcome}");
    }
}

#[tokio::test]
async fn mail_goes_over_either_kind_of_tls_only_with_a_trusted_certificate_and_the_password() {
    let files = Certificates::new().await;
    let try_kind = async |kind, scheme, query| {
        let smtp = MailServer::start(&["--password", "p@ss", "--tls", kind, &files.certificate, &files.key]).await;
        let folder = Folder::new();
        let serve = async |authority: &str, password| {
            let url = format!("{scheme}://shop:{password}@localhost:{}{query}", smtp.port());
            let mut command = folder.command(&SERVE);
            command.args(FLAGS).envs(KNOWN_SECRETS).env("DOORBUSTER_SMTP", url).env("SSL_CERT_FILE", authority);
            Server::start(&mut command).await
        };
        for (authority, password, complaint) in
            [(&files.stranger, "p%40ss", "UnknownIssuer"), (&files.authority, "no", "535")]
        {
            let server = serve(authority, password).await;
            register(&server, ANN, "en").await;
            eventually(complaint, async || server.process.log().contains(complaint)).await;
            server.stop(Signal::TERM).await;
        }
        assert!(smtp.inbox(ANN).is_empty());
        let _server = serve(&files.authority, "p%40ss").await;
        smtp.mail(ANN, 2).await;
    };
    tokio::join!(try_kind("implicit", "smtps", ""), try_kind("starttls", "smtp", "?tls=required"));
}

#[tokio::test]
async fn a_shipment_is_mailed_with_its_tracking_number() {
    let (stack, smtp) = (Stack::embedded().await, MailServer::start(&[]).await);
    let node = mailing(stack.node(), &smtp).start().await;
    let free = json!([{"sku": "phone", "price": 0, "stock": 1}]);
    let operator = node.open_sale(0, json!({"items": free, "rules": {"shipping": {}}})).await;
    operator.post("/v1/admin/accounts").body(json!({"email": ANN, "password": PASSWORD})).await.created();
    let order = node.signed_in(ANN).await.buy().await.created();
    let address = json!({"recipient": "Ann", "phone": "555 0100", "country": "US", "street": "1 Main St"});
    operator.on_order(&order, "address").body(address).await.ok();

    operator.on_order(&order, "shipment").body(json!({"carrier": "UPS", "tracking_number": "1Z999"})).await.ok();

    let mail = smtp.mail(ANN, 1).await;
    assert!(mail.subject.ends_with("has shipped") && mail.body.contains("UPS 1Z999"), "{mail:?}");
}
