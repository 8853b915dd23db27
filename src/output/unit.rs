//! The one unit in which a table or plot shows all its figures of one metric.

use model::{
    Metric,
    units::{RateUnit, parse_rate},
};
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    pub name: &'static str,
    pub metric: Metric,
    /// In the metric's own unit.
    size: f64,
}

const fn unit(name: &'static str, size: f64) -> Unit {
    Unit { name, metric: Metric::Rate, size }
}

const BITS: [Unit; 4] =
    [unit("bit/s", 1.0), unit("kbit/s", 1e3), unit("Mbit/s", 1e6), unit("Gbit/s", 1e9)];
const BYTES: [Unit; 7] = [
    unit("B/s", 8.0),
    unit("kB/s", 8e3),
    unit("MB/s", 8e6),
    unit("GB/s", 8e9),
    unit("KiB/s", 8.0 * 1024.0),
    unit("MiB/s", 8.0 * 1048576.0),
    unit("GiB/s", 8.0 * 1073741824.0),
];

impl Unit {
    /// The unit that the user chose for rates, or else one that suits `values`.
    pub fn choose(metric: Metric, values: impl IntoIterator<Item = f64>) -> Self {
        let highest = values.into_iter().reduce(f64::max);
        let fits = |unit: &Self| unit.size <= highest.unwrap_or(1e6);
        let (name, size) = match metric {
            Metric::Rate => {
                let units = match RateUnit::chosen() {
                    RateUnit::Fixed(name, size) => return unit(name, size),
                    RateUnit::Bits => &BITS,
                    RateUnit::Bytes => &BYTES[..4],
                    RateUnit::BinaryBytes => &BYTES[4..],
                };
                return units.iter().copied().rfind(fits).unwrap_or(units[0]);
            }
            Metric::Latency if highest.is_some_and(|seconds| seconds < 1e-3) => ("µs", 1e-6),
            Metric::Latency => ("ms", 1e-3),
            Metric::Loss => ("%", 1.0),
            Metric::Retransmits => ("segments", 1.0),
            Metric::Transactions => ("per second", 1.0),
        };
        Self { name, metric, size }
    }

    pub fn fixed(self) -> RateUnit {
        RateUnit::Fixed(self.name, self.size)
    }

    /// What a sentence calls the metric.
    pub fn noun(self) -> &'static str {
        if self.metric == Metric::Latency { "round trip" } else { self.metric.name() }
    }

    /// The same to begin a sentence with.
    pub fn subject(self) -> String {
        let (first, rest) = self.noun().split_at(1);
        first.to_uppercase() + rest
    }

    /// "Rate up in Mbit/s".
    pub fn caption(self, subject: &str) -> String {
        let link = if self.metric == Metric::Transactions { "" } else { "in " };
        format!("{subject} {link}{}", self.name)
    }

    pub fn scale(self, value: f64) -> f64 {
        value / self.size
    }

    /// `value` in this unit, to the decimals that give `like` four significant digits.
    pub fn number_like(self, value: f64, like: f64) -> String {
        let max_decimals = if self.metric == Metric::Retransmits { 1.0 } else { 9.0 };
        let decimals = match self.scale(like) {
            0.0 => 0,
            like => (3.0 - like.abs().log10().floor()).clamp(0.0, max_decimals) as usize,
        };
        format!("{:.decimals$}", self.scale(value))
    }

    pub fn number(self, value: f64) -> String {
        self.number_like(value, value)
    }

    /// "94.13 ± 0.21", or only the mean of a single run.
    #[cfg(feature = "history")]
    pub fn mean_and_margin(self, summary: &model::series::Summary) -> String {
        let margin =
            summary.ci95.map(|[_, high]| self.number_like(high - summary.mean, summary.mean));
        margin
            .into_iter()
            .fold(self.number(summary.mean), |mean, margin| format!("{mean} ± {margin}"))
    }

    /// "11.77 MB/s".
    pub fn text(self, value: f64) -> String {
        let space = if self.metric == Metric::Loss { "" } else { " " };
        format!("{}{space}{}", self.number(value), self.name)
    }
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = || BITS.into_iter().chain(BYTES);
        let is_word = text.trim().starts_with(char::is_alphabetic);
        let size = parse_rate(&format!("1{text}")).ok().filter(|_| is_word);
        all().find(|unit| Some(unit.size as u64) == size).ok_or_else(|| {
            format!("choose one of {}", all().map(|unit| unit.name).collect::<Vec<_>>().join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_decimal_bytes_and_binary_bytes_differ() {
        let shown = |unit: &str| unit.parse::<Unit>().map(|unit| unit.text(94_128_000.0));
        assert_eq!(shown("Mbps").unwrap(), "94.13 Mbit/s");
        assert_eq!(shown("MB/s").unwrap(), "11.77 MB/s");
        assert_eq!(shown("MiB/s").unwrap(), "11.22 MiB/s");
        assert_eq!(shown("Gbit/s").unwrap(), "0.09413 Gbit/s");
        for bad in ["", "MB", "000", "furlongs"] {
            assert!(shown(bad).unwrap_err().contains("MB/s"));
        }
    }
}
