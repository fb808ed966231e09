//! Addresses, fees and shipments.

use calamine::Reader;
use doorbuster::shop::{sheet::ReadOptions, shipments::import_shipments};
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::{check_out, events_of, line, list};
use crate::harness::{Buyer, Call, Stack, at_once, eventually, id_of};

crate::on_every_ledger!(an_order_is_addressed_paid_with_its_fee_and_shipped_and_each_step_is_told);

fn address(street: &str) -> Value {
    json!({"recipient": "张三", "phone": "+86 138-0013-8000", "country": "CN", "region": "浙江", "city": "杭州",
        "postal_code": "010000", "street": street})
}

fn give(buyer: &Buyer, order: &Value, address: &Value) -> Call {
    buyer.post(&format!("/v1/orders/{}/address", id_of(order))).body(address)
}

async fn an_order_is_addressed_paid_with_its_fee_and_shipped_and_each_step_is_told(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"rules": {"shipping": {"countries": ["cn", "SG"], "fee": 80}}})).await;
    let ann = node.buyer("ann");
    let order = ann.buy().await.created();
    assert_eq!(
        json!([order["amount"], order["delivery"]]),
        json!([580, {"fee": 80, "address": null, "shipment": null}])
    );
    let ship = |number: &str| {
        operator.on_order(&order, "shipment").body(json!({"carrier": "顺丰", "tracking_number": number}))
    };

    for (field, value) in [("country", "US"), ("country", "ZZ"), ("phone", "call me"), ("recipient", " ")] {
        let mut wrong = address("1 Main St");
        wrong[field] = json!(value);
        give(&ann, &order, &wrong).await.invalid(field);
    }
    give(&node.buyer("bob"), &order, &address("his own")).await.refused("not_found");
    for _ in 0..2 {
        assert_eq!(give(&ann, &order, &address("文一西路 969 号")).await.ok()["version"], 2);
    }
    ship("SF001").await.refused("not_shippable");
    operator.pay(&order, "pay-1").await.ok();
    give(&ann, &order, &address("elsewhere")).await.refused("not_shippable");
    for _ in 0..2 {
        assert_eq!(ship("SF001").await.ok()["version"], 4);
    }
    operator.on_order(&order, "address").body(address("too late")).await.refused("not_shippable");

    let seen = ann.order(&order).await.ok();
    assert_eq!(json!([seen["status"], seen["delivery"]["shipment"]["tracking_number"]]), json!(["paid", "SF001"]));
    let gist = |event: &Value| {
        let delivery = &event["data"]["delivery"];
        json!([event["type"], delivery["address"]["street"], delivery["shipment"]["carrier"]])
    };
    let told = json!([
        ["order.held", null, null],
        ["order.addressed", "文一西路 969 号", null],
        ["order.paid", "文一西路 969 号", null],
        ["order.shipped", "文一西路 969 号", "顺丰"],
    ]);
    assert_eq!(events_of(&operator, &order, 4).await.iter().map(gist).collect::<Value>(), told);
    operator.refund(&order, "refund-1", false).await.ok();
}

#[tokio::test]
async fn a_checkout_pays_the_highest_fee_once_and_has_one_address() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let (operator, ann) = (node.operator(), node.buyer("ann"));
    for (sale, rules) in [
        ("a", json!({"shipping": {"fee": 5}})),
        ("b", json!({"shipping": {"fee": 9}})),
        ("c", json!({"shipping": {"fee": 9}})),
        ("d", json!({})),
    ] {
        list(&operator, sale, 100, 5, rules).await;
    }
    let checkout = check_out(&ann, &["a", "b", "c", "d"].map(|sale| line(sale, 1, 100)), None).await.created();
    assert_eq!(checkout["amount"], 409);

    give(&ann, &checkout["orders"][3], &address("1 Main St")).await.ok();

    let orders = ann.get(&format!("/v1/checkouts/{}", id_of(&checkout))).await.ok()["orders"].take();
    let streets: Value =
        orders.as_array().unwrap().iter().map(|order| order["delivery"]["address"]["street"].clone()).collect();
    assert_eq!(streets, json!(["1 Main St", "1 Main St", "1 Main St", null]));
    give(&ann, &ann.buy_in("d").await.created(), &address("1 Main St")).await.refused("not_shippable");
    operator.pay(&checkout, "pay-1").await.ok();
    stack.audit().await;
}

#[tokio::test]
async fn an_order_that_is_paid_with_no_address_can_still_get_one_and_only_then_be_shipped() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let (operator, ann) = (node.operator(), node.buyer("ann"));
    list(&operator, "free", 0, 5, json!({"shipping": {}})).await;
    let order = ann.buy_in("free").await.created();
    let ship = || operator.on_order(&order, "shipment").body(json!({"tracking_number": "1Z"}));

    ship().await.refused("address_required");
    give(&ann, &order, &address("1 Mian St")).await.ok();
    operator.on_order(&order, "address").body(address("1 Main St")).await.ok();
    assert_eq!(ship().await.ok()["delivery"]["address"]["street"], "1 Main St");
}

#[tokio::test]
async fn the_export_of_unshipped_orders_is_filled_in_and_imported_all_or_nothing() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({"rules": {"shipping": {}}})).await;
    let mut orders = Vec::new();
    for buyer in ["ann", "bob", "unpaid"].map(|name| node.buyer(name)) {
        orders.push(buyer.buy().await.created());
        give(&buyer, orders.last().unwrap(), &address("=HYPERLINK(\"x\")")).await.ok();
    }
    for order in &orders[..2] {
        operator.pay(order, "pay-1").await.ok();
    }
    let export = async || operator.get("/v1/admin/exports/unshipped").await.text;
    let import = |query: &str, file: &str| operator.post(&format!("/v1/admin/imports/shipments{query}")).body(file);
    let file = export().await;
    let lines: Vec<_> = file.lines().collect();
    assert_eq!(lines.len(), 3);
    let cells = csv::Reader::from_reader(file.as_bytes()).into_records().next().unwrap().unwrap();
    assert!(cells[5] == *"张三" && cells[10].contains("010000") && !cells[11].starts_with("=H"), "{cells:?}");

    let book = operator.get("/v1/admin/exports/unshipped?format=xlsx").await.bytes;
    let mut book = calamine::Xlsx::new(std::io::Cursor::new(book)).unwrap();
    let (mut reader, mut format) = (book.worksheet_cells_reader("Sheet1").unwrap(), None);
    while let Some((cell, style)) = reader.next_cell_with_style_id().unwrap() {
        if cell.get_position() == (1, 13) {
            format = reader.styles()[style].number_format.as_ref().map(|format| format.format_code.clone());
        }
    }
    assert_eq!(format.as_deref(), Some("@"), "a tracking number that is typed in stays text");

    let filled = format!("{}\n{}0012345\n{}\n", lines[0], lines[1], lines[2]);
    let with_unpaid = format!("订单号,快递单号\n{},A\n{},B\n", id_of(&orders[0]), id_of(&orders[2]));
    let refusal = import("", &with_unpaid).await.refused("invalid");
    assert!(refusal["detail"].as_str().unwrap().contains("row 3, column 订单号: only a paid order"), "{refusal}");
    assert_eq!(import("?preview=true", &filled).await.ok()["created"], 1);
    assert_eq!(export().await, file);

    assert_eq!(import("", &filled).await.ok()["created"], 1);
    assert_eq!(import("", &filled).await.ok()["unchanged"], 1);
    assert_eq!(operator.record(&orders[0]).await["delivery"]["shipment"]["tracking_number"], "0012345");
    assert_eq!(export().await.lines().collect::<Vec<_>>(), [lines[0], lines[2]]);
}

#[tokio::test]
async fn an_import_of_shipments_that_has_begun_ends_though_its_client_hangs_up() {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let (operator, ann) = (node.operator(), node.buyer("ann"));
    list(&operator, "free", 0, 520, json!({"shipping": {}})).await;
    let orders =
        Vec::from_iter(at_once((0..520).map(|_| ann.buy_in("free"))).await.into_iter().map(|won| won.created()));
    at_once(orders.iter().map(|order| give(&ann, order, &address("1 Main St")))).await;
    let rows: String = orders.iter().map(|order| format!("{},1Z\n", id_of(order))).collect();
    let is_shipped = async |order| operator.record(order).await["delivery"]["shipment"].is_object();

    let options = ReadOptions::default();
    let mut import =
        Box::pin(import_shipments(node.engine(), format!("order,tracking\n{rows}").into(), &options).fuse());
    eventually("the first is recorded", async || {
        let _ = import.as_mut().now_or_never();
        is_shipped(&orders[0]).await
    })
    .await;
    drop(import);

    eventually("the last is recorded", async || is_shipped(&orders[519]).await).await;
}
