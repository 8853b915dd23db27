//! How stored values are written for a terminal.

use jiff::{Timestamp, tz::TimeZone};
use std::collections::BTreeMap;

/// Stored text may have been imported, and so come from anyone.
pub fn sanitized(text: &str) -> String {
    model::text::printable(text, 1000)
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn tags_text(tags: &BTreeMap<String, String>) -> Option<String> {
    let pairs = tags.iter().map(|(name, value)| sanitized(&format!("{name}={value}")));
    pairs.reduce(|all, pair| format!("{all} {pair}"))
}

/// Settings as the flags that give them, each with a space before it.
pub fn flags<'a>(settings: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let flag = |(name, value): (&String, &String)| format!(" --{name} {}", short(name, value));
    settings.into_iter().map(|setting| flag(setting).trim_end().to_owned()).collect()
}

/// A rate or size with the largest prefix that leaves it exact.
fn short(name: &str, value: &str) -> String {
    let (step, number): (u64, u64) = match (name, value.parse()) {
        ("rate" | "fq-rate", Ok(number)) => (1000, number),
        ("window" | "length" | "bytes", Ok(number)) => (1024, number),
        _ => return value.to_owned(),
    };
    let mut units = [(step.pow(3), "G"), (step.pow(2), "M"), (step, "K")].into_iter();
    let exact = units.find(|(unit, _)| number >= *unit && number.is_multiple_of(*unit));
    exact.map_or(value.to_owned(), |(unit, prefix)| format!("{}{prefix}", number / unit))
}

/// An indented line for each row that has a text.
pub fn labelled<'a>(rows: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let line =
        |(label, text): (&str, Option<String>)| Some(format!("  {label:<15}{}", sanitized(&text?)));
    rows.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}
