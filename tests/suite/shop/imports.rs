//! Imports are previewed, whole or not at all, and say where they are wrong.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use super::{IMPORT_PRODUCTS, IMPORT_SALES, many_products, places, start};
use crate::{
    harness::{Stack, eventually},
    on_every_ledger,
};

pub const SALES: &str = r#"id,name,currency,starts_at,per_buyer_limit,rules,sku,price,stock
618,年中大促,CNY,2020-06-18T20:00:00+08:00,2,,007,4499.00,10
618,,,,,,bank,9.9,"1,000"
daily,Daily,USD,,unlimited,"{""orders_per_address"": 3}",mug,5,不限
"#;

on_every_ledger!(products_are_imported_whole_or_not_at_all, sales_are_imported_whole_or_not_at_all);

fn counts(report: &Value) -> [u64; 4] {
    ["imported", "created", "updated", "unchanged"].map(|count| report[count].as_u64().unwrap())
}

async fn products_are_imported_whole_or_not_at_all(stack: &Stack) {
    let node = stack.start().await;
    let (operator, file) = (node.operator(), many_products(1100, "Thing"));

    let preview = operator.post(&format!("{IMPORT_PRODUCTS}?preview=true")).body(&file).await.ok();
    let refused = operator.import(file.clone() + "last,Last,free,USD\n").await.refused("invalid");

    assert_eq!((counts(&preview), &preview["sample"][0]["price"]), ([1100, 1100, 0, 0], &json!(150)));
    assert_eq!(places(&refused), [(1102, "price")]);
    node.product("P00000").await.refused("not_found");
    assert_eq!(counts(&operator.import(file.clone()).await.ok()), [1100, 1100, 0, 0]);
    eventually("all are listed", async || node.find(&[("limit", "1000")]).await.len() == 1100).await;

    operator.edit_product("P00001", json!({"title": "Kept"})).await.ok();
    let again = operator.import(file.replace("Thing 1,", "Renamed,") + "new,New,1,USD\n").await.ok();
    assert_eq!(counts(&again), [1101, 1, 1, 1099]);
    eventually("the change shows", async || node.product("P00001").await.ok()["name"] == "Renamed").await;
    assert_eq!(node.product("P00001").await.ok()["title"], "Kept", "a column that the file lacks stays as it is");
}

async fn sales_are_imported_whole_or_not_at_all(stack: &Stack) {
    let node = stack.start().await;
    let operator = node.open_sale(1, json!({})).await;
    let flawed = format!("{SALES}drop,Again,USD,,,,mug,5,1\ndaily,,,,,,mug,6,1\n");

    for query in ["?preview=true", ""] {
        let refused = operator.post(&format!("{IMPORT_SALES}{query}")).body(&flawed).await.refused("invalid");
        assert_eq!(places(&refused), [(6, "sku"), (5, "id")]);
    }
    assert_eq!(counts(&operator.post(&format!("{IMPORT_SALES}?preview=true")).body(SALES).await.ok()), [2, 2, 0, 0]);
    operator.get("/v1/admin/sales/618").await.refused("not_found");

    operator.post(IMPORT_SALES).body(SALES).await.ok();

    let order = node.buyer("alice").buy_in("618").body(json!({"sku": "007", "quantity": 2})).await.created();
    assert_eq!(order["amount"], 899_800);
    let bank = &node.get("/v1/sales/618").await.ok()["items"][1];
    assert_eq!([&bank["price"], &bank["stock"]], [990, 1000]);
    let daily = operator.get("/v1/admin/sales/daily").await.ok();
    assert!(daily["per_buyer_limit"].is_null() && daily["items"][0]["stock"].is_null());
    assert_eq!(daily["rules"]["orders_per_address"], 3);
}

#[tokio::test]
async fn a_list_is_imported_whole_or_not_at_all_and_then_applies() {
    let (_stack, node, operator) = start().await;
    node.open_sale(5, json!({})).await;
    let import = |query: &str, file: &str| operator.post(&format!("/v1/admin/lists/deny/import{query}")).body(file);
    let flawed =
        "用户ID,IP地址,到期时间\n007,,\nbob,192.0.2.1,\n,192.0.2,\ncarol,,2001-01-01T00:00Z\n007,,2100-01-01T00:00Z\n";
    let one_column = "Buyer ID\n007\nli lei: 1\n007\n";

    let refused = import("", flawed).await.refused("invalid");

    assert_eq!(places(&refused), [(3, "用户ID"), (4, "IP地址"), (5, "到期时间"), (6, "到期时间")]);
    assert_eq!(import("?preview=true", one_column).await.ok()["sample"][1]["buyer"], "li lei: 1");
    assert_eq!(operator.get("/v1/admin/lists/deny/entries").await.ok()["data"], json!([]));
    assert_eq!(import("", one_column).await.ok()["imported"], 2);
    assert_eq!(node.buyer("007").buy().await.status, 403);
    node.buyer("7").buy().await.created();
}

#[tokio::test]
async fn every_error_is_told_by_its_row_and_column() {
    let (_stack, _node, operator) = start().await;
    let file = "商品清单\r\n\r\n货号,名称,价格,币种\r\na,\"two\r\nlines\",1,CNY\r\n\r\n\r\na,,$5,CNY\r\n\
                1.23457E+17,B,1.999,CNY\r\nc,C,4,499.00,CNY\r\nd,D,1,\r\n";

    let refused = operator.import(file).await.refused("invalid");

    assert_eq!(
        places(&refused),
        [(7, "货号"), (7, "名称"), (7, "价格"), (8, "货号"), (8, "价格"), (9, ""), (10, "币种")]
    );
    let causes = ["also in row 4", "is empty", "no sign of CNY", "rounded", "ambiguous", "past the last", "`currency`"];
    for (error, cause) in refused["errors"].as_array().unwrap().iter().zip(causes) {
        assert!(error["reason"].as_str().unwrap().contains(cause), "{error}");
    }
    let sales = "id,name,currency,sku,price,stock\na,A,USD,x,1,1\na,B,USD,y,1,\n";
    assert_eq!(places(&operator.post(IMPORT_SALES).body(sales).await.refused("invalid")), [(3, "stock"), (3, "name")]);
    let many = operator.import(many_products(150, "Thing").replace("USD", "dollars")).await.refused("invalid");
    assert!(places(&many).len() == 100 && many["detail"].as_str().unwrap().contains("150 errors"));
}

#[tokio::test]
async fn a_file_that_cannot_be_read_or_is_past_a_limit_is_refused_with_the_cause() {
    let (_stack, _node, operator) = start().await;
    let mut bomb = zip::ZipWriter::new(Cursor::new(Vec::new()));
    bomb.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    bomb.write_all(b"<sst/>").unwrap();
    let mut bomb = bomb.finish().unwrap().into_inner();
    // The unpacked size stands 24 bytes into the entry's record in the directory.
    let record = bomb.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[record + 24..record + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());

    for (file, cause) in [
        (Vec::new(), "is empty"),
        (b"sku,name,cost\na,A,1".to_vec(), "no header with the column price"),
        ("sku,name,price,售价\na,A,1,2".into(), "mean the same"),
        (b"sku,price,currency,name\na,1,USD,\"A\nb,2,USD,B\n".to_vec(), "row 2 opens a quote"),
        (b"s\0k\0u\0".to_vec(), "`encoding`"),
        (b"\xD0\xCF\x11\xE0\xA1\xB1".to_vec(), "old .xls"),
        (b"PK\x03\x04 and no more".to_vec(), "cannot be read as an xlsx"),
        (bomb, "limit of 256 MiB"),
    ] {
        let problem = operator.import(file).await.refused("invalid");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
    let long = "id,name,currency,sku,price,stock\n".to_owned() + &"a,A,USD,x,1,1\n".repeat(5001);
    assert!(operator.post(IMPORT_SALES).body(long).await.text.contains("limit of 5000"));
    operator.import(vec![b'a'; (32 << 20) + 1]).await.refused("too_large");
}
