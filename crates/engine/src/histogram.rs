//! Times counted in bins of one width, such as delays or round trips.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bins {
    pub width: Duration,
    pub count: u32,
}

/// It takes memory only up to the highest bin in use.
#[derive(Debug, Clone, PartialEq)]
pub struct Histogram {
    bins: Bins,
    counts: Vec<u64>,
    /// Times under zero, which two clocks can yield, and past the last bin.
    pub below: u64,
    pub above: u64,
}

impl Histogram {
    pub fn new(bins: Bins) -> Self {
        Self { bins, counts: Vec::new(), below: 0, above: 0 }
    }

    pub fn record(&mut self, seconds: f64) {
        // In whole nanoseconds, so that a time on a bin's edge is not rounded into the bin before.
        let bin = (seconds * 1e9).round() as u64 / (self.bins.width.as_nanos() as u64).max(1);
        if seconds < 0.0 {
            self.below += 1;
        } else if bin >= self.bins.count.into() {
            self.above += 1;
        } else {
            self.add(bin as usize, 1);
        }
    }

    fn add(&mut self, bin: usize, count: u64) {
        self.counts.resize(self.counts.len().max(bin + 1), 0);
        self.counts[bin] += count;
    }

    /// Adds the counts of a histogram with the same bins.
    pub fn merge(&mut self, other: &Self) {
        other.filled().for_each(|(bin, count)| self.add(bin, count));
        self.below += other.below;
        self.above += other.above;
    }

    pub fn total(&self) -> u64 {
        self.below + self.counts.iter().sum::<u64>() + self.above
    }

    /// The bins that are not empty, numbered from 0, with their counts.
    pub fn filled(&self) -> impl Iterator<Item = (usize, u64)> {
        self.counts.iter().copied().enumerate().filter(|(_, count)| *count > 0)
    }

    /// The bin that takes the count past `percent` of all. `None` if that is outside the bins.
    pub fn percentile(&self, percent: f64) -> Option<usize> {
        let total = self.total();
        let rank = ((total as f64 * percent / 100.0) as u64).min(total.checked_sub(1)?);
        let mut left = rank.checked_sub(self.below)?;
        self.counts.iter().position(|count| left.checked_sub(*count).map(|n| left = n).is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(millis: &[f64]) -> Histogram {
        let mut histogram = Histogram::new(Bins { width: Duration::from_micros(100), count: 10 });
        millis.iter().for_each(|millis| histogram.record(millis / 1e3));
        histogram
    }

    #[test]
    fn a_bin_holds_its_lower_edge() {
        let mut histogram = of(&[0.0, 0.099, 0.3, -0.001]);
        histogram.merge(&of(&[0.3, 0.999, 1.0]));
        assert_eq!(Vec::from_iter(histogram.filled()), [(0, 2), (3, 2), (9, 1)]);
        assert_eq!((histogram.below, histogram.above, histogram.total()), (1, 1, 7));
    }

    #[test]
    fn a_percentile_outside_the_bins_is_unknown() {
        let histogram = of(&[-1.0, 0.15, 0.15, 0.55, 7.0]);
        let found = [5.0, 20.0, 60.0, 95.0].map(|percent| histogram.percentile(percent));
        assert_eq!(found, [None, Some(1), Some(5), None]);
        assert_eq!((of(&[]).percentile(50.0), of(&[0.2]).percentile(100.0)), (None, Some(2)));
    }
}
