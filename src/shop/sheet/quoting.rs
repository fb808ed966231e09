//! The apostrophe that keeps a spreadsheet from running text as a formula, or changing it into a number or a date.

/// A spreadsheet shows a longer number in scientific notation, and saves it so.
const DIGITS_MAX: usize = 11;

pub(super) fn quote(text: String) -> String {
    if is_at_risk(&text) { format!("'{text}") } else { text }
}

/// The inverse of [`quote`].
pub(super) fn unquote(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_at_risk(rest)).unwrap_or(text)
}

/// `="007"` is how many other programs guard text in CSV.
pub(super) fn unwrap_formula(text: &str) -> &str {
    let wrapped = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    wrapped.filter(|inner| !inner.contains('"')).unwrap_or(text)
}

/// Apostrophes at the start are skipped, so that text which only looks quoted is quoted again, and comes back whole.
fn is_at_risk(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_numeric = text.bytes().all(|byte| byte.is_ascii_digit() || b".,-+/:%eE ".contains(&byte))
        && text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    let comes_back = text == "0"
        || (text.len() <= DIGITS_MAX && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit()));
    is_formula || (is_numeric && !comes_back)
}
