//! A histogram of round trips that threads add to without a lock, which `hdrhistogram` cannot be.

use model::Quantiles;
use portable_atomic::AtomicU64;
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

/// Each doubling has 128 bins, so the middle of one is within 0.4% of what it holds.
const BIN_BITS: u32 = 7;
const UNIT_NANOS: u64 = 16;
/// They reach beyond an hour.
const BINS: usize = 32 << BIN_BITS;

fn bin_of(nanos: u64) -> usize {
    let units = nanos / UNIT_NANOS;
    let shift = (units | 1).ilog2().saturating_sub(BIN_BITS);
    (((shift as usize) << BIN_BITS) + (units >> shift) as usize).min(BINS - 1)
}

fn middle_nanos(bin: usize) -> u64 {
    let shift = (bin >> BIN_BITS).saturating_sub(1);
    let width = UNIT_NANOS << shift;
    (bin - (shift << BIN_BITS)) as u64 * width + width / 2
}

#[derive(Debug)]
pub struct RoundTrips {
    bins: Box<[AtomicU32]>,
    max_nanos: AtomicU64,
}

impl Default for RoundTrips {
    fn default() -> Self {
        Self { bins: (0..BINS).map(|_| AtomicU32::new(0)).collect(), max_nanos: 0.into() }
    }
}

impl RoundTrips {
    pub fn record(&self, time: Duration) {
        let nanos = time.as_nanos() as u64;
        if nanos > self.max_nanos.load(Relaxed) {
            self.max_nanos.fetch_max(nanos, Relaxed);
        }
        self.bins[bin_of(nanos)].fetch_add(1, Relaxed);
    }

    /// Moves what has been recorded into `tally`.
    pub(crate) fn drain_into(&self, tally: &mut Tally) {
        for (bin, count) in
            self.bins.iter().enumerate().filter(|(_, count)| count.load(Relaxed) > 0)
        {
            *tally.counts.entry(bin).or_default() += u64::from(count.swap(0, Relaxed));
        }
        tally.max_nanos = tally.max_nanos.max(self.max_nanos.swap(0, Relaxed));
    }
}

/// The round trips of an interval or of a test.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    counts: BTreeMap<usize, u64>,
    max_nanos: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        other.counts.iter().for_each(|(bin, count)| *self.counts.entry(*bin).or_default() += count);
        self.max_nanos = self.max_nanos.max(other.max_nanos);
    }

    pub fn count(&self) -> u64 {
        self.counts.values().sum()
    }

    pub fn quantiles(&self) -> Option<Quantiles> {
        let top = *self.counts.last_key_value()?.0;
        // A record that was drained halfway may have left its maximum with a neighbour.
        let max = if bin_of(self.max_nanos) == top { self.max_nanos } else { middle_nanos(top) };
        let all = self.count();
        Quantiles::by_rank(all, |rank| {
            let mut below = 0;
            let (bin, _) = self.counts.iter().find(|(_, count)| {
                below += **count;
                below >= rank
            })?;
            Some(if rank == all { max } else { middle_nanos(*bin).min(max) } as f64 / 1e9)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_percentile_is_within_half_a_percent_and_the_maximum_exact(
            exponents in prop::collection::vec(3.5f64..12.0, 1..300),
        ) {
            let times = Vec::from_iter(exponents.iter().map(|e| Duration::from_nanos(10f64.powf(*e) as u64)));
            let (shared, mut tally) = (RoundTrips::default(), Tally::default());
            for part in times.chunks(100) {
                part.iter().for_each(|time| shared.record(*time));
                shared.drain_into(&mut tally);
            }
            let exact = Quantiles::of(times.iter().map(|time| time.as_nanos() as f64 / 1e9)).unwrap();
            let found = tally.quantiles().unwrap();
            prop_assert_eq!((found.samples, found.max_seconds), (exact.samples, exact.max_seconds));
            for ((_, found), (_, exact)) in found.percentiles().zip(exact.percentiles()) {
                prop_assert!((found / exact - 1.0).abs() < 0.005, "{found} for {exact}");
            }
        }
    }
}
