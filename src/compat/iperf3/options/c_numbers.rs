//! iperf3 reads its numbers with C's functions, which take what they can and drop the rest.
//! This rewrites each value as what iperf3 takes from it, with a warning if that loses anything.

use super::{Flags, Key};
use crate::compat::values::{leading_digits, leading_integer, leading_number};
use model::text::printable;

pub(super) fn rewrite(flags: &mut Flags) {
    for given in &mut flags.flags {
        let Some(typed) = given.value.as_ref().and_then(|value| value.to_str()) else { continue };
        let mut loses = false;
        let Some(taken) = take(given.key, typed.trim(), &mut loses) else { continue };
        if loses {
            let typed = printable(typed, 60);
            flags.warnings.push(format!("{}: '{typed}' is read as {taken}", given.name));
        }
        given.value = Some(taken.into());
    }
}

/// Reads a number from the start of a text, and returns it and the rest.
type Read = fn(&str) -> (String, &str);

/// `None` leaves the value as it is.
fn take(key: Key, text: &str, loses: &mut bool) -> Option<String> {
    use Key::*;
    let (separator, parts, units): (&str, &[Read], &[&str]) = match key {
        Port | ClientPort | Parallel | Mss | Debug => ("/", &[atoi], &[]),
        Omit | IdleTimeout | DurationLimit | Skew => ("/", &[atoi], &["s", "sec"]),
        ReceiveTimeout | SendTimeout => ("/", &[atoi], &["ms"]),
        Time => ("/", &[seconds], &["s", "sec"]),
        Interval => ("/", &[atof], &["s", "sec"]),
        KeepAlive => ("/", &[atoi, atoi, atoi], &["s"]),
        Tos | FlowLabel => ("/", &[strtol], &[]),
        Affinity => (",", &[strtol, atoi], &[]),
        Rate => ("/", &[amount, atoi], &[]),
        RateLimit => ("/", &[amount, atof], &["s"]),
        FqRate | Bytes | Blocks | Length | Window => ("/", &[amount], &[]),
        // Below 1, iperf3 waits for as long as the system does.
        ConnectTimeout if text.starts_with('-') => return Some("0".into()),
        _ => return None,
    };
    let read = |(text, read): (&str, &Read)| {
        let (number, rest) = read(text);
        *loses |= !rest.is_empty() && !units.contains(&rest);
        number
    };
    Some(Vec::from_iter(text.splitn(parts.len(), separator).zip(parts).map(read)).join(separator))
}

fn atoi(text: &str) -> (String, &str) {
    let (digits, rest) = leading_digits(text);
    (
        digits
            .parse::<i64>()
            .map_or(if digits.len() > 1 { digits } else { "0" }.into(), |n| n.to_string()),
        rest,
    )
}

fn atof(text: &str) -> (String, &str) {
    match leading_number(text) {
        Some((number, rest)) => (number.to_string(), rest),
        None => atoi(text),
    }
}

/// Unlike iperf3, this keeps a fraction.
fn seconds(text: &str) -> (String, &str) {
    let end = text.find(['e', 'E']).unwrap_or(text.len());
    let (number, rest) = atof(&text[..end]);
    (number, &text[end - rest.len()..])
}

/// Without a digit it is an error, which is left to the flag's own reader.
fn strtol(text: &str) -> (String, &str) {
    leading_integer(text).map_or((text.into(), ""), |(number, rest)| (number.to_string(), rest))
}

/// Only a hexadecimal one needs rewriting. iperf3 refuses an unknown suffix.
fn amount(text: &str) -> (String, &str) {
    match leading_integer(text).filter(|_| text.contains(['x', 'X'])) {
        Some((number, suffix)) => (format!("{number}{suffix}"), ""),
        None => (text.into(), ""),
    }
}
