//! Amounts as iperf2 and iperf3 print them: bytes scale by 1024, bits by 1000.

const PREFIXES: [&str; 5] = ["", "K", "M", "G", "T"];

/// A value of `-f`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unit {
    bytes: bool,
    /// An index into `PREFIXES`; `None` picks one to suit each value.
    power: Option<usize>,
}

impl Unit {
    pub const ADAPTIVE_BITS: Self = Self { bytes: false, power: None };
    pub const ADAPTIVE_BYTES: Self = Self { bytes: true, power: None };

    /// `b k m g t` and the adaptive `a` are bits; their capitals are bytes.
    pub fn from_letter(letter: char) -> Option<Self> {
        let power = match letter.to_ascii_lowercase() {
            'a' => None,
            lower => Some("bkmgt".find(lower)?),
        };
        Some(Self { bytes: letter.is_ascii_uppercase(), power })
    }

    /// "1.10 GBytes", " 941 Mbits": at least four characters of number. For a rate, pass bytes
    /// per second and append "/sec".
    pub fn format(self, bytes: f64) -> String {
        let (amount, step, noun) =
            if self.bytes { (bytes, 1024f64, "Bytes") } else { (bytes * 8.0, 1000.0, "bits") };
        let best_power =
            || (1..PREFIXES.len()).take_while(|n| amount >= step.powi(*n as i32)).count();
        let power = self.power.unwrap_or_else(best_power);
        let value = amount / step.powi(power as i32);
        let decimals = [9.995, 99.95].iter().filter(|limit| value < **limit).count();
        format!("{value:4.decimals$} {}{noun}", PREFIXES[power])
    }
}

/// C's `%.{digits}g`, in which both tools print percentages.
pub fn significant(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits.saturating_sub(1));
    let Some((mantissa, Ok(exponent))) =
        scientific.split_once('e').map(|(mantissa, exponent)| (mantissa, exponent.parse::<i32>()))
    else {
        return scientific;
    };
    let trimmed = |number: &str| match number.contains('.') {
        true => number.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => number.to_owned(),
    };
    if (-4..digits as i32).contains(&exponent) {
        trimmed(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_keep_three_digits_in_four_columns() {
        for (letter, bytes, text) in [
            ('A', 0.0, "0.00 Bytes"),
            ('A', 1023.0, "1023 Bytes"),
            ('A', 131_072.0, " 128 KBytes"),
            ('a', 131_072.0, "1.05 Mbits"),
            ('a', 1_249_500.0, "10.0 Mbits"),
            ('k', 125e6, "1000000 Kbits"),
            ('G', 1_048_576.0, "0.00 GBytes"),
        ] {
            assert_eq!(Unit::from_letter(letter).unwrap().format(bytes), text);
        }
        assert_eq!(Unit::from_letter('x'), None);
    }

    #[test]
    fn percentages_print_as_in_c() {
        let printed = [0.0, 0.000_012, 0.0123, 1.0, 9.96, 45.6, 100.0].map(|p| significant(p, 2));
        assert_eq!(printed, ["0", "1.2e-05", "0.012", "1", "10", "46", "1e+02"]);
    }
}
