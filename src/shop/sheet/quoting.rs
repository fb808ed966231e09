//! The marks that keep a spreadsheet from running CSV text as a formula, or changing it into a number or a date.

/// A spreadsheet shows a longer number in scientific notation, and saves it so.
const DIGITS_MAX: usize = 11;
/// Excel shows an apostrophe that it reads from a file, but not this, and takes a cell that ends in it for text.
pub(super) const TEXT_MARK: char = '\t';
/// The words that a spreadsheet takes as part of a date or a time, as it does their first three letters.
const DATE_WORDS: &str =
    "january february march april may june july august september sept october november december am pm 年 月 日";

/// Only a mark in front stops a formula.
pub(super) fn quote(text: String) -> String {
    match text {
        _ if is_formula(&text) || unquote(&text) != text => format!("'{text}"),
        _ if is_value(&text) => format!("{text}{TEXT_MARK}"),
        _ => text,
    }
}

/// Takes off the apostrophe of [`quote`], or one that a person has put before a number. Those that follow it are
/// skipped, so that text which only looks quoted is quoted again, and comes back whole.
pub(super) fn unquote(text: &str) -> &str {
    let bare = text.trim_start_matches('\'');
    text.strip_prefix('\'').filter(|_| is_formula(bare) || is_value(bare)).unwrap_or(text)
}

/// `="007"` is how many other programs guard text in CSV.
pub(super) fn unwrap_formula(text: &str) -> &str {
    let wrapped = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    wrapped.filter(|inner| !inner.contains('"')).unwrap_or(text)
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Whether a spreadsheet may read it as a number, a date or a truth value, and then show something else.
fn is_value(text: &str) -> bool {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.len() > DIGITS_MAX || (text.len() > 1 && text.starts_with('0'));
    }
    let is_part_of_value = |word: &str| {
        let is_word = |known: &str| word.eq_ignore_ascii_case(known);
        word.is_empty()
            || (is_word("e") && !text.starts_with(word))
            || DATE_WORDS.split(' ').any(|known| is_word(known) || known.get(..3).is_some_and(is_word))
    };
    let mut words = text.split(|letter: char| letter.is_numeric() || ".,-+/:%() $¥￥€£".contains(letter));
    (text.contains(char::is_numeric) && words.all(is_part_of_value))
        || ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
}
