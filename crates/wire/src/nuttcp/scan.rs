//! Picks numbers out of report lines, which come in a plain and a `key=value` form.

use std::str::FromStr;

fn number<T: FromStr>(word: &str) -> Option<T> {
    let end = word.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '-');
    word[..end.unwrap_or(word.len())].parse().ok()
}

/// The number that follows the first `label`.
pub fn after<T: FromStr>(line: &str, label: &str) -> Option<T> {
    number(line.split_once(label)?.1.trim_start())
}

/// The number that precedes the first `label`.
pub fn before<T: FromStr>(line: &str, label: &str) -> Option<T> {
    number(line.split_once(label)?.0.split_whitespace().next_back()?)
}

/// A measured amount, written as `key=N` or as `N unit`.
pub fn amount(line: &str, key: &str, unit: &str) -> Option<f64> {
    after(line, key).or_else(|| before(line, unit)).filter(is_plausible)
}

/// Bounded, so that nothing derived from a peer's figure is infinite.
pub fn is_plausible(value: &f64) -> bool {
    *value == 0.0 || (1e-9..1e15).contains(value)
}
