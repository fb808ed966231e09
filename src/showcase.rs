//! The 6.18 sale, which the demo opens and a rehearsal plays by default.

use doorbuster_core::SaleTerms;

pub fn sale() -> SaleTerms {
    serde_json::from_str(include_str!("../examples/618.json")).expect("the example is a valid sale")
}
