//! `migrate-ledger` moves an embedded ledger to a server whole, or not at all.

use std::sync::Arc;

use doorbuster::clock::SystemClock;
use doorbuster_ledger::{Access, SqliteConnection, sql::Sql};
use image::ImageFormat;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::process::Command;

use super::deployment::{Deployment, assert_sells, attempt};
use crate::{
    binary::process::{Finished, Process, Server},
    harness::{SALE, Site, eventually, id_of, rush, terms},
    servers::{Database, RabbitMq, SqlKind},
    shop::catalog::picture,
};

/// The copy moves 8,192 rows at a time.
const CROWD: usize = 8300;
const CHINESE_BUYER: &str = "张三";

on_both_databases!(
    a_ledger_with_every_kind_of_row_and_rabbitmq_verdicts_works_on_after_the_move,
    accounts_keys_lists_and_a_drawn_line_work_on_after_the_move,
    products_images_and_carts_move,
    more_orders_than_a_page_all_move,
    a_target_that_has_sales_is_refused,
    a_ledger_that_has_moved_is_neither_served_nor_moved_again,
    a_target_that_a_node_serves_is_refused,
    a_source_that_is_being_served_is_refused,
    a_source_that_does_not_balance_is_refused,
    an_interrupted_copy_is_not_served_and_can_be_run_again,
);

fn migrate_command(source: &Deployment, target: &Database) -> Command {
    source.folder.command(&["migrate-ledger", "--ledger", &target.url()])
}

async fn migrate(source: &Deployment, target: &Database) -> Finished {
    Process::spawn(&mut migrate_command(source, target)).finish().await
}

/// A stopped embedded ledger with one order.
async fn small_source() -> Deployment {
    let source = Deployment::new();
    let node = source.start().await;
    assert_sells(&node).await;
    node.stop(Signal::TERM).await.succeeded();
    source
}

async fn alter(source: &Deployment, statement: &str) {
    let path = source.folder.ledger_path();
    SqliteConnection::open(&path, Access::ReadWrite, Arc::new(SystemClock)).unwrap().command(statement).await.unwrap();
}

async fn all_orders(node: &Site) -> Vec<Value> {
    let (mut orders, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = node.operator().get(&format!("/v1/admin/sales/{SALE}/orders?limit=1000{cursor}")).await.ok();
        orders.extend_from_slice(page["data"].as_array().unwrap());
        let Some(next) = page["next_cursor"].as_str() else { return orders };
        cursor = format!("&cursor={next}");
    }
}

/// All that the API tells of [`SALE`].
async fn books(node: &Site) -> Value {
    let (operator, mut records) = (node.operator(), Vec::new());
    for order in all_orders(node).await {
        records.push(operator.record(&order).await);
    }
    let (due, own) = (operator.get("/v1/admin/refunds-due"), node.buyer(CHINESE_BUYER).get("/v1/orders"));
    json!([operator.sale().await, records, due.await.ok(), own.await.ok()])
}

async fn a_ledger_with_every_kind_of_row_and_rabbitmq_verdicts_works_on_after_the_move(kind: SqlKind) {
    let (target, source) = (Database::fresh(kind).await, Deployment::new());
    let old = Server::start(source.serve().args(["--amqp", &RabbitMq::shared().await.url()])).await;
    let operator = old.open_sale(4, json!({"name": "六一八 秒杀 🎉"})).await;
    let purchase = |node: &Site| {
        node.buyer(CHINESE_BUYER).buy().key("钥匙").body(json!({"metadata": {"地址": "北京市 🏮", "note": "'\\"}}))
    };
    let paid = operator.pay(&purchase(&old).await.created(), "支付-1").await.ok();
    operator.pay(&paid, "支付-2").await.refused("refund_due");
    let refunded = operator.pay(&old.buyer("bob").buy().await.created(), "pay").await.ok();
    operator.refund(&refunded, "退款", true).await.ok();
    old.buyer("carol").cancel(&old.buyer("carol").buy().await.created()).await.ok();
    operator.restock(1).key("补货").await.ok();
    operator.edit(json!({"per_buyer_limit": 2})).await.ok();
    old.buyer("dave").buy().body(json!({"quantity": 2})).await.created();
    let mut location = String::new();
    eventually("a claim is queued", async || {
        location = old.buyer("dave").buy().once().await.unwrap().header("location").to_owned();
        !location.is_empty()
    })
    .await;
    let ticket = |node: &Site| node.buyer("dave").get(&location);
    eventually("the ticket is refused", async || ticket(&old).once().await.unwrap().code() == "limit_reached").await;
    operator.edit(json!({"per_buyer_limit": 1})).await.ok();
    operator.create(&terms(None::<i64>, json!({"id": "other"}))).await.created();
    let overdue = old.buyer("erin").buy_in("other").await.created();
    let before = books(&old).await;
    old.stop(Signal::TERM).await.succeeded();
    alter(&source, &format!("UPDATE orders SET expires_at = created_at WHERE id = {}", id_of(&overdue))).await;

    assert!(migrate(&source, &target).await.succeeded().contains("Copied 2 sales and 5 orders"));

    for table in "sales items restocks orders order_tags payments refunds events verdicts".split(' ') {
        assert_ne!(target.sql(&format!("SELECT COUNT(*) FROM {table}")).await, "0", "{table}");
    }
    let new = Deployment::on(&target);
    let new = new.start().await;
    assert_eq!(purchase(&new).await.created(), paid);
    new.operator().restock(1).key("补货").await.ok();
    new.operator().pay(&paid, "支付-1").await.ok();
    new.buyer(CHINESE_BUYER).buy().await.refused("limit_reached");
    ticket(&new).await.refused("limit_reached");
    assert_eq!(books(&new).await, before);
    new.operator().until_expired(&overdue).await;
    rush(new.crowd(9)).await.assert(2, "sold_out");
    source.folder.run(&["audit", "--ledger", &target.url()]).await.succeeded();
}

async fn accounts_keys_lists_and_a_drawn_line_work_on_after_the_move(kind: SqlKind) {
    const ANN: &str = "ann@example.com";
    let (target, source) = (Database::fresh(kind).await, Deployment::new());
    let (old, line) = (source.start().await, format!("/v1/sales/{SALE}/line"));
    let rules = json!({"line": {"kind": "waiting_room", "turn_seconds": 3600}});
    let operator = old.open_sale(1, json!({"starts_at": "2999-01-01T00:00:00Z", "rules": rules})).await;
    let (account, key) = (operator.create_account(ANN).await, operator.issue_key("viewer", "read_only").await);
    let (kept, ended) = (old.signed_in(ANN).await, old.signed_in(ANN).await);
    assert_eq!(ended.post("/v1/account/sign-out").await.status, 204);
    let deny = |node: &Site, buyer: &str| {
        node.operator()
            .post("/v1/admin/lists/deny/entries")
            .body(json!({"entries": [{"buyer": buyer, "note": "转卖"}]}))
    };
    deny(&old, "eve").await.ok();
    let entrants = [CHINESE_BUYER, "bob", "cy"];
    for buyer in entrants {
        old.buyer(buyer).post(&line).await.ok();
    }
    let places = async |node: &Site| {
        let mut places = Vec::new();
        for buyer in entrants {
            places.push(node.buyer(buyer).get(&line).await.ok());
        }
        places
    };
    operator.edit(json!({"starts_at": null})).await.ok();
    eventually("a turn is given", async || places(&old).await.iter().any(|place| place["status"] == "turn")).await;
    let before = places(&old).await;
    old.stop(Signal::TERM).await.succeeded();

    migrate(&source, &target).await.succeeded();

    let new = Deployment::on(&target);
    let new = new.start().await;
    eventually("the places are as they were", async || places(&new).await == before).await;
    let turn = before.iter().position(|place| place["status"] == "turn").unwrap();
    new.buyer(entrants[turn]).buy().await.created();
    assert_eq!(new.bearer_of(&kept.token).post(&line).await.ok()["position"], 3);
    new.bearer_of(&ended.token).me().await.refused("unauthorized");
    assert_eq!(new.signed_in(ANN).await.me().await.ok(), account);
    assert_ne!(new.get("/v1/admin/log").bearer(&key).await.ok()["data"], json!([]));
    deny(&new, "mal").await.ok();
    for buyer in ["eve", "mal"] {
        new.buyer(buyer).post(&line).await.refused("denied");
    }
    source.folder.run(&["audit", "--ledger", &target.url()]).await.succeeded();
}

async fn products_images_and_carts_move(kind: SqlKind) {
    let (target, source) = (Database::fresh(kind).await, Deployment::new());
    let old = source.start().await;
    let (operator, file) = (old.open_sale(4, json!({})).await, picture(100, 100, ImageFormat::Png));
    let image = operator.post("/v1/admin/images").file(file.clone()).await.created()["address"].take();
    let image = image.as_str().unwrap();
    let import = |node: &Site, name: &str| {
        let file = format!("sku,name,price,currency,images\nphone,{name},1,CNY,{image}\n007,充电宝 🔋,2,CNY,\n");
        node.operator().post("/v1/admin/products/import").body(file)
    };
    import(&old, "手机").await.ok();
    let line = json!({"sale": SALE, "sku": "phone", "quantity": 1});
    let cart = old.buyer(CHINESE_BUYER).post("/v1/cart/lines").body(line).await.ok();
    let products = operator.get("/v1/admin/exports/products").await.text;
    old.stop(Signal::TERM).await.succeeded();

    migrate(&source, &target).await.succeeded();

    let new = Deployment::on(&target);
    let new = new.start().await;
    assert_eq!(new.operator().get("/v1/admin/exports/products").await.text, products);
    assert_eq!(new.get(image).await.bytes, file);
    assert_eq!(new.buyer(CHINESE_BUYER).get("/v1/cart").await.ok(), cart);
    assert_eq!(import(&new, "旧宝").await.ok()["updated"], 1);
    eventually("search finds the old product and the new name", async || {
        new.get("/v1/products?q=%E5%AE%9D").await.json["data"].as_array().is_some_and(|found| found.len() == 2)
    })
    .await;
}

async fn more_orders_than_a_page_all_move(kind: SqlKind) {
    let (target, source) = (Database::fresh(kind).await, Deployment::new());
    let old = source.start().await;
    old.open_sale(CROWD + 1, json!({})).await;
    let won = rush(old.crowd(CROWD).map(|purchase| purchase.key("k"))).await.won;
    let before = all_orders(&old).await;
    old.stop(Signal::TERM).await.succeeded();

    assert!(migrate(&source, &target).await.succeeded().contains(&format!("{CROWD} orders")));

    let new = Deployment::on(&target);
    let new = new.start().await;
    assert!(all_orders(&new).await == before, "the lists differ");
    let sample = || new.crowd(CROWD).step_by(50);
    let replayed = rush(sample().map(|purchase| purchase.key("k"))).await.won;
    assert_eq!(replayed, Vec::from_iter(won.into_iter().step_by(50)));
    rush(sample()).await.assert(0, "limit_reached");
    new.buyer("last").buy().await.created();
}

async fn a_target_that_has_sales_is_refused(kind: SqlKind) {
    let (target, source) = tokio::join!(Database::fresh(kind), small_source());
    migrate(&source, &target).await.succeeded();

    migrate(&small_source().await, &target).await.failed_saying("is not empty");

    assert!(source.folder.run(&["audit", "--ledger", &target.url()]).await.succeeded().contains("1 orders"));
}

async fn a_ledger_that_has_moved_is_neither_served_nor_moved_again(kind: SqlKind) {
    let (target, source) = tokio::join!(Database::fresh(kind), small_source());
    migrate(&source, &target).await.succeeded();

    attempt(&mut source.serve()).await.failed_saying("has moved to a server");
    migrate(&source, &Database::fresh(kind).await).await.failed_saying("has moved to a server");
}

async fn a_target_that_a_node_serves_is_refused(kind: SqlKind) {
    let (target, source) = tokio::join!(Database::fresh(kind), small_source());
    let deployment = Deployment::on(&target);
    let node = deployment.start().await;

    migrate(&source, &target).await.failed_saying("a node is running on the server's ledger");

    node.stop(Signal::TERM).await.succeeded();
    migrate(&source, &target).await.succeeded();
}

async fn a_source_that_is_being_served_is_refused(kind: SqlKind) {
    let (target, source) = tokio::join!(Database::fresh(kind), small_source());
    let _node = source.start().await;

    migrate(&source, &target).await.failed_saying("stop the server first");

    assert_eq!(target.tables().await, "");
}

async fn a_source_that_does_not_balance_is_refused(kind: SqlKind) {
    let (target, source) = tokio::join!(Database::fresh(kind), small_source());
    alter(&source, "UPDATE items SET held = 0").await;

    migrate(&source, &target).await.failed_saying("does not balance: sale drop: item phone: held is 0");

    assert_eq!(target.tables().await, "");
}

async fn an_interrupted_copy_is_not_served_and_can_be_run_again(kind: SqlKind) {
    let (target, source) = tokio::join!(Database::fresh(kind), small_source());
    let deployment = Deployment::on(&target);
    deployment.start().await.stop(Signal::TERM).await.succeeded();
    // Events are copied after orders, so this lock stops the copy halfway.
    let lock = match kind {
        SqlKind::Postgres => "BEGIN; LOCK TABLE events IN SHARE MODE",
        SqlKind::MySql => "LOCK TABLES events READ",
    };
    let mut obstacle = target.connect().await;
    obstacle.command(lock).await.unwrap();
    let copy = Process::spawn(&mut migrate_command(&source, &target));
    eventually("the order is copied", async || target.sql("SELECT COUNT(*) FROM orders").await == "1").await;

    copy.signal(Signal::KILL);
    copy.finish().await;
    drop(obstacle);

    attempt(&mut deployment.serve()).await.failed_saying("has not finished copying into it: run that again");
    source.folder.run(&["audit", "--ledger", &target.url()]).await.failed_saying("has not finished copying");
    migrate(&source, &target).await.succeeded();
    assert_eq!(deployment.start().await.operator().counts().await, [0, 1, 0]);
}
