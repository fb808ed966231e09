//! The shop's own notes on an order.

use std::{str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::BadValue;

/// A JSON object of at most 4,096 bytes and 16 levels, given back as it was sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = Object))]
#[serde(try_from = "Box<RawValue>")]
pub struct Metadata(Arc<RawValue>);

const BYTES_MAX: usize = 4096;
/// Keeps every document that embeds an order within the nesting that clients' parsers allow.
const DEPTH_MAX: usize = 16;
const RULE: BadValue = BadValue::new("must be a JSON object of at most 4096 bytes and 16 levels");

impl Metadata {
    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl TryFrom<Box<RawValue>> for Metadata {
    type Error = BadValue;

    fn try_from(json: Box<RawValue>) -> Result<Self, BadValue> {
        let fits = json.get().len() <= BYTES_MAX
            && parse(json.get()).is_some_and(|value| value.is_object() && depth(&value) <= DEPTH_MAX);
        if fits { Ok(Self(json.into())) } else { Err(RULE) }
    }
}

impl FromStr for Metadata {
    type Err = BadValue;

    fn from_str(json: &str) -> Result<Self, BadValue> {
        RawValue::from_string(json.to_owned()).map_err(|_| RULE)?.try_into()
    }
}

/// A retry may order its keys or space its text differently.
impl PartialEq for Metadata {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str() || parse(self.as_str()) == parse(other.as_str())
    }
}

fn parse(json: &str) -> Option<Value> {
    serde_json::from_str(json).ok()
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(values) => 1 + values.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
