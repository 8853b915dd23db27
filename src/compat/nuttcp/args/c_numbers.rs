//! nuttcp takes a value's leading number, and its last letter as the unit if it knows that one.
//! This rewrites any other spelling as what nuttcp takes from it, with a warning.

use super::Key;
use crate::compat::{
    flags::Parsed,
    values::{leading_digits, leading_integer, leading_number},
};
use model::text::printable;

pub(super) fn rewrite(parsed: &mut Parsed<Key>) {
    for given in &mut parsed.flags {
        let Ok(typed) = given.text() else { continue };
        let Some((taken, loses)) = take(given.key, typed) else { continue };
        if loses {
            let (name, typed) = (given.name, printable(typed, 60));
            parsed.warnings.push(format!("{name}{typed} is read as {name}{taken}"));
        }
        given.value = Some(taken.into());
    }
}

/// The new value, and whether anything was dropped. `None` leaves the value as it is.
fn take(key: Key, text: &str) -> Option<(String, bool)> {
    use Key::*;
    let (prefixes, units): (&[&str], &[&str]) = match key {
        Udp | Verbose => {
            let twice = if key == Udp { "u" } else { "v" };
            let taken = if text.starts_with(twice) { twice } else { "" };
            return Some((taken.into(), taken != text));
        }
        Rate if text.contains('/') => return None,
        Rate => (&["i", "a"], &["kp", "mp", "k", "m", "g", "p"]),
        Length => (&[], &["k", "m"]),
        Window => (&["s", "b"], &["b", "k", "m", "g"]),
        Amount => (&[], &["b", "k", "m", "g", "t", "p"]),
        Time | Interval => (&[], &["s", "m", "h", "d"]),
        Dscp => (&[], &["p", "t"]),
        Streams | Mss | DataPort | ControlPort | Brief => (&[], &[]),
        _ => return None,
    };
    let prefix = prefixes.iter().copied().find(|prefix| text.starts_with(prefix)).unwrap_or("");
    let text = text[prefix.len()..].to_ascii_lowercase();
    let (number, rest) = match key {
        Window if text.is_empty() && prefix != "b" => ("0".into(), ""),
        Amount | Dscp if key == Dscp || text.starts_with("0x") => {
            leading_integer(&text).map(|(number, rest)| (number.to_string(), rest))?
        }
        _ if units.is_empty() => {
            let (digits, rest) = leading_digits(&text);
            (digits.parse::<i64>().ok()?.to_string(), rest)
        }
        _ => leading_number(&text).map(|(number, rest)| (number.to_string(), rest))?,
    };
    let unit = units.iter().copied().find(|unit| rest.ends_with(unit)).unwrap_or("");
    Some((format!("{prefix}{number}{unit}"), rest != unit && rest != "sec"))
}
