//! Times as people write them. A sale that starts at the wrong hour is a disaster, so nothing is assumed.

use std::str::FromStr;

use doorbuster_core::{BadValue, Moment};
use jiff::{
    Timestamp,
    civil::{Date, Time},
    fmt::temporal::DateTimeParser,
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

const DATES: [&str; 13] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// A time zone by its IANA name, or an offset.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    name: String,
    zone: TimeZone,
}

impl Zone {
    /// In RFC 3339.
    pub(super) fn show(&self, moment: Moment) -> String {
        let instant = Timestamp::from_millisecond(moment.millis()).unwrap_or(Timestamp::MAX);
        format!("{:.3}", instant.display_with_offset(self.zone.to_offset(instant)))
    }
}

impl FromStr for Zone {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        // A plus that is not escaped in a URL arrives as a space.
        let name = text.replace(' ', "+");
        let zone = DateTimeParser::new().parse_time_zone(&name);
        Ok(Self { zone: zone.or(Err(BadValue::new("must be a time zone, such as Asia/Shanghai or +08:00")))?, name })
    }
}

impl TryFrom<String> for Zone {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

/// A date alone is its midnight.
pub(super) fn moment(text: &str, zone: Option<&Zone>) -> Result<Moment, String> {
    let (local, zone) = match text.parse::<Timestamp>() {
        Ok(instant) => return in_range(instant),
        Err(_) => {
            split_zone(text).map_or((text, zone.map(|given| given.zone.clone())), |(local, zone)| (local, Some(zone)))
        }
    };
    let (date, time) = match local.find(':') {
        Some(colon) => local.split_at(local[..colon].trim_end_matches(|digit: char| digit.is_ascii_digit()).len()),
        None => (local, "00:00"),
    };
    let date = date.trim_end_matches([' ', 'T', ',']);
    let dates = DATES.iter().filter_map(|format| Date::strptime(format, date).ok());
    let mut dates: Vec<_> = dates.filter(|date| date.year() >= 1000).collect();
    dates.dedup();
    let local = match (&dates[..], TIMES.iter().find_map(|format| Time::strptime(format, time).ok())) {
        ([date], Some(time)) => date.to_datetime(time),
        ([one, other, ..], _) => {
            return Err(format!("is ambiguous, as it may be {one} or {other}: write the year first"));
        }
        _ => {
            return Err(
                "is not a time with a whole year, such as 2027-06-18 20:00 or 2027-06-18T20:00:00+08:00".to_owned()
            );
        }
    };
    let zone = zone.ok_or("has no time zone: add an offset such as +08:00, or set `time_zone`")?;
    let instant = zone.to_ambiguous_timestamp(local).unambiguous();
    in_range(instant.or(Err("is skipped or repeated when the clocks change: add its offset"))?)
}

/// `2027/6/18 20:00 +08:00`, or with the zone's name.
fn split_zone(text: &str) -> Option<(&str, TimeZone)> {
    let colon = text.find(':')?;
    let at = colon + text[colon..].find(['+', '-']).or_else(|| text[colon..].rfind(' '))?;
    Some((text[..at].trim_end(), text[at..].trim().parse::<Zone>().ok()?.zone))
}

fn in_range(instant: Timestamp) -> Result<Moment, String> {
    instant.to_string().parse().map_err(|rule: BadValue| rule.to_string())
}
