//! A file as people really save it gives the same result as a clean one, or a message that names the cause.

use encoding_rs::{GBK, WINDOWS_1252};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::{Value, json};

use super::{IMPORT_PRODUCTS, IMPORT_SALES, places, start};
use crate::harness::{Answer, Operator};

const CLEAN: &str = "sku,name,price,currency\n007,小米充电宝,99.90,CNY\n008,苹果手机,4499.00,CNY\n";

async fn preview(operator: &Operator, path: &str, options: &str, file: impl Into<Vec<u8>>) -> Answer {
    operator.post(&format!("{path}?preview=true&{options}")).file(file).await
}

/// The value at `pointer` in the first record, or else the first error's reason.
fn outcome(answer: &Answer, pointer: &str) -> Value {
    answer.json["sample"][0].pointer(pointer).unwrap_or(&answer.json["errors"][0]["reason"]).clone()
}

#[track_caller]
fn assert_outcome(found: &Value, expected: &Value, text: &str) {
    let names_cause = found.as_str().zip(expected.as_str()).is_some_and(|(reason, cause)| reason.contains(cause));
    assert!(found == expected || names_cause, "{text} gave {found}, not {expected}");
}

#[tokio::test]
async fn encodings_delimiters_and_headers_make_no_difference() {
    let (_stack, _node, operator) = start().await;
    let expected = preview(&operator, IMPORT_PRODUCTS, "", CLEAN).await.ok()["sample"].clone();
    let chinese =
        CLEAN.replace("sku,name,price,currency", "商品编码,商品名称,价格（元）,币种").replace("CNY", "人民币");
    let gbk = |text: &str| GBK.encode(text).0.into_owned();
    let tabs = format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n"));
    let semicolons = CLEAN.replace(',', ";").replace('.', ",");
    assert_eq!([&expected[0]["sku"], &expected[1]["price"]], [&json!("007"), &json!(449_900)]);

    for (name, file) in [
        ("a byte order mark and CRLF", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into_bytes()),
        ("CR alone", CLEAN.replace('\n', "\r").into()),
        ("GBK", gbk(CLEAN)),
        ("GBK with Chinese headers", gbk(&chinese)),
        ("UTF-16 LE with tabs", tabs.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE with tabs", tabs.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("semicolons and decimal commas", semicolons.clone().into()),
        ("a title over semicolons", format!("Prices, June\n\n{semicolons}").into()),
        ("a title that names the columns", format!("SKU, name and price\n{semicolons}").into()),
        ("Excel's hint", format!("sep=;\n{semicolons}").into()),
        ("a title and blank rows", format!("618 商品,,,\n,,,\n{}", CLEAN.replace('\n', "\n\n,,,\n")).into()),
        ("another case", CLEAN.replace("sku,name,price", "SKU, Product Name ,PRICE").into()),
        ("signs", CLEAN.replace("4499.00", "\"¥4,499.00\"").replace("99.90", "９９.９元").into()),
        ("guarded SKUs", CLEAN.replace("007", "'007").replace("008", "\"=\"\"008\"\"\"").into()),
        ("ids that end in a tab", semicolons.replace("7;", "7\t;").replace("8;", "8\t;").into()),
        ("a repeated header", CLEAN.replace("\n008", "\nsku,name,price,currency\n008").into()),
    ] {
        let answer = preview(&operator, IMPORT_PRODUCTS, "", file).await;
        assert_eq!(answer.json["sample"], expected, "{name}: {}", answer.text);
    }
    let told = preview(&operator, IMPORT_PRODUCTS, "currency=CNY", CLEAN.replace("currency", "note")).await.ok();
    assert_eq!((&told["sample"], &told["ignored_columns"]), (&expected, &json!(["note"])));
}

#[tokio::test]
async fn a_file_with_little_outside_ascii_is_not_garbled() {
    let (_stack, _node, operator) = start().await;

    for (name, encoding) in [("手机", GBK), ("苹果手机", GBK), ("键盘", GBK), ("Müller Käse", WINDOWS_1252)] {
        let file = format!("sku,name,price,currency\na,{name},5,CNY\n");
        let answer = preview(&operator, IMPORT_PRODUCTS, "", encoding.encode(&file).0).await;
        assert_eq!(outcome(&answer, "/name"), name);
    }
}

#[tokio::test]
async fn a_price_is_read_exactly_or_refused() {
    let (_stack, _node, operator) = start().await;

    for (price, currency, options, expected) in [
        ("￥4,499", "CNY", "", json!(449_900)),
        ("RMB 1,234,567.8", "CNY", "", json!(123_456_780)),
        ("4.499,00 €", "EUR", "", json!(449_900)),
        ("4\u{202f}499,5", "EUR", "", json!(449_950)),
        ("1'299.90", "CHF", "", json!(129_990)),
        ("$.99", "USD", "", json!(99)),
        ("19.9900", "USD", "", json!(1999)),
        ("99,90000000000001", "EUR", "", json!(9990)),
        ("4.499E+03", "USD", "", json!(449_900)),
        ("1,200円", "JPY", "", json!(1200)),
        ("1.234", "KWD", "", json!(1234)),
        ("4.499", "EUR", "decimal=comma", json!(449_900)),
        ("4.499", "EUR", "", json!("ambiguous")),
        ("4,499", "EUR", "", json!("ambiguous")),
        ("4.499", "USD", "decimal=point", json!("2 decimals")),
        ("44,99", "USD", "decimal=point", json!("not a number")),
        ("1.5", "JPY", "", json!("whole number")),
        ("1.2万", "CNY", "", json!("no sign of CNY")),
        ("10-20", "CNY", "", json!("not a number")),
        ("-5", "CNY", "", json!("negative")),
        ("-¥5", "CNY", "", json!("negative")),
        ("99999999999999999", "CNY", "", json!("too large")),
    ] {
        let file = format!("sku,name,price,currency\na,A,\"{price}\",{currency}\n");
        assert_outcome(&outcome(&preview(&operator, IMPORT_PRODUCTS, options, file).await, "/price"), &expected, price);
    }
}

#[tokio::test]
async fn a_time_is_never_guessed() {
    let (_stack, _node, operator) = start().await;
    let (noon, shanghai) = ("2030-06-18T12:00:00.000Z", "time_zone=+08:00");

    for (time, options, expected) in [
        ("2030-06-18 20:00+08:00", "", noon),
        ("2030/6/18 20:00 +08:00", "", noon),
        ("2030-06-18 12:00:00 UTC", shanghai, noon),
        ("2030/6/18 20:00", "time_zone=Asia/Shanghai", noon),
        ("2030年6月18日 20:00:00", shanghai, noon),
        ("6/18/2030 8:00 PM", shanghai, noon),
        ("18.06.2030 20:00", shanghai, noon),
        ("2030-06-18 20:00", "", "no time zone"),
        ("06/07/2030 20:00", shanghai, "2030-07-06 or 2030-06-07"),
        ("6/18/30 20:00", shanghai, "whole year"),
        ("2030-11-03 01:30", "time_zone=America/New_York", "clocks change"),
    ] {
        let file = format!("id,name,currency,starts_at,sku,price,stock\na,A,USD,{time},x,1,1\n");
        let found = outcome(&preview(&operator, IMPORT_SALES, options, file).await, "/starts_at");
        assert_outcome(&found, &json!(expected), time);
    }
}

#[tokio::test]
async fn a_workbooks_numbers_and_dates_are_read_as_they_are_shown() {
    let (_stack, _node, operator) = start().await;
    let workbook = |sku: f64, sheets: usize| {
        let mut book = Workbook::new();
        book.add_worksheet().write(0, 0, "Read me first").unwrap();
        for _ in 0..sheets {
            let sheet = book.add_worksheet();
            sheet.write_row(2, 1, ["id", "name", "currency", "start", "sku", "price", "stock"]).unwrap();
            sheet.write(3, 1, 618).unwrap().write_row(3, 2, ["Sale", "CNY"]).unwrap();
            let start = ExcelDateTime::parse_from_str("2030-06-18 20:00:00").unwrap();
            sheet.write_with_format(3, 4, &start, &Format::new().set_num_format("m/d/yy h:mm")).unwrap();
            sheet.write_with_format(3, 5, sku, &Format::new().set_num_format("00000")).unwrap();
            sheet.write_row(3, 6, [0.1 + 0.2, 1000.0]).unwrap();
        }
        book.save_to_buffer().unwrap()
    };
    let read = async |options, file| preview(&operator, IMPORT_SALES, options, file).await;

    let sale = read("time_zone=+08:00", workbook(42.0, 1)).await.ok()["sample"][0].clone();

    assert_eq!([&sale["id"], &sale["starts_at"]], ["618", "2030-06-18T12:00:00.000Z"]);
    assert_eq!(sale["items"], json!([{"sku": "00042", "price": 30, "stock": 1000}]));
    assert_eq!(places(&read("", workbook(1.234_567_890_123_45e17, 1)).await.json), [(4, "start"), (4, "sku")]);
    assert!(read("time_zone=UTC", workbook(1.0, 2)).await.text.contains("set `sheet`"));
    read("time_zone=UTC&sheet=Sheet3", workbook(1.0, 2)).await.ok();
}
