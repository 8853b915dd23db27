//! nuttcp's units, and its rule for telling an option's value from the host.

use crate::compat::values::{c_integer, leading_number};
use model::units::time_from_seconds;
use std::{ffi::OsString, net::IpAddr, time::Duration};

/// The options whose value may be left out.
const OPTIONAL_VALUE: [&str; 15] =
    ["-n", "-l", "-w", "-ws", "-wb", "-p", "-P", "-N", "-R", "-Ri", "-T", "-i", "-b", "-xc", "-xP"];

/// Joins `-T 5` into `-T5`, but leaves `-i HOST` apart.
pub fn attach(args: &[OsString]) -> Vec<OsString> {
    let is_number = |arg: &OsString| {
        arg.to_str().is_some_and(|text| {
            text.chars().next().is_none_or(|c| c.is_ascii_digit() || c == '.')
                && text.parse::<IpAddr>().is_err()
        })
    };
    let mut joined = Vec::new();
    let mut rest = args;
    while let [arg, later @ ..] = rest {
        rest = later;
        let mut arg = arg.clone();
        if let [value, later @ ..] = rest
            && OPTIONAL_VALUE.iter().any(|option| arg == *option)
            && is_number(value)
        {
            arg.push(value);
            rest = later;
        }
        joined.push(arg);
    }
    joined
}

/// A number times the factor of its suffix, in either letter case.
fn scaled(text: &str, suffixes: &[(&str, f64)]) -> Option<f64> {
    let (number, suffix) = leading_number(text)?;
    let (_, factor) = suffixes.iter().find(|(known, _)| known.eq_ignore_ascii_case(suffix))?;
    Some(number * factor).filter(|value| *value < i64::MAX as f64)
}

const KB: f64 = 1024.0;
const MB: f64 = KB * KB;
const GB: f64 = KB * MB;

pub fn length(text: &str) -> Option<u32> {
    u32::try_from(scaled(text, &[("", 1.0), ("k", KB), ("m", MB)])? as u64).ok()
}

pub fn window(text: &str) -> Option<u32> {
    let bytes = scaled(text, &[("", KB), ("b", 1.0), ("k", KB), ("m", MB), ("g", GB)])?;
    i32::try_from(bytes as u64).ok()?.try_into().ok()
}

/// An empty or zero value means `default`.
pub fn time(text: &str, default: Duration) -> Option<Duration> {
    let suffixes = [("", 1.0), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0)];
    let seconds = if text.is_empty() { 0.0 } else { scaled(text, &suffixes)? };
    if seconds == 0.0 { Some(default) } else { time_from_seconds(seconds.max(1e-6)) }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    Buffers(u64),
    Bytes(u64),
}

pub fn amount(text: &str) -> Option<Amount> {
    let bytes = [("b", 1.0), ("k", KB), ("m", MB), ("g", GB), ("t", KB * GB), ("p", MB * GB)];
    match if text.is_empty() { Ok(0) } else { text.parse() } {
        Ok(0) => Some(Amount::Buffers(2048)),
        Ok(buffers) => Some(Amount::Buffers(buffers)),
        Err(_) => Some(Amount::Bytes(scaled(text, &bytes)? as u64)),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rate {
    Unlimited,
    Kilobits(u64),
    Packets(u64),
}

pub fn rate(text: &str) -> Option<Rate> {
    let kilobits = scaled(text, &[("", 1.0), ("k", 1.0), ("m", 1e3), ("g", 1e6)]);
    let value = kilobits.or_else(|| scaled(text, &[("p", 1.0), ("kp", 1e3), ("mp", 1e6)]))?;
    match value.round() as u64 {
        _ if value == 0.0 => Some(Rate::Unlimited),
        0 => None,
        whole if kilobits.is_some() => Some(Rate::Kilobits(whole)),
        whole => Some(Rate::Packets(whole)),
    }
}

/// The TOS byte that a DSCP, a precedence (`p`) or a whole byte (`t`) stands for.
pub fn tos(text: &str) -> Option<u8> {
    let text = text.to_ascii_lowercase();
    let (number, factor) = match (text.strip_suffix('t'), text.strip_suffix('p')) {
        (Some(number), _) => (number, 1),
        (_, Some(number)) => (number, 32),
        _ => (text.as_str(), 4),
    };
    u8::try_from(c_integer(number)?).ok()?.checked_mul(factor)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compat::flags::testing::words;

    #[test]
    fn a_separate_value_is_told_from_the_host() {
        for (typed, joined) in [
            ("-T 5 -Ri 10m nas", "-T5 -Ri10m nas"),
            ("-i nas", "-i nas"),
            ("-i 10.0.0.1", "-i 10.0.0.1"),
            ("-i 2001:db8::1", "-i 2001:db8::1"),
            ("-i -T .5 -1", "-i -T.5 -1"),
        ] {
            assert_eq!(attach(&words(typed)), words(joined));
        }
    }

    #[test]
    fn units_are_those_of_nuttcp() {
        assert_eq!((window("64"), window("2M"), window("2g")), (Some(65_536), Some(2 << 20), None));
        assert_eq!((length("8k"), length("8kb")), (Some(8192), None));
        assert_eq!(
            (amount("7"), amount("1m")),
            (Some(Amount::Buffers(7)), Some(Amount::Bytes(1 << 20)))
        );
        assert_eq!(
            (rate("1.5m"), rate("2kp")),
            (Some(Rate::Kilobits(1500)), Some(Rate::Packets(2000)))
        );
        assert_eq!((rate("0"), rate("0.1"), rate("10Mbps")), (Some(Rate::Unlimited), None, None));
        assert_eq!(time("2m", Duration::ZERO), Some(Duration::from_secs(120)));
        assert_eq!(
            [tos("46"), tos("0xb8t"), tos("5p"), tos("64")],
            [Some(184), Some(184), Some(160), None]
        );
    }
}
