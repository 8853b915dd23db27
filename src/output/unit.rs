//! The one unit in which a table or plot shows all its rates.

use model::units::parse_rate;
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    pub name: &'static str,
    bits_per_second: f64,
}

const fn unit(name: &'static str, bits_per_second: f64) -> Unit {
    Unit { name, bits_per_second }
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
    /// The largest unit of bits in which the highest of `rates` is at least 1.
    pub fn for_rates(rates: impl IntoIterator<Item = f64>) -> Self {
        let highest = rates.into_iter().reduce(f64::max).unwrap_or(1e6);
        BITS.into_iter().rfind(|unit| unit.bits_per_second <= highest).unwrap_or(BITS[0])
    }

    pub fn scale(self, bits_per_second: f64) -> f64 {
        bits_per_second / self.bits_per_second
    }

    /// `bits_per_second` in this unit, to the decimals that give `like` four significant digits.
    pub fn number_like(self, bits_per_second: f64, like: f64) -> String {
        let decimals = match self.scale(like) {
            0.0 => 0,
            like => (3.0 - like.abs().log10().floor()).clamp(0.0, 9.0) as usize,
        };
        format!("{:.decimals$}", self.scale(bits_per_second))
    }

    pub fn number(self, bits_per_second: f64) -> String {
        self.number_like(bits_per_second, bits_per_second)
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
    pub fn rate(self, bits_per_second: f64) -> String {
        format!("{} {}", self.number(bits_per_second), self.name)
    }
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = || BITS.into_iter().chain(BYTES);
        let is_word = text.trim().starts_with(char::is_alphabetic);
        let size = parse_rate(&format!("1{text}")).ok().filter(|_| is_word);
        all().find(|unit| Some(unit.bits_per_second as u64) == size).ok_or_else(|| {
            format!("choose one of {}", all().map(|unit| unit.name).collect::<Vec<_>>().join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_decimal_bytes_and_binary_bytes_differ() {
        let shown = |unit: &str| unit.parse::<Unit>().map(|unit| unit.rate(94_128_000.0));
        assert_eq!(shown("Mbps").unwrap(), "94.13 Mbit/s");
        assert_eq!(shown("MB/s").unwrap(), "11.77 MB/s");
        assert_eq!(shown("MiB/s").unwrap(), "11.22 MiB/s");
        assert_eq!(shown("Gbit/s").unwrap(), "0.09413 Gbit/s");
        for bad in ["", "MB", "000", "furlongs"] {
            assert!(shown(bad).unwrap_err().contains("MB/s"));
        }
    }
}
