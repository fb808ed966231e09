//! The currencies that Stripe takes, its limits, and its minor units where they are not ISO's.

use doorbuster_core::{Currency, Sum};

const CURRENCIES: &str = "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP \
    BYN BZD CAD CDF CHF CLP CNY COP CRC CVE CZK DJF DKK DOP DZD EGP ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD \
    HKD HNL HTG HUF IDR ILS INR ISK JMD JOD JPY KES KGS KHR KMF KRW KWD KYD KZT LAK LBP LKR LRD LSL MAD MDL MGA MKD \
    MMK MNT MOP MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF \
    SAR SBD SCR SEK SGD SHP SLE SOS SRD SZL THB TJS TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS VND VUV WST XAF XCD \
    XCG XOF XPF YER ZAR ZMW";
/// Twelve digits, which cards allow; other ways to pay allow fewer.
const UNITS_MAX: i64 = 999_999_999_999;

/// The least for any other currency depends on the account's own, and on the day's rate.
fn least(currency: Currency) -> i64 {
    match currency.as_str() {
        "GBP" => 30,
        "AUD" | "BRL" | "CAD" | "CHF" | "EUR" | "INR" | "JPY" | "NZD" | "SGD" | "USD" => 50,
        "BGN" => 100,
        "AED" | "MYR" | "PLN" | "RON" => 200,
        "DKK" => 250,
        "NOK" | "SEK" => 300,
        "HKD" => 400,
        "MXN" | "THB" => 1000,
        "CZK" => 1500,
        "HUF" => 17_500,
        _ => 1,
    }
}

/// So many of Stripe's units make so many of ISO's.
fn ratio(currency: Currency) -> (i64, i64) {
    match currency.as_str() {
        "ISK" | "UGX" => (100, 1),
        "MGA" => (1, 100),
        _ => (1, 1),
    }
}

pub fn check_currency(currency: Currency) -> Result<(), String> {
    let is_taken = CURRENCIES.split(' ').any(|code| code == currency.as_str());
    if is_taken { Ok(()) } else { Err(format!("does not take {currency}")) }
}

pub fn check_sum(Sum { amount, currency }: Sum) -> Result<(), String> {
    let show = |minor: i64| currency.display(minor.try_into().expect("the limits are amounts"));
    let step = if currency.exponent() == 3 { 10 } else { ratio(currency).1 };
    if amount.get() < least(currency) {
        Err(format!("takes no less than {}", show(least(currency))))
    } else if amount.get() % step != 0 {
        Err(format!("takes only multiples of {}", show(step)))
    } else if to_units(Sum { amount, currency }) > UNITS_MAX {
        Err("takes no amount of more than twelve digits".to_owned())
    } else {
        Ok(())
    }
}

pub fn to_units(sum: Sum) -> i64 {
    let (theirs, ours) = ratio(sum.currency);
    sum.amount.get() * theirs / ours
}

pub fn from_units(units: i64, currency: Currency) -> Option<Sum> {
    let (theirs, ours) = ratio(currency);
    let amount = (units % theirs == 0).then_some(units / theirs)?.checked_mul(ours)?;
    Some(Sum { amount: amount.try_into().ok()?, currency })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(amount: i64, currency: &str) -> Sum {
        Sum { amount: amount.try_into().unwrap(), currency: currency.parse().unwrap() }
    }

    #[test]
    fn amounts_come_back_as_they_went_where_units_differ() {
        for (ours, currency, theirs) in [(500, "USD", 500), (500, "JPY", 500), (5, "ISK", 500), (500, "MGA", 5)] {
            assert_eq!(to_units(sum(ours, currency)), theirs);
            assert_eq!(from_units(theirs, currency.parse().unwrap()), Some(sum(ours, currency)));
        }
    }

    #[test]
    fn what_stripe_would_refuse_is_refused() {
        assert!(check_currency("IQD".parse().unwrap()).is_err());
        for (amount, currency) in [(49, "USD"), (550, "MGA"), (5124, "KWD"), (10_000_000_000, "ISK")] {
            assert!(check_sum(sum(amount, currency)).is_err(), "{amount} {currency}");
        }
        for (amount, currency) in [(50, "USD"), (30, "GBP"), (500, "MGA"), (5120, "KWD")] {
            assert_eq!(check_sum(sum(amount, currency)), Ok(()));
        }
    }
}
