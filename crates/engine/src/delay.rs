//! How one-way delay changes over a stream, which shows a queue filling before it overflows.
//! Only differences count, so the two clocks may be apart by any amount.

const BUCKETS: usize = 64;

#[derive(Debug, Clone)]
pub(crate) struct DelayMeter {
    first_transit: Option<i64>,
    /// Sums of transit time, each over `per_bucket` datagrams in order of arrival.
    sums: [f64; BUCKETS],
    per_bucket: u64,
    count: u64,
    lowest: f64,
}

impl Default for DelayMeter {
    fn default() -> Self {
        Self { first_transit: None, sums: [0.0; BUCKETS], per_bucket: 1, count: 0, lowest: 0.0 }
    }
}

impl DelayMeter {
    #[inline]
    pub fn record(&mut self, sent_nanos: i64, arrived_nanos: i64) {
        let transit = arrived_nanos.wrapping_sub(sent_nanos);
        let seconds = transit.wrapping_sub(*self.first_transit.get_or_insert(transit)) as f64 / 1e9;
        if self.count == self.per_bucket * BUCKETS as u64 {
            self.sums = std::array::from_fn(|index| {
                self.sums.get(2 * index..2 * index + 2).map_or(0.0, |pair| pair[0] + pair[1])
            });
            self.per_bucket *= 2;
        }
        self.sums[(self.count >> self.per_bucket.ilog2()) as usize] += seconds;
        self.count += 1;
        self.lowest = self.lowest.min(seconds);
    }

    /// The median delay of the last quarter of the datagrams, less that of the first quarter.
    pub fn rise_seconds(&self) -> Option<f64> {
        let full = &self.sums[..(self.count / self.per_bucket) as usize];
        let median = |sums: &[f64]| {
            Some(
                model::Quantiles::of(sums.iter().copied())?.median_seconds / self.per_bucket as f64,
            )
        };
        let quarter = full.len() / 4;
        Some(median(&full[full.len() - quarter..])? - median(&full[..quarter])?)
    }

    /// The mean delay above the lowest.
    pub fn queue_seconds(&self) -> Option<f64> {
        (self.count > 1)
            .then(|| (self.sums.iter().sum::<f64>() / self.count as f64 - self.lowest).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(delays: impl Iterator<Item = i64>) -> DelayMeter {
        let mut meter = DelayMeter::default();
        delays
            .zip(0..)
            .for_each(|(delay, n)| meter.record(n * 1000 - 7_000_000_000_000, n * 1000 + delay));
        meter
    }

    #[test]
    fn a_filling_queue_rises_by_three_quarters_of_its_growth() {
        let meter = after((0..1024).map(|n| n * 1000));
        assert!((meter.rise_seconds().unwrap() - 768e-6).abs() < 1e-9);
        assert!((meter.queue_seconds().unwrap() - 511.5e-6).abs() < 1e-9);
    }

    #[test]
    fn one_late_datagram_is_no_rise_and_three_datagrams_say_nothing() {
        assert_eq!(
            after((0..40).map(|n| if n == 39 { 5_000_000 } else { 10 })).rise_seconds(),
            Some(0.0)
        );
        assert_eq!(after(0..3).rise_seconds(), None);
    }
}
