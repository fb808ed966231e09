//! Numbers and prices as people write them. One that could mean two amounts is refused.

use doorbuster_core::{Currency, Money};

use super::DecimalMark;

/// Where these are spent, a comma never marks decimals.
const COMMA_GROUPS_IN: [&str; 14] =
    ["CNY", "USD", "GBP", "JPY", "HKD", "TWD", "KRW", "SGD", "AUD", "NZD", "INR", "MYR", "THB", "PHP"];
/// Beside its code and its ISO symbol.
const OTHER_SIGNS: [(&str, &[&str]); 3] = [("CNY", &["元", "RMB", "CN¥"]), ("JPY", &["円", "JP¥"]), ("USD", &["US$"])];
const FLOAT_DECIMALS_MIN: usize = 9;
const NEGATIVE: &str = "must not be negative";
const NOT_A_NUMBER: &str = "is not a number";

pub(super) fn whole(text: &str, mark: Option<DecimalMark>) -> Result<i64, String> {
    // A count has no decimals, so `1,000` is a thousand. `1.000` is how a program may write one.
    scaled(text, 0, mark.or(text.split_once(',').filter(|(_, rest)| is_groups(rest)).map(|_| DecimalMark::Point)))
}

pub(super) fn money(text: &str, currency: Currency, mark: Option<DecimalMark>) -> Result<Money, String> {
    let start = text.find(|letter: char| letter.is_ascii_digit() || letter == '-').ok_or(NOT_A_NUMBER)?;
    if text[start..].starts_with('-') {
        return Err(NEGATIVE.to_owned());
    }
    let start = start - usize::from(text[..start].ends_with(['.', ',']));
    let end = text.rfind(|letter: char| letter.is_ascii_digit()).ok_or(NOT_A_NUMBER)? + 1;
    for sign in [&text[..start], &text[end..]].map(str::trim).into_iter().filter(|sign| !sign.is_empty()) {
        if !is_sign_of(currency, sign) {
            return Err(format!("has {sign:?}, which is no sign of {currency}"));
        }
    }
    let number = &text[start..end];
    let is_point_plain = match (number.split_once(','), number.matches('.').count()) {
        (Some((_, rest)), _) => is_groups(rest) && COMMA_GROUPS_IN.contains(&currency.as_str()),
        (None, points) => points == 1 && currency.exponent() >= 3,
    };
    let minor = scaled(number, currency.exponent().into(), mark.or(is_point_plain.then_some(DecimalMark::Point)))?;
    minor.try_into().map_err(|_| "is too large".to_owned())
}

/// To the 15 digits that a spreadsheet shows, so that 0.1 + 0.2 is 0.3.
pub(super) fn without_binary_error(float: f64) -> f64 {
    format!("{float:.14e}").parse().unwrap_or(float)
}

fn is_sign_of(currency: Currency, sign: &str) -> bool {
    let symbol = currency.symbol();
    let others = OTHER_SIGNS.iter().filter(|(code, _)| *code == currency.as_str()).flat_map(|(_, signs)| *signs);
    let mut known = [currency.as_str(), &symbol].into_iter().chain(others.copied());
    known.any(|known| known.eq_ignore_ascii_case(sign)) || (sign == "$" && symbol.contains('$'))
}

/// Whether what follows a first comma is just one group of three digits.
fn is_groups(rest: &str) -> bool {
    rest.len() == 3 && rest.bytes().all(|byte| byte.is_ascii_digit())
}

/// The number times ten to the power of `digits`.
fn scaled(text: &str, digits: usize, mark: Option<DecimalMark>) -> Result<i64, String> {
    if text.starts_with('-') {
        return Err(NEGATIVE.to_owned());
    }
    let text = text.strip_prefix('+').unwrap_or(text);
    // A program has written a float: `4.499E+03`, or `99.90000000000001`.
    let has_long_fraction =
        text.split_once(['.', ',']).is_some_and(|(_, fraction)| fraction.len() >= FLOAT_DECIMALS_MIN);
    let float = text.replace(',', ".").parse().ok().filter(|_| has_long_fraction || text.contains(['e', 'E']));
    let rounded = float.filter(|float: &f64| float.is_finite()).map(|float| without_binary_error(float).to_string());
    let (text, mark) = rounded.as_deref().map_or((text, mark), |rounded| (rounded, Some(DecimalMark::Point)));
    let mark = match mark {
        Some(DecimalMark::Point) => Some('.'),
        Some(DecimalMark::Comma) => Some(','),
        None => decimal_mark(text)?,
    };
    let (major, fraction) = mark.and_then(|mark| text.split_once(mark)).unwrap_or((text, ""));
    let groups: Vec<_> = major.split(['.', ',', ' ', '\'', '’']).collect();
    let is_grouped_well = match &groups[..] {
        // India groups by twos above the thousands.
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        _ => !(major.is_empty() && fraction.is_empty()),
    };
    let fraction = fraction.trim_end_matches('0');
    let all = format!("0{}{fraction:0<digits$}", groups.concat());
    if !is_grouped_well || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(NOT_A_NUMBER.to_owned());
    }
    match digits {
        _ if fraction.len() <= digits => all.parse().map_err(|_| "is too large".to_owned()),
        0 => Err("must be a whole number".to_owned()),
        _ => Err(format!("has more than the currency's {digits} decimals")),
    }
}

/// The last point or comma, unless it repeats.
fn decimal_mark(text: &str) -> Result<Option<char>, String> {
    let Some(at) = text.rfind(['.', ',']) else { return Ok(None) };
    let (before, mark, after) = (&text[..at], char::from(text.as_bytes()[at]), &text[at + 1..]);
    let could_group = (1..=3).contains(&before.len()) && !before.starts_with('0') && is_groups(after);
    if could_group {
        return Err(format!(
            "is ambiguous, as {mark:?} may mark decimals or thousands: set `decimal` to point or comma"
        ));
    }
    Ok(Some(mark).filter(|mark| !before.contains(*mark)))
}
