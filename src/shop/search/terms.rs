//! Turns products and queries into terms. Both engines only compare these, so they give the same answers.

use doorbuster_core::Refusal;
use doorbuster_ledger::{SearchEntry, TermFilter};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::shop::{Product, stable_hash};

const QUERY_CHARS_MAX: usize = 100;
/// Of a word. The rest of a longer one is ignored.
const WORD_CHARS_MAX: usize = 32;
/// A word of a name is found by its first letters, from this many on.
const PREFIX_CHARS_MIN: usize = 3;

/// Each term starts with where it stands.
const IN_NAME: char = 'n';
const ELSEWHERE: char = 'e';
const IS_CATEGORY: char = 'c';

#[derive(Clone, Copy, PartialEq)]
enum Script {
    /// Written with no spaces between words, as Chinese is.
    Unspaced,
    Letters,
    Digits,
    Gap,
}

pub(super) fn entry(product: &Product) -> SearchEntry {
    let mut terms = String::new();
    for text in [product.name.as_str(), product.sku.as_str()] {
        add_terms(&mut terms, IN_NAME, text);
    }
    for text in [&product.title, &product.category, &product.description].into_iter().flatten() {
        add_terms(&mut terms, ELSEWHERE, text);
    }
    terms.extend(product.category.as_deref().map(category_term));
    // The query is more of a short name than of a long one: the phone comes before its case.
    let length = product.name.chars().count().min(255) as u64;
    let sort_key = (length << 55 | stable_hash(product.sku.as_str()) >> 9).cast_signed();
    SearchEntry { sort_key, category: product.category.clone(), terms }
}

/// The products that match by name and SKU alone, and then the others that match. None if the text has no words.
pub(super) fn tiers(text: &str, category: Option<&str>) -> Result<Vec<TermFilter>, Refusal> {
    let letters = fold(text);
    if letters.len() > QUERY_CHARS_MAX {
        return Err(Refusal::invalid("q", format!("is longer than the limit of {QUERY_CHARS_MAX} characters")));
    }
    let mut clauses: Vec<Vec<String>> = Vec::new();
    for (script, run) in runs(&letters) {
        match script {
            // Each character must stand beside one of its neighbours, so 小米充电宝 finds 小米 10000mAh 充电宝.
            Script::Unspaced if run.len() > 1 => clauses.extend((0..run.len()).map(|at| {
                run[at.saturating_sub(1)..run.len().min(at + 2)].windows(2).map(String::from_iter).collect()
            })),
            _ => clauses.push([String::from_iter(run)].into_iter().chain(singular(run)).collect()),
        }
    }
    // A clause that contains a shorter one says nothing more.
    let needed: Vec<_> = clauses.iter().filter(|any| any.len() == 1).map(|any| any[0].clone()).collect();
    clauses.retain(|any| any.len() == 1 || !any.iter().any(|term| needed.contains(term)));
    clauses.sort_unstable();
    clauses.dedup();
    if clauses.is_empty() {
        return Ok(Vec::new());
    }
    let within = |places: &[char]| -> Vec<Vec<String>> {
        let spell = |any: &Vec<String>| {
            any.iter().flat_map(|term| places.iter().map(move |place| format!("{place}{term}"))).collect()
        };
        clauses.iter().map(spell).chain(category.map(|name| vec![category_term(name)])).collect()
    };
    Ok(vec![
        TermFilter { must: within(&[IN_NAME]), must_not: Vec::new() },
        TermFilter { must: within(&[IN_NAME, ELSEWHERE]), must_not: within(&[IN_NAME]) },
    ])
}

fn add_terms(terms: &mut String, place: char, text: &str) {
    let mut add = |term: &[char]| terms.extend([place].iter().chain(term).chain(&[' ']));
    let (letters, mut last_word) = (fold(text), None);
    for (script, run) in runs(&letters) {
        if script == Script::Unspaced {
            run.windows(1).chain(run.windows(2)).for_each(&mut add);
        } else {
            add(run);
        }
        if let Some(singular) = singular(run) {
            add(&singular.chars().collect::<Vec<_>>());
        }
        let word = (script == Script::Letters && place == IN_NAME).then_some(run);
        if let Some(word) = word {
            (PREFIX_CHARS_MIN..word.len()).for_each(|length| add(&word[..length]));
            // `powerbank` finds `power bank`.
            last_word.inspect(|last| add(&[*last, word].concat()));
        }
        last_word = word;
    }
}

fn category_term(name: &str) -> String {
    format!("{IS_CATEGORY}{:x}", stable_hash(name))
}

/// Takes away width, case and accents.
fn fold(text: &str) -> Vec<char> {
    let plain = text.nfkd().filter(|letter| !('\u{300}'..='\u{36f}').contains(letter));
    plain.flat_map(char::to_lowercase).nfc().collect()
}

/// Letters and digits are words of their own, so `iphone12` and `iPhone 12` are the same.
fn runs(letters: &[char]) -> impl Iterator<Item = (Script, &[char])> {
    letters.chunk_by(|a, b| script_of(*a) == script_of(*b)).filter_map(|run| match script_of(run[0]) {
        Script::Gap => None,
        Script::Unspaced => Some((Script::Unspaced, run)),
        script => Some((script, &run[..run.len().min(WORD_CHARS_MAX)])),
    })
}

fn script_of(letter: char) -> Script {
    match letter {
        _ if letter.is_numeric() => Script::Digits,
        _ if !letter.is_alphabetic() && !is_combining_mark(letter) => Script::Gap,
        // The selectors that follow emoji.
        '\u{fe00}'..='\u{fe0f}' => Script::Gap,
        // Thai and Lao; kana and Han; Hangul; more Han.
        '\u{e00}'..='\u{eff}' | '\u{3005}'..='\u{9fff}' | '\u{ac00}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            Script::Unspaced
        }
        _ => Script::Letters,
    }
}

/// Of what may be an English plural.
fn singular(word: &[char]) -> Option<String> {
    match word {
        [stem @ .., 'i', 'e', 's'] if stem.len() > 1 => Some(stem.iter().chain(&['y']).collect()),
        [.., 'c' | 's', 'h', 'e', 's'] | [.., 's', 's', 'e', 's'] | [.., 'x', 'e', 's'] => {
            Some(word[..word.len() - 2].iter().collect())
        }
        [_, _, .., last, 's'] if *last != 's' => Some(word[..word.len() - 1].iter().collect()),
        _ => None,
    }
}
