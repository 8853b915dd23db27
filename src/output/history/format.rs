//! How stored values are written for a terminal.

use jiff::{Timestamp, tz::TimeZone};
use model::units::{typed_rate, typed_size};
use std::collections::BTreeMap;

/// Stored text may have been imported, and so come from anyone.
pub fn sanitized(text: &str) -> String {
    model::text::printable(text, 1000)
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn local_second(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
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

fn short(name: &str, value: &str) -> String {
    match (name, value.parse()) {
        ("rate" | "fq-rate", Ok(number)) => typed_rate(number),
        ("window" | "length" | "request" | "response", Ok(number)) => typed_size(number),
        _ => value.to_owned(),
    }
}

/// An indented line for each row that has a text.
pub fn labelled<'a>(rows: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let line =
        |(label, text): (&str, Option<String>)| Some(format!("  {label:<15}{}", sanitized(&text?)));
    rows.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}
