//! Short ways to write valid values.

use std::{fmt::Debug, str::FromStr};

use doorbuster_core::{BadValue, Claim, Moment, OrderId, Wish};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// 2027-01-15T08:00:00Z, far enough from the epoch for a clock to step back.
const START_MILLIS: i64 = 1_800_000_000_000;

pub fn at(seconds: i64) -> Moment {
    Moment::from_millis(START_MILLIS + seconds * 1000)
}

pub fn just_before(moment: Moment) -> Moment {
    Moment::from_millis(moment.millis() - 1)
}

pub fn text<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().expect("the sample is valid")
}

pub fn number<T: TryFrom<i64, Error = BadValue>>(number: i64) -> T {
    number.try_into().expect("the sample is in range")
}

pub fn from_json<T: DeserializeOwned>(json: &Value) -> T {
    serde_json::from_str(&json.to_string()).expect("the sample is valid")
}

/// For one unit, with no key and a deadline that is never reached.
pub fn plain_claim(id: i64, sale: &str, buyer: &str) -> Claim {
    let deadline = at(100_000_000);
    Claim {
        id: OrderId(id),
        sale: text(sale),
        buyer: text(buyer),
        wish: Wish::default(),
        key: None,
        deadline,
        address: None,
        basket: None,
    }
}
