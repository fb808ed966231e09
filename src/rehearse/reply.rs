//! What an HTTP answer means to a buyer.

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use hyper::{
    Response, StatusCode,
    header::{LOCATION, RETRY_AFTER},
};
use serde::Deserialize;

use super::tally::Step;
use crate::client::OrderSummary;

pub(super) const SOLD_OUT: &str = "sold_out";
/// The refusals that say that others have the units.
pub(super) const NOTHING_TO_HAVE: [&str; 2] = [SOLD_OUT, "turn_required"];
/// Stands for the code of an answer that is not one of Doorbuster's.
pub(super) const UNREADABLE: &str = "unreadable";
const CODE_BYTES_MAX: usize = 40;
const PAUSE_USUAL: Duration = Duration::from_secs(1);
const PAUSE_MAX: Duration = Duration::from_secs(30);

pub(super) type Code = Cow<'static, str>;

pub(super) enum Reply {
    Order(Box<OrderSummary>),
    /// In a line.
    Place,
    Ticket {
        location: Option<String>,
    },
    Refused(Code),
    /// No decision. Unless `changed_nothing`, the request may have taken effect.
    TryAgain {
        code: Code,
        pause: Duration,
        changed_nothing: bool,
    },
}

#[derive(Deserialize)]
struct Problem<'a> {
    code: &'a str,
}

impl Reply {
    pub fn read(step: Step, answer: &Response<Bytes>) -> Self {
        let header = |name| answer.headers().get(name)?.to_str().ok();
        match answer.status() {
            StatusCode::OK | StatusCode::CREATED => match step {
                Step::Join => Self::Place,
                _ => serde_json::from_slice(answer.body()).map_or(Self::lost(UNREADABLE), Self::Order),
            },
            StatusCode::ACCEPTED => Self::Ticket { location: header(LOCATION).map(str::to_owned) },
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                let code = code_of(answer.body());
                let asked = header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
                let changed_nothing = matches!(&*code, "busy" | "rate_limited");
                Self::TryAgain { code, pause: asked.unwrap_or(PAUSE_USUAL).min(PAUSE_MAX), changed_nothing }
            }
            _ => Self::Refused(code_of(answer.body())),
        }
    }

    /// Nothing was learned about the request.
    pub fn lost(code: &'static str) -> Self {
        Self::TryAgain { code: code.into(), pause: PAUSE_USUAL, changed_nothing: false }
    }

    /// A problem's code, or an order's status.
    pub fn code(&self) -> &str {
        match self {
            Self::Order(order) => order.status.into(),
            Self::Place => "in_line",
            Self::Ticket { .. } => "queued",
            Self::Refused(code) | Self::TryAgain { code, .. } => code,
        }
    }
}

/// Codes are printed to a terminal, so only the usual spelling is taken.
fn code_of(body: &[u8]) -> Code {
    let is_plain = |code: &str| code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match serde_json::from_slice(body) {
        Ok(Problem { code: SOLD_OUT }) => SOLD_OUT.into(),
        Ok(Problem { code }) if code.len() <= CODE_BYTES_MAX && is_plain(code) => code.to_owned().into(),
        _ => UNREADABLE.into(),
    }
}
