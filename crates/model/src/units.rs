//! The native commands' units, read and written. Each drop-in keeps its own tool's units.

use std::{sync::OnceLock, time::Duration};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("'{text}' is not {expected}")]
pub struct UnitError {
    text: String,
    expected: &'static str,
}

impl UnitError {
    fn new(text: &str, expected: &'static str) -> Self {
        let text = crate::text::printable(text, 60);
        Self { text, expected }
    }
}

/// Splits "2.5 Gbit" into 2.5 and "Gbit". Signs, exponents, "inf" and "nan" are not numbers.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    Some((text[..digits].parse().ok()?, text[digits..].trim_start()))
}

/// Splits "Gbit" into its power (3) and "bit".
fn split_prefix(unit: &str) -> (i32, &str) {
    let first = unit.chars().next().map(|c| c.to_ascii_uppercase());
    match first.and_then(|c| "KMGTP".find(c)) {
        Some(index) => (index as i32 + 1, &unit[1..]),
        None => (0, unit),
    }
}

/// Rounds to a whole number, but never a small amount to 0, which means "unlimited".
fn whole(value: f64) -> Option<u64> {
    (value < i64::MAX as f64 && (value == 0.0 || value >= 0.5)).then(|| value.round() as u64)
}

/// Decimal bits per second: `100M`, `2.5Gbit`, `800kbps`. Bytes need `B/s`: `12MB/s`.
pub fn parse_rate(text: &str) -> Result<u64, UnitError> {
    let parse = || {
        let (number, unit) = split_number(text)?;
        let (power, rest) = split_prefix(unit);
        let bits = match rest {
            "B/s" | "Bps" => 8.0 * 1000f64.powi(power),
            "iB/s" if power > 0 => 8.0 * 1024f64.powi(power),
            "B" => return None,
            _ => match rest.to_ascii_lowercase().as_str() {
                "" | "b" | "bit" | "bits" | "bps" | "b/s" | "bit/s" | "bits/s" => {
                    1000f64.powi(power)
                }
                _ => return None,
            },
        };
        whole(number * bits)
    };
    parse().ok_or_else(|| UnitError::new(text, "a rate such as 100M, 2.5Gbit or 12MB/s"))
}

/// Bytes: `64K` and `1MiB` are binary, `5MB` is decimal.
pub fn parse_size(text: &str) -> Result<u64, UnitError> {
    let parse = || {
        let (number, unit) = split_number(text)?;
        let (power, rest) = split_prefix(unit);
        let base = match rest.to_ascii_lowercase().as_str() {
            "" => 1024f64,
            "i" | "ib" if power > 0 => 1024.0,
            "b" => 1000.0,
            _ => return None,
        };
        whole(number * base.powi(power))
    };
    parse().ok_or_else(|| UnitError::new(text, "a size such as 1448, 64K, 1MiB or 5MB"))
}

/// The longest time that any setting takes, so that adding times cannot overflow.
pub const MAX_TIME: Duration = Duration::from_secs(366 * 86_400);

/// Seconds, or a number with `us`, `ms`, `s`, `m`, `h` or `d`.
pub fn parse_time(text: &str) -> Result<Duration, UnitError> {
    let parse = || {
        let (number, unit) = split_number(text)?;
        let seconds = match unit.to_ascii_lowercase().as_str() {
            "us" | "µs" => 1e-6,
            "ms" => 1e-3,
            "" | "s" | "sec" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            _ => return None,
        };
        time_from_seconds(number * seconds)
    };
    parse().ok_or_else(|| UnitError::new(text, "a time of up to a year, such as 10, 500ms or 2m"))
}

/// `None` for what is negative, not a number or longer than [`MAX_TIME`].
pub fn time_from_seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|time| *time <= MAX_TIME)
}

/// `1%` or `1`, from 0 to 100, as a percentage.
pub fn parse_percent(text: &str) -> Result<f64, UnitError> {
    match split_number(text) {
        Some((number, "" | "%")) if number <= 100.0 => Ok(number),
        _ => Err(UnitError::new(text, "a percentage from 0% to 100%")),
    }
}

/// A DSCP value from 0 to 63 or its name (`ef`, `af41`, `cs1`, `le`).
pub fn parse_dscp(text: &str) -> Result<u8, UnitError> {
    let name = text.trim().to_ascii_lowercase();
    let value = match name.as_bytes() {
        b"ef" => Some(46),
        b"va" => Some(44),
        b"le" => Some(1),
        [b'c', b's', class @ b'0'..=b'7'] => Some((class - b'0') * 8),
        [b'a', b'f', class @ b'1'..=b'4', drop @ b'1'..=b'3'] => {
            Some((class - b'0') * 8 + (drop - b'0') * 2)
        }
        [b'0', b'x', ..] => u8::from_str_radix(&name[2..], 16).ok(),
        _ => name.parse().ok(),
    };
    value
        .filter(|value| *value < 64)
        .ok_or_else(|| UnitError::new(text, "a DSCP from 0 to 63 or a name such as ef or af41"))
}

/// The usual name of a DSCP, or else its number.
pub fn format_dscp(dscp: u8) -> String {
    match (dscp / 8, dscp % 8) {
        (5, 6) => "EF".into(),
        (class @ 1..=7, 0) => format!("CS{class}"),
        (class @ 1..=4, drop @ (2 | 4 | 6)) => format!("AF{class}{}", drop / 2),
        _ => dscp.to_string(),
    }
}

/// CPU numbers as `taskset` takes them: `0,2-3`.
pub fn parse_cpus(text: &str) -> Result<Vec<usize>, UnitError> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last): (usize, usize) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last && last < 1024).then_some(first..=last)
    };
    let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
    ranges
        .map(|ranges| ranges.into_iter().flatten().collect())
        .ok_or_else(|| UnitError::new(text, "a list of CPUs below 1024, such as 0 or 0,2-3"))
}

/// Three significant digits, or the whole number from 100 up.
pub fn three_digits(value: f64) -> String {
    let decimals = match value.abs() {
        v if v == 0.0 || v >= 99.95 => 0,
        v if v >= 9.995 => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

const DECIMAL_SIZES: [&str; 5] = ["B", "kB", "MB", "GB", "TB"];
const BINARY_SIZES: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut index = 0;
    while value.abs() >= 999.5 && index + 1 < units.len() {
        value /= step;
        index += 1;
    }
    format!("{} {}", three_digits(value), units[index])
}

/// "941 Mbit/s", or in the unit that the user chose.
pub fn format_rate(bits_per_second: f64) -> String {
    RateUnit::chosen().format(bits_per_second)
}

/// How rates are written for people.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum RateUnit {
    #[default]
    Bits,
    Bytes,
    BinaryBytes,
    /// Its name, and its size in bit/s.
    Fixed(&'static str, f64),
}

static CHOSEN_RATE_UNIT: OnceLock<RateUnit> = OnceLock::new();

impl RateUnit {
    /// What a rate was typed in.
    pub fn of(text: &str) -> Self {
        match split_number(text).map(|(_, unit)| split_prefix(unit).1) {
            Some("B/s" | "Bps") => Self::Bytes,
            Some("iB/s") => Self::BinaryBytes,
            _ => Self::Bits,
        }
    }

    /// Like a locale, it holds for every sentence of the process. Only a command line chooses one.
    pub fn choose(self) {
        CHOSEN_RATE_UNIT.get_or_init(|| self);
    }

    pub fn chosen() -> Self {
        CHOSEN_RATE_UNIT.get().copied().unwrap_or_default()
    }

    fn format(self, rate: f64) -> String {
        match self {
            Self::Bits => scaled(rate, 1000.0, &["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"]),
            Self::Bytes => scaled(rate / 8.0, 1000.0, &DECIMAL_SIZES) + "/s",
            Self::BinaryBytes => scaled(rate / 8.0, 1024.0, &BINARY_SIZES) + "/s",
            Self::Fixed(name, size) => match rate / size {
                small if small > 0.0 && small < 1.0 => {
                    format!("{small:.*} {name}", (2.0 - small.log10().floor()) as usize)
                }
                value => format!("{} {name}", three_digits(value)),
            },
        }
    }
}

/// The shortest way to type `number` that reads back the same.
fn typed(number: u64, step: f64, parse: impl Fn(&str) -> Result<u64, UnitError>) -> String {
    let prefixed =
        (1..).zip("KMGT".chars()).map(|(power, prefix)| (number as f64 / step.powi(power), prefix));
    let exact = prefixed
        .filter(|(value, _)| *value >= 1.0)
        .map(|(value, prefix)| format!("{value}{prefix}"));
    let exact = exact.filter(|text| parse(text).is_ok_and(|read| read == number));
    exact.chain([number.to_string()]).min_by_key(String::len).unwrap_or_default()
}

/// A rate as a flag takes it: "137M", "2.5G".
pub fn typed_rate(bits_per_second: u64) -> String {
    let in_bytes = |step, suffix: &str| {
        let parse = |text: &str| Ok(parse_rate(&format!("{text}{suffix}"))? / 8);
        Some(typed(bits_per_second / 8, step, parse) + suffix)
    };
    let chosen = match RateUnit::chosen() {
        RateUnit::Bytes => in_bytes(1000.0, "B/s"),
        RateUnit::BinaryBytes => in_bytes(1024.0, "iB/s"),
        _ => None,
    };
    let exact =
        chosen.filter(|text| bits_per_second > 0 && parse_rate(text) == Ok(bits_per_second));
    exact.unwrap_or_else(|| typed(bits_per_second, 1000.0, parse_rate))
}

/// A size as a flag takes it: "64K", "1448", "5MB".
pub fn typed_size(bytes: u64) -> String {
    let decimal = typed(bytes, 1000.0, |text| parse_size(&format!("{text}B"))) + "B";
    let binary = typed(bytes, 1024.0, parse_size);
    if decimal.len() < binary.len() { decimal } else { binary }
}

/// A time as a flag takes it: "10s", "500ms".
pub fn typed_time(time: Duration) -> String {
    match time.as_secs() {
        0 if !time.is_zero() => format!("{}ms", time.as_nanos() as f64 / 1e6),
        _ => format!("{}s", time.as_secs_f64()),
    }
}

/// "1.10 GiB".
pub fn format_size(bytes: u64) -> String {
    match bytes {
        0..10_000 if !bytes.is_multiple_of(1024) || bytes == 0 => format!("{bytes} B"),
        _ => scaled(bytes as f64, 1024.0, &BINARY_SIZES),
    }
}

/// Decimal if `asked` is, as one typed "5MB" is; else as [`format_size`].
pub fn format_size_like(bytes: u64, asked: Option<u64>) -> String {
    let digits = |size: f64| size.to_string().replace('.', "").trim_matches('0').len();
    let is_decimal = |asked: u64| {
        let binary = asked as f64 / 1024f64.powi((asked.ilog2() / 10) as i32);
        digits(asked as f64) <= 3 && digits(binary) > 3
    };
    match asked.filter(|asked| *asked >= 10_000).is_some_and(is_decimal) {
        true => scaled(bytes as f64, 1000.0, &DECIMAL_SIZES),
        false => format_size(bytes),
    }
}

/// A size that the user chose.
pub fn format_asked_size(bytes: u64) -> String {
    format_size_like(bytes, Some(bytes))
}

/// "85.0 µs", "12.3 ms", "10.0 s", "5 min 12 s", "3 h 20 min", "2 d 4 h".
pub fn format_time(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        0..120 => scaled(seconds * 1e6, 1000.0, &["µs", "ms", "s"]),
        120..3600 => format!("{} min {} s", whole / 60, whole % 60),
        3600..172_800 => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
        _ => format!("{} d {} h", whole / 86_400, whole % 86_400 / 3600),
    }
}

pub fn format_duration(time: Duration) -> String {
    format_time(time.as_secs_f64())
}

/// "1,234,567".
pub fn format_count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", format_count(count / 1000), count % 1000),
    }
}

/// "0.52%". A share above zero never reads as zero, nor one below 100 as 100.
pub fn format_percent(percent: f64) -> String {
    match percent {
        p if p > 0.0 && p < 0.01 => "<0.01%".into(),
        p if (99.9..100.0).contains(&p) => "99.9%".into(),
        p => format!("{}%", three_digits(p)),
    }
}

/// Bits per second. A span too short for the clock counts as one microsecond.
pub fn rate_of(bytes: u64, seconds: f64) -> f64 {
    bytes as f64 * 8.0 / seconds.max(1e-6)
}

/// Serde form of a `Duration`: seconds as a number.
pub(crate) mod seconds {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};
    use std::time::Duration;

    fn checked<E: Error>(seconds: f64) -> Result<Duration, E> {
        super::time_from_seconds(seconds).ok_or_else(|| E::custom("time out of range"))
    }

    pub fn serialize<S: Serializer>(time: &Duration, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_f64(time.as_secs_f64())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        checked(f64::deserialize(input)?)
    }

    pub mod optional {
        use super::*;
        use serde::Serialize;

        pub fn serialize<S: Serializer>(
            time: &Option<Duration>,
            out: S,
        ) -> Result<S::Ok, S::Error> {
            time.map(|time| time.as_secs_f64()).serialize(out)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            input: D,
        ) -> Result<Option<Duration>, D::Error> {
            Option::deserialize(input)?.map(checked).transpose()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_decimal_bits() {
        for (text, bits) in [
            ("0", 0),
            ("100M", 100_000_000),
            ("100m", 100_000_000),
            ("2.5Gbit", 2_500_000_000),
            (" 512 kbit/s ", 512_000),
            ("800kbps", 800_000),
            ("12MB/s", 96_000_000),
            ("1MiB/s", 8_388_608),
        ] {
            assert_eq!(parse_rate(text), Ok(bits), "{text}");
        }
    }

    #[test]
    fn sizes_are_binary_unless_written_with_a_plain_b() {
        for (text, bytes) in [
            ("1448", 1448),
            ("64K", 65_536),
            ("1MiB", 1_048_576),
            ("5MB", 5_000_000),
            ("1.5g", 1_610_612_736),
            ("10B", 10),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn times_take_units() {
        assert_eq!(parse_time("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_time("100ms"), Ok(Duration::from_millis(100)));
        assert_eq!(parse_time("2m"), Ok(Duration::from_secs(120)));
    }

    #[test]
    fn nonsense_and_overflow_are_refused() {
        for text in ["", "-1", "1e9", "nan", "inf", "1.2.3", "é", "1é", "99999999999P", "1,5"] {
            assert!(parse_rate(text).is_err(), "{text}");
            assert!(parse_size(text).is_err(), "{text}");
            assert!(parse_time(text).is_err(), "{text}");
        }
        assert!(parse_rate("0.1").is_err(), "would round to unlimited");
        assert!(parse_rate("10MB").is_err(), "bits or bytes?");
    }

    #[test]
    fn dscp_names_and_cpu_lists_are_read() {
        assert_eq!(parse_dscp("EF"), Ok(46));
        assert_eq!(parse_dscp("af41"), Ok(34));
        assert_eq!(parse_dscp("cs1"), Ok(8));
        assert!(parse_dscp("64").is_err());
        assert_eq!(parse_cpus("0,2-3"), Ok(vec![0, 2, 3]));
        assert!(parse_cpus("3-1").is_err());
    }

    #[test]
    fn figures_print_with_three_digits() {
        assert_eq!(format_rate(941_400_000.0), "941 Mbit/s");
        assert_eq!(format_rate(999_900_000.0), "1.00 Gbit/s");
        for typed in ["5.00 MB", "500 GB", "1.50 TB", "128 kB", "64.0 KiB", "1.50 GiB", "500 MiB"] {
            let shown = format_asked_size(parse_size(typed).unwrap());
            // 128 kB is also 125 KiB.
            assert_eq!(shown, typed.replace("128 kB", "125 KiB"));
        }
        for typed in ["12.0 MB/s", "1.50 GiB/s", "800 kbit/s"] {
            assert_eq!(RateUnit::of(typed).format(parse_rate(typed).unwrap() as f64), typed);
        }
        assert_eq!(RateUnit::Fixed("Gbit/s", 1e9).format(1_234_567.0), "0.00123 Gbit/s");
        assert_eq!(format_size(1448), "1448 B");
        assert_eq!(format_size(1 << 20), "1.00 MiB");
        assert_eq!(format_time(0.000_085), "85.0 µs");
        assert_eq!(format_time(312.0), "5 min 12 s");
        assert_eq!(format_count(1_004_567), "1,004,567");
        assert_eq!(format_percent(0.0001), "<0.01%");
        assert_eq!(format_percent(99.99), "99.9%");
    }
}
