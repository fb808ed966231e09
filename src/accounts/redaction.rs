//! Takes the secrets out of a request, for the operators' log. It errs towards hiding too much.

use axum::http::Uri;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};
use url::Url;

use super::{TOKEN_PREFIX, operator_keys::KEY_PREFIX};

const HIDDEN: &str = "hidden";
const PATH_BYTES_MAX: usize = 2048;
/// A field or parameter is hidden if its name has one of these in it.
const SECRET_WORDS: &[&str] = &["pass", "secret", "token", "key", "auth", "credential", "signature", "seed", "code"];
/// How keys, sign-ins, JWTs and webhooks' secrets start. Text that has one is hidden wherever it stands.
const SECRET_STARTS: &[&str] = &[KEY_PREFIX, TOKEN_PREFIX, "eyJhbGci", "whsec_"];

/// With its query.
pub(super) fn path(uri: &Uri) -> String {
    let segments = uri.path().split('/').map(|segment| if holds_secret(segment) { HIDDEN } else { segment });
    let mut path = segments.collect::<Vec<_>>().join("/");
    if let Some(query) = uri.query() {
        let mut shown = form_urlencoded::Serializer::new(String::new());
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let hidden = if is_secret(&name) { Some(HIDDEN.to_owned()) } else { stand_in(&value) };
            shown.append_pair(&name, hidden.as_deref().unwrap_or(&value));
        }
        path.extend(["?", &shown.finish()]);
    }
    path.truncate(path.floor_char_boundary(PATH_BYTES_MAX));
    path
}

/// `None` for anything but a JSON object.
pub(super) fn body(json: &[u8]) -> Option<Box<RawValue>> {
    let mut body = Value::Object(serde_json::from_slice::<Map<_, _>>(json).ok()?);
    hide(&mut body);
    to_raw_value(&body).ok()
}

/// The parser has capped the depth at 128.
fn hide(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                if is_secret(name) { *value = HIDDEN.into() } else { hide(value) }
            }
        }
        Value::Array(values) => values.iter_mut().for_each(hide),
        Value::String(text) => *text = stand_in(text).unwrap_or_else(|| std::mem::take(text)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

fn holds_secret(text: &str) -> bool {
    SECRET_STARTS.iter().any(|start| text.contains(start))
}

/// Of a URL only the host is kept: a webhook's secret may be in its user, its path or its query.
fn stand_in(text: &str) -> Option<String> {
    let url = text.parse::<Url>().ok();
    match url.as_ref().and_then(|url| Some((url.scheme(), url.host_str()?))) {
        Some((scheme, host)) => Some(format!("{scheme}://{host}/{HIDDEN}")),
        None => (holds_secret(text) || text.contains("://")).then(|| HIDDEN.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_loses_its_secrets_at_any_depth() {
        let sent = json!({
            "name": "The drop", "Password": "a", "note": "use dbk_abc",
            "hooks": [{"url": "https://user:b@hooks.example/c?d=e", "api_key": {"f": 1}, "retries": 3}],
        });
        let kept = json!({
            "name": "The drop", "Password": "hidden", "note": "hidden",
            "hooks": [{"url": "https://hooks.example/hidden", "api_key": "hidden", "retries": 3}],
        });
        assert_eq!(body(sent.to_string().as_bytes()).unwrap().get(), kept.to_string());
        assert!(body(b"sku,name\n").is_none() && body(b"[\"a\"]").is_none());
    }

    #[test]
    fn a_path_loses_its_secrets() {
        let uri = "/v1/admin/keys/dbk_abc/revoke?dry_run=true&access_token=b".parse().unwrap();
        assert_eq!(path(&uri), "/v1/admin/keys/hidden/revoke?dry_run=true&access_token=hidden");
    }
}
