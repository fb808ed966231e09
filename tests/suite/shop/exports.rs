//! Exports keep ids and text whole, and run nothing.

use image::ImageFormat;
use serde_json::{Value, json};

use super::{catalog::picture, many_products, product, start};
use crate::{
    harness::{Operator, SALE, Stack, id_of, terms},
    on_every_ledger,
};

const AWKWARD: [&str; 14] = [
    "007",
    "123456789012345678",
    "1E5",
    "MAR1",
    "true",
    "'=1",
    "3-4",
    "=1+1",
    "=\"007\"",
    "+86 充电宝",
    "@a;=b,\"c\"",
    "'007",
    "'tis",
    "_x000D_",
];

on_every_ledger!(orders_and_payments_are_exported_and_filtered);

/// Without the header.
async fn rows(operator: &Operator, export: &str) -> Vec<csv::StringRecord> {
    let answer = operator.get(&format!("/v1/admin/exports/{export}")).await;
    assert!(answer.status == 200 && answer.text.starts_with('\u{feff}'), "{}", answer.text);
    csv::Reader::from_reader(&answer.bytes[..]).into_records().map(Result::unwrap).collect()
}

async fn column(operator: &Operator, export: &str, position: usize) -> Vec<String> {
    rows(operator, export).await.iter().map(|row| row[position].to_owned()).collect()
}

async fn orders_and_payments_are_exported_and_filtered(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(5, json!({})).await;
    operator.create(&terms(5, json!({"id": "practice", "rehearsal": true}))).await.created();
    let (paid, refunded) = (node.buyer("=张三").buy().await.created(), node.buyer("bob").buy().await.created());
    let rehearsed = node.buyer("carol").buy_in("practice").await.created();
    for (order, reference) in [(&paid, "0001"), (&refunded, "b"), (&rehearsed, "c")] {
        operator.pay(order, reference).await.ok();
    }
    operator.refund(&refunded, "back", false).await.ok();

    let (orders, payments) = (rows(&operator, "orders").await, rows(&operator, "payments").await);

    let (id, time) = (format!("{}\t", id_of(&paid)), paid["created_at"].as_str().unwrap());
    let cells: Vec<_> = orders[0].iter().take(10).collect();
    assert_eq!(cells, [&id, SALE, "phone", "'=张三", "1", "5.00", "5.00", "USD", "paid", time]);
    assert_eq!(
        payments[0].iter().take(8).collect::<Vec<_>>(),
        [&id, "0001\t", SALE, "'=张三", "5.00", "0.00", "USD", "applied"]
    );
    assert_eq!((orders.len(), payments.len(), &payments[1][5]), (2, 2, "5.00"));
    for (export, buyers) in [
        ("orders?sale=practice".to_owned(), &["carol"][..]),
        ("orders?status=refunded".to_owned(), &["bob"]),
        (format!("orders?buyer=bob&sku=phone&from={time}"), &["bob"]),
        (format!("orders?until={time}"), &[]),
        ("orders?sku=other".to_owned(), &[]),
        ("payments?sale=practice".to_owned(), &["carol"]),
        ("payments?status=refund_due".to_owned(), &[]),
    ] {
        assert_eq!(column(&operator, &export, 3).await, buyers, "{export}");
    }
    assert!(column(&operator, "orders?time_zone=%2B08:00", 9).await[0].ends_with("+08:00"));
    operator.get("/v1/admin/exports/orders?sale=none").await.refused("not_found");
    operator.get("/v1/admin/exports/orders?status=applied").await.invalid("status");
    operator.get("/v1/admin/exports/products?sale=drop").await.invalid("sale");
}

async fn add_awkward_products(operator: &Operator) {
    let image = operator.post("/v1/admin/images").file(picture(8, 8, ImageFormat::Png)).await.created();
    for (text, currency) in AWKWARD.into_iter().zip(["CNY", "JPY", "KWD", "EUR"].into_iter().cycle()) {
        let product: Value = json!({
            "sku": text, "name": text, "title": text, "description": format!("{text}\r\n\tand more"), "category": text,
            "price": 1234, "currency": currency, "images": [image["address"], image["address"]],
        });
        operator.add_product(&product).await.created();
    }
}

#[tokio::test]
async fn exported_products_import_unchanged() {
    let (_stack, _node, operator) = start().await;
    add_awkward_products(&operator).await;
    operator.import(many_products(1100, "Thing")).await.ok();
    operator.delete_product("P00003").await.ok();

    for format in ["csv", "xlsx"] {
        let file = operator.get(&format!("/v1/admin/exports/products?format={format}")).await;
        let report = operator.import(file.bytes.clone()).await.ok();

        assert_eq!([&report["imported"], &report["unchanged"]], [1099 + AWKWARD.len(); 2], "{format}");
        assert!(file.header("content-disposition").ends_with(&format!("products.{format}\"")));
    }
    let all = rows(&operator, "products").await;
    assert!(!all.iter().flatten().any(|cell| cell.starts_with(['=', '+', '-', '@'])));
    assert_eq!(column(&operator, "products?category=007", 0).await, ["007\t"]);
}

#[cfg(feature = "system-tests")]
#[tokio::test]
async fn another_library_reads_a_workbooks_text_as_text_and_its_money_as_numbers() {
    use crate::servers::{output_of, peer};
    let (_stack, node, operator) = start().await;
    add_awkward_products(&operator).await;
    node.open_sale(5, json!({})).await;
    let order = node.buyer("=张三").buy().await.created();
    let read = async |export: &str| {
        let file = tempfile::Builder::new().suffix(".xlsx").tempfile().unwrap();
        std::fs::write(&file, operator.get(&format!("/v1/admin/exports/{export}?format=xlsx")).await.bytes).unwrap();
        let mut command = peer("read_workbook.py");
        command.arg(file.path());
        serde_json::from_str::<Vec<Vec<Value>>>(&output_of(command).await.unwrap()).unwrap()
    };

    let (orders, products) = (read("orders").await, read("products").await);

    assert_eq!([&orders[1][0], &orders[1][3]], [&json!(["s", order["id"]]), &json!(["s", "=张三"])]);
    assert_eq!([&orders[0][0], &orders[1][6]], [&json!(["s", "id"]), &json!(["n", 5])]);
    assert!(products.iter().flatten().all(|cell| cell[0] != "f"));
    let row = products.iter().find(|row| row[0] == json!(["s", "007"])).unwrap();
    assert_eq!(row[5], json!(["n", 12.34]));
}

#[tokio::test]
async fn csv_has_a_mark_that_shows_only_where_a_formula_must_be_stopped() {
    let (_stack, _node, operator) = start().await;
    let values = ["007", "123456789012", "1E+5", "3-4", "SEPT2", "Jan 5", "6月18日", "$5", "(12)", "TRUE", "１２"];
    let plain = ["0", "12345678901", "E5", "May", "iPhone 12", "充电宝"];
    let cases = values.map(|text| (text, format!("{text}\t"))).into_iter();
    let cases = cases.chain(plain.map(|text| (text, text.to_owned()))).chain([("-5", "'-5".to_owned())]);
    let cases = std::collections::BTreeMap::from_iter(cases);
    for sku in cases.keys() {
        operator.add_product(&product(sku, "A")).await.created();
    }

    assert_eq!(column(&operator, "products", 0).await, Vec::from_iter(cases.values().cloned()));

    let file = operator.get("/v1/admin/exports/products").await.bytes;
    assert_eq!(operator.import(file).await.ok()["unchanged"], cases.len());
}
