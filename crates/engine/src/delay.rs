//! How one-way delay changes over a stream, which shows a queue filling before it overflows.
//! Only differences count, so the two clocks may be apart by any amount.

use crate::Downsampled;
use model::{DelayVariation, Quantiles};

const BUCKETS: usize = 64;
/// Two clocks' rates differ by less than this. A steeper rise is a queue.
pub const MAX_CLOCK_DRIFT: f64 = 200e-6;

/// When a datagram was sent and its delay, both in seconds from those of the first.
#[derive(Debug, Clone, Copy, Default)]
struct Sample {
    at: f64,
    delay: f64,
}

/// A run of datagrams in order of arrival.
#[derive(Debug, Clone, Copy)]
struct Bucket {
    sum: f64,
    lowest: Sample,
    highest: Sample,
}

impl Bucket {
    #[inline]
    fn plus(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            lowest: if other.lowest.delay < self.lowest.delay { other.lowest } else { self.lowest },
            highest: if other.highest.delay > self.highest.delay {
                other.highest
            } else {
                self.highest
            },
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct DelayMeter {
    /// The first datagram's stamp and transit time.
    first: Option<(i64, i64)>,
    buckets: Vec<Bucket>,
    per_bucket: u64,
    count: u64,
    samples: Downsampled<[f32; 2]>,
}

impl DelayMeter {
    /// The streams of a direction share the memory for samples.
    pub fn new(streams: u32) -> Self {
        let samples = Downsampled::new((16_384 / streams as usize).max(512));
        Self { first: None, buckets: Vec::new(), per_bucket: 1, count: 0, samples }
    }

    #[inline]
    pub fn record(&mut self, sent_nanos: i64, arrived_nanos: i64) {
        let transit = arrived_nanos.wrapping_sub(sent_nanos);
        let (first_sent, first_transit) = *self.first.get_or_insert((sent_nanos, transit));
        let [at, delay] =
            [sent_nanos.wrapping_sub(first_sent), transit.wrapping_sub(first_transit)]
                .map(|nanos| nanos as f64 * 1e-9);
        if self.count == self.per_bucket * BUCKETS as u64 {
            self.buckets = self.buckets.chunks(2).map(|pair| pair[0].plus(pair[1])).collect();
            self.per_bucket *= 2;
        }
        let sample = Sample { at, delay };
        let one = Bucket { sum: delay, lowest: sample, highest: sample };
        match self.buckets.get_mut((self.count >> self.per_bucket.ilog2()) as usize) {
            Some(bucket) => *bucket = bucket.plus(one),
            None => self.buckets.push(one),
        }
        self.count += 1;
        self.samples.push([at as f32, delay as f32]);
    }

    /// How fast the clocks drift apart: the slope of the line that lies under every delay and is
    /// highest at the middle of the test (Moon, Skelly and Towsley, 1999).
    fn drift(&self) -> f64 {
        let lows = || self.buckets.iter().map(|bucket| bucket.lowest);
        let middle = lows().map(|low| low.at).sum::<f64>() / self.buckets.len() as f64;
        let chords = lows().filter(|early| early.at < middle).flat_map(|early| {
            lows().filter(move |late| late.at >= middle).map(move |late| {
                let slope = (late.delay - early.delay) / (late.at - early.at);
                (early.delay + slope * (middle - early.at), slope)
            })
        });
        let lowest = chords.min_by(|one, other| one.0.total_cmp(&other.0));
        lowest.map(|(_, slope)| slope).filter(|slope| slope.abs() <= MAX_CLOCK_DRIFT).unwrap_or(0.0)
    }

    pub fn variation(&self) -> Option<DelayVariation> {
        let drift = self.drift();
        let level = |sample: Sample| sample.delay - drift * sample.at;
        let samples = self.samples.values().iter();
        let samples =
            samples.map(|[at, delay]| level(Sample { at: (*at).into(), delay: (*delay).into() }));
        let quantiles = Quantiles::of(samples).filter(|_| self.count > 1)?;
        let least =
            self.buckets.iter().map(|b| level(b.lowest)).fold(quantiles.min_seconds?, f64::min);
        let most =
            self.buckets.iter().map(|b| level(b.highest)).fold(quantiles.max_seconds?, f64::max);
        Some(DelayVariation {
            median_seconds: quantiles.median_seconds - least,
            p99_seconds: quantiles.p99_seconds - least,
            max_seconds: most - least,
        })
    }

    /// The median delay of the last quarter of the datagrams, less that of the first quarter.
    pub fn rise_seconds(&self) -> Option<f64> {
        let full = &self.buckets[..(self.count / self.per_bucket) as usize];
        let median = |buckets: &[Bucket]| {
            let sums = Quantiles::of(buckets.iter().map(|bucket| bucket.sum))?;
            Some(sums.median_seconds / self.per_bucket as f64)
        };
        let quarter = full.len() / 4;
        Some(median(&full[full.len() - quarter..])? - median(&full[..quarter])?)
    }

    /// The mean delay above the lowest.
    pub fn queue_seconds(&self) -> Option<f64> {
        let all = self.buckets.iter().copied().reduce(Bucket::plus).filter(|_| self.count > 1)?;
        Some((all.sum / self.count as f64 - all.lowest.delay).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(delays: impl Iterator<Item = i64>) -> DelayMeter {
        let mut meter = DelayMeter::new(1);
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
    fn variation_is_above_the_least_whatever_the_clocks_drift() {
        for drift_per_million in [0, 80, -150] {
            let mut meter = DelayMeter::new(1);
            // Ten minutes of voice. One datagram in 20 is 8 ms late, and one 40 ms.
            for n in 0..30_000i64 {
                let late = if n == 777 { 40 } else { 8 * i64::from(n % 20 == 0) };
                let sent = n * 20_000_000;
                meter.record(sent, sent + sent / 1_000_000 * drift_per_million + late * 1_000_000);
            }
            let found = meter.variation().unwrap();
            let found = [found.median_seconds, found.p99_seconds, found.max_seconds];
            assert_eq!(found.map(|seconds| (seconds * 1e5).round() / 100.0), [0.0, 8.0, 40.0]);
        }
    }

    #[test]
    fn a_filling_queue_is_not_taken_for_drift() {
        let variation = after((0..1024).map(|n| n * 10)).variation().unwrap();
        assert!((variation.max_seconds - 10_230e-9).abs() < 1e-10, "{variation:?}");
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
