//! Bytes, time and rate are each printed rounded, so together they say more than any one does.

use crate::import::builder::Sample;

/// Small ports of iperf mix up 1000 and 1024, which is 7.4% at giga.
const MAX_MISMATCH: f64 = 1.08;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Rounded {
    pub value: f64,
    /// Half of the last digit's place.
    error: f64,
}

impl Rounded {
    pub fn parse(word: &str) -> Option<Self> {
        let (whole, decimals) = word.split_once(['.', ',']).unwrap_or((word, ""));
        let is_digits = |text: &str| text.len() < 19 && text.bytes().all(|b| b.is_ascii_digit());
        (!whole.is_empty() && is_digits(whole) && is_digits(decimals)).then_some(())?;
        let value = word.replace(',', ".").parse().ok()?;
        Some(Self { value, error: 0.5 / 10f64.powi(decimals.len() as i32) })
    }

    /// A figure with one of iperf's units, in bytes. Those of bits step by 1000, of bytes by 1024.
    pub fn bytes(number: &str, unit: &str) -> Option<Self> {
        let unit = unit.to_ascii_lowercase();
        let unit = unit.strip_suffix('s').unwrap_or(&unit);
        let (prefix, step, bytes): (_, f64, _) = match unit.strip_suffix("bit") {
            Some(prefix) => (prefix, 1000.0, 0.125),
            None => (unit.strip_suffix("byte")?, 1024.0, 1.0),
        };
        let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
        Some(Self::parse(number)?.times(bytes * step.powi(power as i32)))
    }

    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, error: self.error * factor }
    }

    /// The time since `start`. A start of 0 is exact.
    pub fn since(self, start: Self) -> Self {
        let error = self.error + if start.value == 0.0 { 0.0 } else { start.error };
        Self { value: self.value - start.value, error }
    }

    fn low(self) -> f64 {
        (self.value - self.error).max(0.0)
    }

    fn high(self) -> f64 {
        (self.value + self.error).max(0.0)
    }

    fn nearest(self, value: f64) -> f64 {
        value.max(self.low()).min(self.high())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Agreement {
    /// The sample's bytes, time and rate each round to what was printed.
    Full,
    /// The bytes were a few percent off, and are worked out from the rate and time.
    Near,
    /// The rate is worked out from the bytes and time.
    None,
}

/// A sample from time 0. The printed rate stands, unless bytes and time show it to be too coarse.
/// Of those two, the one with fewer digits is worked out from the other.
pub(super) fn reconcile(
    bytes: Rounded,
    seconds: Rounded,
    bytes_per_second: Rounded,
) -> (Sample, Agreement) {
    let (slowest, fastest) = (bytes.low() / seconds.high(), bytes.high() / seconds.low());
    let quotient = bytes.value / seconds.value;
    let mismatch = (slowest / bytes_per_second.high()).max(bytes_per_second.low() / fastest);
    let rate = match (slowest..=fastest).contains(&bytes_per_second.value) {
        true => bytes_per_second.value,
        false => bytes_per_second.nearest(quotient),
    };
    let (count, time, rate, agreement) = if mismatch > MAX_MISMATCH || seconds.value < 0.0 {
        let rate = if seconds.value > 0.0 { quotient } else { 0.0 };
        (bytes.value, seconds.value, rate, Agreement::None)
    } else if mismatch > 1.0 + 1e-6 {
        let rate = bytes_per_second.value;
        (rate * seconds.value, seconds.value, rate, Agreement::Near)
    } else if rate == 0.0 {
        (bytes.value, seconds.value, rate, Agreement::Full)
    } else {
        let time_is_finer = seconds.error * bytes.value <= bytes.error * seconds.value;
        let time = if time_is_finer { seconds.value } else { seconds.nearest(bytes.value / rate) };
        let count = bytes.nearest(rate * time);
        (count, if count == rate * time { time } else { count / rate }, rate, Agreement::Full)
    };
    // Bytes that were printed in full stay as they are.
    let count =
        if bytes.error <= 0.5 && agreement == Agreement::Full { bytes.value } else { count };
    let sample = Sample {
        end: seconds.value,
        seconds: time,
        bytes: count.round() as u64,
        bits_per_second: rate * 8.0,
        ..Sample::default()
    };
    (sample, agreement)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> (u64, f64, f64, Agreement) {
        let words: Vec<_> = line.split(' ').collect();
        let [size, rate] = [1, 3].map(|at| Rounded::bytes(words[at], words[at + 1]).unwrap());
        let (sample, agreement) = reconcile(size, Rounded::parse(words[0]).unwrap(), rate);
        let four_places = |figure: f64| (figure * 1e4).round() / 1e4;
        (sample.bytes, four_places(sample.seconds), four_places(sample.bits_per_second), agreement)
    }

    #[test]
    fn the_coarsest_figure_follows_from_the_other_two() {
        use Agreement::*;
        assert_eq!(read("10.00 1.10 GBytes 942 Mbits"), (1_177_500_000, 10.0, 942e6, Full));
        assert_eq!(read("0.1 10.0 MBytes 943 Mbits"), (10_485_760, 0.089, 943e6, Full));
        assert_eq!(read("2.00 500 KBytes 0.00 Gbits"), (512_000, 2.0, 2_048_000.0, Full));
        assert_eq!(read("10.0 0.00 GBytes 250 KBytes"), (2_560_000, 10.0, 2_048_000.0, Full));
        assert_eq!(read("2.0 1001 Bytes 4000 bits"), (1001, 2.002, 4000.0, Full));
        assert_eq!(read("1.00 0.00 Bytes 0.00 bits"), (0, 1.0, 0.0, Full));
        assert_eq!(read("10.00 10.0 MBytes 8.00 Mbits"), (10_000_000, 10.0, 8e6, Near));
        assert_eq!(read("10.00 10.0 MBytes 80.0 Mbits").3, None);
    }
}
