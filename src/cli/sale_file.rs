//! Reads a sale from a TOML or JSON file.

use std::path::Path;

use anyhow::{anyhow, bail};
use doorbuster_core::{Refusal, SaleTerms};
use serde_json::Value;

use crate::{http::parse_json, text_file};

pub(super) fn read(path: &Path) -> anyhow::Result<SaleTerms> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let json = match extension.to_str() {
        Some("json") => text_file::read(path)?,
        Some("toml") => to_json(toml::Value::Table(text_file::read_toml(path)?), "").to_string(),
        _ => bail!("{}: the name must end in .toml or .json", path.display()),
    };
    parse_json(json.as_bytes()).map_err(|refusal| match refusal {
        Refusal::Invalid { field, reason } if field == "body" => anyhow!("{} {reason}", path.display()),
        _ => anyhow!("{}: {refusal}", path.display()),
    })
}

/// TOML has times of its own but no null, so a limit or a stock may be `"unlimited"`.
fn to_json(value: toml::Value, key: &str) -> Value {
    match value {
        toml::Value::String(text) if text == "unlimited" && ["stock", "per_buyer_limit"].contains(&key) => Value::Null,
        toml::Value::String(text) => text.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Integer(number) => number.into(),
        // JSON has no `inf` or `nan`, and null would mean unlimited.
        toml::Value::Float(number) if !number.is_finite() => number.to_string().into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Array(values) => values.into_iter().map(|value| to_json(value, "")).collect(),
        toml::Value::Table(fields) => {
            fields.into_iter().map(|(key, value)| (key.clone(), to_json(value, &key))).collect()
        }
    }
}
