//! One cell, read as the type that its column has. An error completes a sentence that starts with the cell's value.

use std::{borrow::Cow, fmt::Display, str::FromStr};

use calamine::ExcelDateTime;
use doorbuster_core::{Currency, Moment, Money};
use unicode_normalization::UnicodeNormalization;

use super::{DecimalMark, ReadOptions, amounts, quoting, times};

/// A spreadsheet keeps 15 digits of a number.
const EXACT_MAX: f64 = 1e15;
const NO_LIMIT: [&str; 5] = ["unlimited", "none", "不限", "无限", "无限制"];
const CURRENCY_NAMES: [(&str, &str); 8] = [
    ("RMB", "CNY"),
    ("人民币", "CNY"),
    ("元", "CNY"),
    ("美元", "USD"),
    ("欧元", "EUR"),
    ("日元", "JPY"),
    ("港币", "HKD"),
    ("英镑", "GBP"),
];

#[derive(Clone, Debug)]
pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    /// With the digits that its format pads it to.
    Number(f64, usize),
    Time(ExcelDateTime),
    Error(String),
}

impl Content<'_> {
    pub const EMPTY: Self = Self::Text(Cow::Borrowed(""));

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if trim(text).is_empty())
    }

    /// Much as a spreadsheet shows it.
    pub fn shown(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => quoting::unquote(trim(text)).into(),
            Self::Number(number, width) => {
                format!("{:0width$}", amounts::without_binary_error(*number), width = width.min(&255)).into()
            }
            Self::Time(time) => {
                let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}").into()
            }
            Self::Error(error) => error.into(),
        }
    }
}

/// Text that is pasted from a page brings invisible characters with it.
fn trim(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || ['\u{200b}', '\u{feff}'].contains(&letter))
}

/// One that is not empty.
pub struct Cell<'a> {
    pub(super) content: &'a Content<'a>,
    pub(super) options: &'a ReadOptions,
}

impl Cell<'_> {
    pub fn text<T: FromStr<Err: Display>>(&self) -> Result<T, String> {
        self.content.shown().parse().map_err(|rule: T::Err| rule.to_string())
    }

    /// Text in which every character counts, such as a SKU or an order's id.
    pub fn id<T: FromStr<Err: Display>>(&self) -> Result<T, String> {
        const FIX: &str = "format the column as text, and enter the ids again";
        let is_scientific = |text: &str| text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok();
        match self.content {
            Content::Time(_) => Err(format!("is an id that a spreadsheet has turned into a date: {FIX}")),
            Content::Number(number, _) if number.abs() < EXACT_MAX => self.text(),
            Content::Text(text) if text.ends_with(quoting::TEXT_MARK) || !is_scientific(trim(text)) => self.text(),
            _ => Err(format!("is a long id that a spreadsheet has rounded: {FIX}")),
        }
    }

    pub fn whole<T: TryFrom<i64, Error: Display>>(&self) -> Result<T, String> {
        amounts::whole(&self.plain(), self.decimal_mark())?.try_into().map_err(|rule: T::Error| rule.to_string())
    }

    /// A whole number, or a word for no limit.
    pub fn limit<T: TryFrom<i64, Error: Display>>(&self) -> Result<Option<T>, String> {
        if NO_LIMIT.contains(&self.plain().to_lowercase().as_str()) { Ok(None) } else { self.whole().map(Some) }
    }

    /// In major units, perhaps with the currency's sign.
    pub fn money(&self, currency: Currency) -> Result<Money, String> {
        amounts::money(&self.plain(), currency, self.decimal_mark())
    }

    pub fn currency(&self) -> Result<Currency, String> {
        let text = self.plain().to_uppercase();
        let code = CURRENCY_NAMES.iter().find(|(name, _)| *name == text).map_or(text.as_str(), |(_, code)| code);
        code.parse().map_err(|rule| format!("{rule}"))
    }

    pub fn moment(&self) -> Result<Moment, String> {
        times::moment(&self.plain(), self.options.time_zone.as_ref())
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T, String> {
        serde_json::from_str(&self.content.shown())
            .map_err(|error| format!("is not the JSON that is expected: {error}"))
    }

    /// With full-width digits and signs made ordinary.
    fn plain(&self) -> String {
        self.content.shown().nfkc().collect()
    }

    fn decimal_mark(&self) -> Option<DecimalMark> {
        if let Content::Number(..) = self.content { Some(DecimalMark::Point) } else { self.options.decimal }
    }
}
