//! Dates as `date`, `ts`, loggers and the programs themselves write them. None is ambiguous:
//! the year comes first, or the month has its name.

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    tz::{Offset, TimeZone},
};

const MONTHS: &str =
    "january february march april may june july august september october november december";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub time: Timestamp,
    /// It named no offset.
    pub is_local: bool,
}

fn words(text: &str) -> Vec<&str> {
    let parts = text.split(|c: char| c.is_whitespace() || "[]()|\"=".contains(c));
    parts.map(|word| word.trim_matches([',', ':'])).filter(|w| !w.is_empty()).take(24).collect()
}

/// `14:30`, `14:30:05.123` or `14:30:05,123`, and what follows it in the word.
fn clock(word: &str) -> Option<(Time, &str)> {
    let end = word.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(word.len());
    let (digits, rest) = word.split_at(end);
    let hour_digits = digits.find(':').filter(|at| (1..=2).contains(at))?;
    Some((format!("{}{digits}", &"0"[hour_digits - 1..]).parse().ok()?, rest))
}

/// `-143005` or `_14-30-05` right after a date, as in a file's name, and what follows it.
fn joined_clock(text: &str) -> Option<(Time, &str)> {
    let text = text.strip_prefix(['T', '_', '-'])?;
    [(8, "%H-%M-%S"), (6, "%H%M%S")].into_iter().find_map(|(length, format)| {
        let (digits, rest) = text.split_at_checked(length)?;
        Some((Time::strptime(format, digits).ok()?, rest))
    })
}

pub(super) fn has_clock(text: &str) -> bool {
    words(text).into_iter().any(|word| clock(word).is_some())
}

fn offset(word: &str) -> Option<Offset> {
    if ["Z", "UTC", "GMT"].contains(&word) {
        return Some(Offset::UTC);
    }
    let named = word.strip_prefix("UTC").or(word.strip_prefix("GMT"));
    let word = named.unwrap_or(word);
    let digits = word.strip_prefix(['+', '-'])?.replace(':', "");
    let number = match (digits.len(), named) {
        (2, _) | (1, Some(_)) => digits.parse::<i32>().ok()? * 100,
        (4, _) | (3, Some(_)) => digits.parse().ok()?,
        _ => return None,
    };
    let seconds = number / 100 * 3600 + number % 100 * 60;
    Offset::from_seconds(if word.starts_with('-') { -seconds } else { seconds }).ok()
}

/// A date that starts with its year, and the rest of the word.
fn numeric_date(word: &str) -> Option<(Date, &str)> {
    [10, 8].into_iter().find_map(|length| {
        let (date, rest) = word.split_at_checked(length).filter(|_| word.starts_with("20"))?;
        Some((date.replace(['/', '.'], "-").parse().ok()?, rest))
    })
}

fn named_date(words: &[&str]) -> Option<Date> {
    let month_of = |word: &str| {
        let is_it = |month: &str| [month, &month[..3]].iter().any(|m| word.eq_ignore_ascii_case(m));
        MONTHS.split(' ').position(is_it)
    };
    let words: Vec<_> = words.iter().flat_map(|word| word.split(['-', '/'])).collect();
    let (at, month) = words.iter().enumerate().find_map(|(at, w)| Some((at, month_of(w)?)))?;
    let day =
        [at + 1, at.wrapping_sub(1)].into_iter().find_map(|at| words.get(at)?.parse().ok())?;
    // Only the day, the time and its zone come between the month and the year.
    let is_between = |word: &&&str| !word.contains(char::is_lowercase);
    let mut years = words[at + 1..].iter().take_while(is_between).filter_map(|w| w.parse().ok());
    Date::new(years.find(|year| (1990..2200).contains(year))?, month as i8 + 1, day).ok()
}

/// The first date with a time of day in `text`.
pub(super) fn find(text: &str, zone: &TimeZone) -> Option<Stamp> {
    let mut words = words(text);
    let numeric = words.iter().enumerate().find_map(|(at, word)| Some((at, numeric_date(word)?)));
    let joined = numeric.and_then(|(_, (_, rest))| joined_clock(rest));
    let date = match numeric {
        Some((at, (date, rest))) => {
            words.drain(..at);
            words[0] = rest.trim_start_matches(['T', '_', '-']);
            date
        }
        None => named_date(&words)?,
    };
    let separate = || words.iter().enumerate().find_map(|(at, word)| Some((at, clock(word)?)));
    let (at, (mut time, rest)) = joined.map(|clock| (0, clock)).or_else(separate)?;
    let mut after = words[at + 1..].iter().copied().peekable();
    if let Some(half) = after.next_if(|word| ["AM", "PM"].contains(word)) {
        time =
            time.with().hour(time.hour() % 12 + if half == "PM" { 12 } else { 0 }).build().ok()?;
    }
    let offset = offset(rest).or_else(|| after.take(2).find_map(offset));
    let zone = offset.map_or_else(|| zone.clone(), TimeZone::fixed);
    let time = DateTime::from_parts(date, time).to_zoned_datetime(zone).ok()?.timestamp();
    Some(Stamp { time, is_local: offset.is_none() })
}

/// The time in front of a line, where seconds since 1970 are usual too.
pub(super) fn of_prefix(prefix: &str, zone: &TimeZone) -> Option<Stamp> {
    find(prefix, zone).or_else(|| {
        let seconds = words(prefix).first()?.split('.').next()?.parse().ok()?;
        let time = Timestamp::from_second(seconds).ok()?;
        (1_000_000_000..4_000_000_000).contains(&seconds).then_some(Stamp { time, is_local: false })
    })
}

/// What follows the last word of `prefix` that is part of a time, or is a line number.
pub(super) fn after(prefix: &str) -> &str {
    let is_number = |word: &str| word.bytes().all(|b| b.is_ascii_digit() || b"[].:".contains(&b));
    let (mut start, mut in_time) = (0, true);
    let mut at = 0;
    for piece in prefix.split_inclusive(char::is_whitespace) {
        at += piece.len();
        let word = piece.trim();
        let is_clock = word.contains(':')
            && word.split(':').nth(1).is_some_and(|minutes| {
                minutes.len() >= 2 && minutes.as_bytes()[..2].iter().all(u8::is_ascii_digit)
            });
        let is_zone = start > 0
            && (2..=4).contains(&word.len())
            && word.bytes().all(|b| b.is_ascii_uppercase());
        in_time = is_clock || (in_time && (is_number(word) || is_zone));
        start = if in_time { at } else { start };
    }
    prefix[start..].trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_give_the_same_time() {
        let zone = TimeZone::fixed(Offset::from_hours(2).unwrap());
        for (text, is_local) in [
            ("Sun Mar  1 14:30:05 2026 ", true),
            ("Sun Mar  1 12:30:05 UTC 2026", false),
            ("Sun, 01 Mar 2026 12:30:05 GMT", false),
            ("Sun 01 Mar 2026 02:30:05 PM EET", true),
            ("=== 2026-03-01 14:30:05 ===", true),
            ("[2026/03/01 14:30:05] ", true),
            ("2026-03-01T07:30:05-05:00", false),
            ("2026-03-01T12:30:05.000Z ", false),
            ("2026-03-01 12:30:05 (UTC)", false),
            ("20260301-14:30:05", true),
            ("1772368205.25 ", false),
            ("Sunday, March 1, 2026 2:30:05 PM", true),
            ("01-Mar-2026 14:30:05", true),
            ("20260301-143005", true),
            ("2026-03-01_14-30-05", true),
            ("20260301T123005Z", false),
            ("Sun Mar  1 15:30:05 GMT+3 2026", false),
            ("Sun Mar 01 2026 18:00:05 GMT+0530", false),
        ] {
            let time = "2026-03-01T12:30:05Z".parse().unwrap();
            assert_eq!(of_prefix(text, &zone), Some(Stamp { time, is_local }), "{text}");
        }
        for text in ["01/03/2026 14:30:05", "Mar  1 14:30:05 nas iperf3[2026]:", "2026-03-01"] {
            assert_eq!(of_prefix(text, &zone), None, "{text}");
        }
    }

    #[test]
    fn a_title_follows_the_time() {
        for prefix in ["", "Sun Mar  1 14:30:05 2026 ", "[2026-03-01 14:30:05] ", "1772368205 "] {
            assert_eq!(after(&format!("{prefix}floor 2:  ")), "floor 2:");
        }
    }
}
