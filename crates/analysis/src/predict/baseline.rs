//! How one figure compares with the earlier ones of its path.

use crate::stats::{mad, median, t_quantile};

/// Fewer runs say too little about what is usual.
const MIN_BASELINE_RUNS: usize = 5;
/// On a very steady path, a smaller change is unusual only in name.
const MIN_UNUSUAL_PERCENT: f64 = 5.0;
/// The standard deviation of a normal sample, in median absolute deviations.
const DEVIATIONS_PER_MAD: f64 = 1.4826;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Comparison {
    pub runs: usize,
    pub median: f64,
    /// From that median.
    pub change_percent: f64,
    /// Whether it lies outside the range that should hold 99 runs in 100.
    pub unusual: Option<bool>,
}

impl Comparison {
    /// `None` if there is no past to compare with.
    pub fn of(value: f64, earlier: &[f64]) -> Option<Self> {
        let middle = median(earlier).filter(|middle| *middle > 0.0)?;
        let change_percent = 100.0 * (value / middle - 1.0);
        let unusual = || {
            let half_width = t_quantile(0.995, earlier.len() as f64 - 1.0)? * DEVIATIONS_PER_MAD;
            let half_width_percent = 100.0 * half_width * mad(earlier)? / middle;
            Some(change_percent.abs() > half_width_percent.max(MIN_UNUSUAL_PERCENT))
        };
        Some(Self {
            runs: earlier.len(),
            median: middle,
            change_percent,
            unusual: unusual().filter(|_| earlier.len() >= MIN_BASELINE_RUNS),
        })
    }

    /// Whether the change is too small to be unusual on any path.
    pub fn is_small(&self) -> bool {
        self.change_percent.abs() <= MIN_UNUSUAL_PERCENT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_drop_is_unusual_only_on_a_steady_path() {
        let steady = Comparison::of(80.0, &[99.0, 100.0, 101.0, 100.0, 102.0]).unwrap();
        assert!((steady.change_percent + 20.0).abs() < 1e-9);
        assert_eq!(steady.unusual, Some(true));
        let noisy = Comparison::of(80.0, &[70.0, 100.0, 130.0, 85.0, 115.0]).unwrap();
        assert_eq!(noisy.unusual, Some(false));
    }

    #[test]
    fn a_small_change_or_a_short_past_is_not_called_unusual() {
        assert_eq!(Comparison::of(98.0, &[100.0; 9]).unwrap().unusual, Some(false));
        assert_eq!(Comparison::of(10.0, &[100.0; 4]).unwrap().unusual, None);
        assert_eq!(Comparison::of(10.0, &[]), None);
    }
}
