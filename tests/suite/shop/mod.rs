//! The catalog, search, and spreadsheets in and out.

pub mod catalog;
#[cfg(unix)]
mod commands;
mod exports;
mod imports;
mod long_lists;
#[cfg(feature = "system-tests")]
mod nodes;
#[cfg(feature = "system-tests")]
mod opensearch;
mod search;
mod spellings;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Call, Node, Operator, Site, Stack};

const IMPORT_PRODUCTS: &str = "/v1/admin/products/import";
const IMPORT_SALES: &str = "/v1/admin/imports/sales";

/// Dropping the stack deletes the node's folder, so a case keeps it to its end.
async fn start() -> (Stack, Node, Operator) {
    let stack = Stack::embedded().await;
    let node = stack.start().await;
    let operator = node.operator();
    (stack, node, operator)
}

fn product(sku: &str, name: &str) -> Value {
    json!({"sku": sku, "name": name, "price": 449_900, "currency": "CNY"})
}

/// Products `P00000` and on.
fn many_products(count: usize, name: &str) -> String {
    let rows = (0..count).map(|number| format!("P{number:05},{name} {number},1.50,USD\n"));
    "sku,name,price,currency\n".to_owned() + &rows.collect::<String>()
}

/// Each error of a refused file, as its row and its column.
fn places(problem: &Value) -> Vec<(u64, &str)> {
    let errors = problem["errors"].as_array().unwrap_or_else(|| panic!("{problem}")).iter();
    errors.map(|error| (error["row"].as_u64().unwrap(), error["column"].as_str().unwrap_or_default())).collect()
}

impl Operator {
    fn add_product(&self, product: &Value) -> Call {
        self.post("/v1/admin/products").body(product)
    }

    fn edit_product(&self, sku: &str, edit: Value) -> Call {
        self.call(Method::PATCH, &format!("/v1/admin/products/{sku}")).body(edit)
    }

    fn delete_product(&self, sku: &str) -> Call {
        self.call(Method::DELETE, &format!("/v1/admin/products/{sku}"))
    }

    fn import(&self, file: impl Into<Vec<u8>>) -> Call {
        self.post(IMPORT_PRODUCTS).file(file)
    }
}

impl Site {
    fn product(&self, sku: &str) -> Call {
        self.get(&format!("/v1/products/{sku}"))
    }

    /// The SKUs on every page.
    async fn find(&self, parameters: &[(&str, &str)]) -> Vec<String> {
        let (query, mut skus, mut cursor) = (serde_urlencoded::to_string(parameters).unwrap(), Vec::new(), json!(""));
        while let Some(after) = cursor.as_str() {
            let page = self.get(&format!("/v1/products?cursor={after}&{query}")).await.ok();
            skus.extend(page["data"].as_array().unwrap().iter().map(|found| found["sku"].as_str().unwrap().to_owned()));
            cursor = page["next_cursor"].clone();
        }
        skus
    }

    async fn search(&self, text: &str) -> Vec<String> {
        self.find(&[("q", text)]).await
    }
}
