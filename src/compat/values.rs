//! Flag values as iperf3, and in part iperf2, read them.

use model::units;
use std::{net::Ipv6Addr, time::Duration};

/// Splits "1.5Mbit" into 1.5 and "Mbit". An exponent counts, as it does for C's `%lf`.
pub fn leading_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end =
        text.find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c)).unwrap_or(text.len());
    let ends = (1..=end.min(400)).rev().filter(|_| !text.starts_with('-'));
    ends.into_iter().find_map(|end| Some((text[..end].parse().ok()?, &text[end..])))
}

/// Splits off what C's `atoi` reads: a sign and digits, which may be none.
pub fn leading_digits(text: &str) -> (&str, &str) {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    text.split_at(text.len() - unsigned.trim_start_matches(|c: char| c.is_ascii_digit()).len())
}

/// The same for `strtol` in the base that the prefix gives, if it finds a number from 0 up.
pub fn leading_integer(text: &str) -> Option<(u64, &str)> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let (text, base) = match hex.filter(|hex| hex.starts_with(|c: char| c.is_ascii_hexdigit())) {
        Some(hex) => (hex, 16),
        None => (text, if text.starts_with('0') { 8 } else { 10 }),
    };
    let rest = text.trim_start_matches(|c: char| c.is_digit(base));
    Some((u64::from_str_radix(&text[..text.len() - rest.len()], base).ok()?, rest))
}

/// Whatever follows a suffix is ignored. Nothing small is rounded to 0, which means "no limit".
fn scaled(text: &str, step: f64) -> Option<u64> {
    let (number, rest) = leading_number(text)?;
    let power = match rest.chars().next() {
        Some(suffix) => "kmgt".find(suffix.to_ascii_lowercase())? + 1,
        None => 0,
    };
    let value = number * step.powi(power as i32);
    (value == 0.0 || (1.0..i64::MAX as f64).contains(&value)).then_some(value as u64)
}

pub fn rate(text: &str) -> Option<u64> {
    scaled(text, 1000.0)
}

pub fn size(text: &str) -> Option<u64> {
    scaled(text, 1024.0)
}

/// With or without the unit.
pub fn seconds(text: &str) -> Option<Duration> {
    match leading_number(text)? {
        (number, "" | "s" | "sec") => {
            units::time_from_seconds(number).filter(|time| number == 0.0 || !time.is_zero())
        }
        _ => None,
    }
}

/// 52, 064 or 0x34.
pub fn c_integer(text: &str) -> Option<u32> {
    leading_integer(text.trim()).filter(|(_, rest)| rest.is_empty())?.0.try_into().ok()
}

/// The TOS byte for a DSCP number or name.
pub fn dscp(text: &str) -> Option<u8> {
    match (c_integer(text), text.to_ascii_lowercase().as_str()) {
        (Some(number), _) => (number < 64).then(|| number as u8 * 4),
        (_, "lowdelay") => Some(0x10),
        (_, "throughput") => Some(0x08),
        (_, "reliability") => Some(0x04),
        _ => units::parse_dscp(text).ok().map(|dscp| dscp * 4),
    }
}

/// Splits `host%device`. The zone of a link-local address stays part of the host.
pub fn host_and_device(text: &str) -> Option<(String, Option<String>)> {
    let link_local = |host: &str| host.parse().is_ok_and(|ip: Ipv6Addr| ip.is_unicast_link_local());
    let (host, device) = match text.split_once('%') {
        Some((host, device)) if !link_local(host) => (host, Some(device)),
        _ => (text, None),
    };
    let usable = |name: &str| !name.is_empty() && !name.contains(char::is_control);
    (usable(host) && device.is_none_or(usable)).then(|| (host.into(), device.map(String::from)))
}

/// Splits "10M/5" into its two parts.
pub fn with_optional(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(first, second)| (first, Some(second)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_decimal_and_sizes_binary() {
        assert_eq!(rate("1.5Mbit"), Some(1_500_000));
        assert_eq!(rate("1e6"), Some(1_000_000));
        assert_eq!(size("1.5k"), Some(1536));
        assert_eq!(size("1T"), Some(1 << 40));
        for text in ["", "M", "-1", "0.2", "5x", "1e99", "nan", "1é"] {
            assert_eq!(rate(text), None, "{text}");
        }
    }

    #[test]
    fn marks_are_read_in_any_base_or_by_name() {
        assert_eq!(["52", "064", "0x34"].map(c_integer), [Some(52); 3]);
        assert_eq!(["46", "056", "EF"].map(dscp), [Some(184); 3]);
        assert_eq!(["lowdelay", "64"].map(dscp), [Some(16), None]);
    }

    #[test]
    fn a_device_is_split_off_but_a_zone_is_not() {
        assert_eq!(host_and_device("a%eth0"), Some(("a".into(), Some("eth0".into()))));
        assert_eq!(host_and_device("fe80::1%eth0"), Some(("fe80::1%eth0".into(), None)));
        assert_eq!(host_and_device("%eth0"), None);
    }
}
