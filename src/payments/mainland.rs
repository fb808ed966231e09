//! What Alipay and WeChat Pay ask alike: yuan, Beijing time and plain titles.

use doorbuster_core::{Charge, Currency, Moment, Sum};
use jiff::{Timestamp, tz::Offset};

/// WeChat Pay's limit, which is the lower.
const TITLE_BYTES_MAX: usize = 127;
const FEN_MAX: i64 = 10_000_000_000;

pub fn check_currency(currency: Currency) -> Result<(), String> {
    if currency.as_str() == "CNY" { Ok(()) } else { Err("takes only CNY".to_owned()) }
}

pub fn check_sum(sum: Sum) -> Result<(), String> {
    if sum.amount.get() <= FEN_MAX { Ok(()) } else { Err("takes at most 100000000.00 CNY".to_owned()) }
}

pub fn beijing_time(moment: Moment, format: &str) -> String {
    let instant = Timestamp::from_millisecond(moment.millis()).unwrap_or(Timestamp::MAX);
    Offset::constant(8).to_datetime(instant).strftime(format).to_string()
}

/// Alipay refuses `/`, `=` and `&`, and WeChat Pay emoji.
pub fn title(charge: &Charge) -> String {
    let plain = charge.title.as_str().replace(|letter: char| letter.len_utf8() > 3 || "/=&".contains(letter), " ");
    match plain.trim() {
        "" => charge.reference.to_string(),
        title => title[..title.floor_char_boundary(TITLE_BYTES_MAX)].to_owned(),
    }
}
