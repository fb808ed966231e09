//! Payments through providers, against fakes on loopback whose signatures are the providers' own SDKs'.

#[cfg(feature = "system-tests")]
mod carts;
#[cfg(feature = "system-tests")]
mod paying;
#[cfg(feature = "system-tests")]
mod refunding;
#[cfg(feature = "system-tests")]
mod rig;
mod sandbox;
#[cfg(feature = "system-tests")]
mod starting_up;

use serde_json::{Value, json};

use crate::harness::{Call, Site, id_of};

/// Starts a payment as the order's buyer. `method` may be null.
fn start(site: &Site, order: &Value, method: impl Into<Value>) -> Call {
    let buyer = site.buyer(order["buyer"].as_str().unwrap());
    buyer.post(&format!("/v1/orders/{}/payments", id_of(order))).body(json!({"method": method.into()}))
}

/// One field of each member of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|member| &member[field]).collect()
}
