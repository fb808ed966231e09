//! Lists, a page at a time.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster_core::Refusal;
use doorbuster_ledger::Page;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

const LIMIT_DEFAULT: usize = 100;
const LIMIT_MAX: usize = 1000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub data: Vec<T>,
    /// Pass it as `cursor` for the next page; `null` on the last.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    /// 100 if left out.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The last page's `next_cursor`.
    cursor: Option<String>,
}

impl Paging {
    /// For a list that has parameters of its own too.
    pub fn new(limit: Option<usize>, cursor: Option<String>) -> Self {
        Self { limit, cursor }
    }

    pub fn limit(&self) -> Result<usize, Refusal> {
        Some(self.limit.unwrap_or(LIMIT_DEFAULT))
            .filter(|limit| (1..=LIMIT_MAX).contains(limit))
            .ok_or_else(|| Refusal::invalid("limit", format!("must be from 1 to {LIMIT_MAX}")))
    }

    pub fn cursor<Cursor: DeserializeOwned>(&self) -> Result<Option<Cursor>, Refusal> {
        let decode = |text| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok();
        let given = self.cursor.as_deref().filter(|text| !text.is_empty());
        given.map(|text| decode(text).ok_or(Refusal::invalid("cursor", "is not one that this list gave"))).transpose()
    }
}

impl<T, Cursor: Serialize> From<Page<T, Cursor>> for List<T> {
    fn from(page: Page<T, Cursor>) -> Self {
        Self { data: page.rows, next_cursor: page.next.as_ref().map(encode_cursor) }
    }
}

pub(super) fn encode_cursor(cursor: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(serde_json::to_vec(cursor).expect("a cursor is JSON"))
}
