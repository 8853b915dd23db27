//! Reads `--vary NAME=VALUES`: lists, doubling ranges, or both.

use analysis::study::magnitude;
use model::{
    series::Vary,
    settings::{SETTINGS, Settings},
    text::printable,
    units::{self, RateUnit},
};

const MAX_VALUES: usize = 200;

const SIZES: &[(&str, f64)] = &[
    ("G", 1073741824.0),
    ("M", 1048576.0),
    ("K", 1024.0),
    ("GB", 1e9),
    ("MB", 1e6),
    ("KB", 1e3),
    ("", 1.0),
];
const RATES: &[(&str, f64)] = &[("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0)];
const TIMES: &[(&str, f64)] = &[("s", 1.0), ("ms", 1e-3)];

/// What help calls the value of the setting `name`: "SIZE", "RATE", "TIME", "N"...
pub fn value_kind(name: &str) -> Option<&'static str> {
    SETTINGS.iter().find(|setting| setting.name == name)?.value
}

/// The shortest way to write `amount` that the setting reads back as the same amount.
fn format_amount(name: &str, amount: f64) -> String {
    let units = match value_kind(name) {
        Some("SIZE") => SIZES,
        Some("RATE") => RATES,
        Some("TIME") => TIMES,
        _ => &[],
    };
    (units.iter().filter(|(_, size)| amount >= *size))
        .map(|(suffix, size)| format!("{}{suffix}", amount / size))
        .filter(|text| magnitude(name, text) == Some(amount))
        .min_by_key(String::len)
        .unwrap_or_else(|| amount.to_string())
}

fn check(name: &str, value: &str) -> Result<(), String> {
    Settings::default().set(name, value).map_err(|error| error.to_string())
}

/// Doubles from `first` while below `last`, then ends on `last` itself.
fn doublings(name: &str, first: &str, last: &str) -> Result<Vec<String>, String> {
    let end = |text| {
        check(name, text)?;
        magnitude(name, text).filter(|amount| amount.is_finite() && *amount > 0.0).ok_or_else(
            || {
                format!(
                    "a range doubles, so its ends must be amounts above 0; or list them: {name}=A,B"
                )
            },
        )
    };
    let (low, high) = (end(first)?, end(last)?);
    if low > high {
        return Err(format!("a range goes upwards: write {name}={last}..{first}"));
    }
    let below = std::iter::successors(Some(low), |amount| Some(amount * 2.0));
    let amounts = below.take_while(|amount| *amount < high).chain([high]);
    // Each in the unit of the first, if that is bytes a second.
    let unit = first.trim_start_matches(|c: char| !c.is_alphabetic());
    let size = units::parse_rate(&format!("1{unit}"))
        .ok()
        .filter(|_| RateUnit::of(first) != RateUnit::Bits);
    let format = |amount: f64| match size {
        Some(size) => format!("{}{unit}", amount / size as f64),
        None => format_amount(name, amount),
    };
    Ok(amounts.map(format).collect())
}

pub fn parse(text: &str) -> Result<Vary, String> {
    let (name, list) = text
        .split_once('=')
        .ok_or("write it NAME=VALUES, such as streams=1,2,4 or window=8K..2M")?;
    let name = name.trim().trim_start_matches("--").to_ascii_lowercase();
    let variable = SETTINGS.iter().any(|s| s.name == name && s.value.is_some() && !s.repeats);
    if !variable || name == "label" {
        return Err(format!(
            "'{}' cannot be varied; choose a setting that takes a value, such as window, streams, \
             congestion, length, bytes, rate or direction",
            printable(&name, 40)
        ));
    }
    let mut values: Vec<String> = Vec::new();
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let expanded = match item.split_once("..") {
            Some((first, last)) => doublings(&name, first.trim(), last.trim())?,
            None if name == "direction" => vec![item.to_ascii_lowercase()],
            None => vec![item.to_owned()],
        };
        for value in expanded {
            check(&name, &value)?;
            let amount = magnitude(&name, &value);
            let same = |known: &String| {
                *known == value || amount.is_some() && magnitude(&name, known) == amount
            };
            if !values.iter().any(same) {
                values.push(value);
            }
        }
        if values.len() > MAX_VALUES {
            return Err(format!("a setting can take at most {MAX_VALUES} values"));
        }
    }
    match values.is_empty() {
        true => Err(format!("{name} has no values; write {name}=A,B")),
        false => Ok(Vary { name, values }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_double_and_include_both_ends() {
        for (text, values) in [
            ("window=8K..2M", "8K 16K 32K 64K 128K 256K 512K 1M 2M"),
            ("window=512K..3M", "512K 1M 2M 3M"),
            ("bytes=5MB..100MB", "5MB 10MB 20MB 40MB 80MB 100MB"),
            ("length=1448..4K", "1448 2896 4K"),
            ("rate=400k..2M,0", "400k 800k 1.6M 2M 0"),
            ("rate=1MB/s..2MB/s", "1MB/s 2MB/s"),
            ("time=250ms..1", "250ms 500ms 1s"),
            ("Streams = 1..8, 3, 4,", "1 2 4 8 3"),
            ("window=1M,1024K", "1M"),
            ("direction=Up,up,down", "up down"),
        ] {
            assert_eq!(parse(text).unwrap().values.join(" "), values);
        }
    }

    #[test]
    fn a_bad_list_is_refused_with_what_to_write() {
        for (text, words) in [
            ("window", "NAME=VALUES"),
            ("colour=red", "cannot be varied"),
            ("udp=1", "cannot be varied"),
            ("window=", "no values"),
            ("window=2M..8K", "window=8K..2M"),
            ("rate=0..1M", "above 0"),
            ("congestion=bbr..cubic", "congestion=A,B"),
            ("streams=1..1000", "from 1 to 128"),
            ("window=big", "not a size"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
