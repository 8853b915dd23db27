//! Round-trip time with and without the load.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Best first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum LatencySource {
    /// goodput's own exchanges: the transactions, or a probe beside the load.
    Probe,
    /// The sender's smoothed estimate, which hides short peaks.
    Tcp,
    /// The receiver's estimate from TCP timestamps, to about a millisecond.
    TcpReceiver,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Latency {
    pub source: LatencySource,
    /// Just before the data, unless that is `congested`.
    pub idle: Option<Quantiles>,
    /// In place of `idle`, where the test showed that a queue stood before it began.
    pub congested: Option<Quantiles>,
    pub loaded: Option<Quantiles>,
    pub added: Option<AddedDelay>,
    /// The share of the load's time, from 0 to 1, in which a probe's exchanges were answered.
    pub coverage: Option<f64>,
}

impl Latency {
    /// Less than this above the least round trip may be the hosts' own scheduling.
    const MIN_QUEUE_SECONDS: f64 = 0.005;

    pub fn new(
        source: LatencySource,
        before: Option<Quantiles>,
        loaded: Option<Quantiles>,
    ) -> Self {
        let mut latency =
            Self { source, idle: before, congested: None, loaded, added: None, coverage: None };
        let queued = latency.min_seconds().zip(before).is_some_and(|(least, before)| {
            before.median_seconds - least > Self::MIN_QUEUE_SECONDS.max(0.1 * least)
        });
        if queued {
            latency.congested = latency.idle.take();
        }
        latency
    }

    /// Whether `loaded` leaves out so much of the test that the worst may be missing.
    pub fn is_sparse(&self) -> bool {
        self.coverage.is_some_and(|share| share < 0.7)
    }

    /// Just before the data, whatever the state of the path.
    pub fn before(&self) -> Option<Quantiles> {
        self.idle.or(self.congested)
    }

    /// The least round trip, before the load or under it. A receiver's estimate is too coarse.
    pub fn min_seconds(&self) -> Option<f64> {
        let loaded = self.loaded.filter(|_| self.source != LatencySource::TcpReceiver);
        self.before().into_iter().chain(loaded).filter_map(|q| q.min_seconds).reduce(f64::min)
    }
}

/// The median one-way delay under load, less that before it.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
pub struct AddedDelay {
    pub up_seconds: f64,
    pub down_seconds: f64,
}

/// The round trips that ended in one interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LatencySample {
    pub source: LatencySource,
    pub median_seconds: f64,
    pub max_seconds: f64,
}

impl LatencySample {
    /// Two medians do not give the median of both, so it is the mean of the two.
    pub(crate) fn joined(self, next: Self) -> Self {
        Self {
            source: self.source.max(next.source),
            median_seconds: self.median_seconds.midpoint(next.median_seconds),
            max_seconds: self.max_seconds.max(next.max_seconds),
        }
    }
}

/// Runs stored by the first release have only the median and the 99th percentile.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quantiles {
    pub min_seconds: Option<f64>,
    pub p10_seconds: Option<f64>,
    pub p25_seconds: Option<f64>,
    pub median_seconds: f64,
    pub p75_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
    pub p99_seconds: f64,
    pub max_seconds: Option<f64>,
    pub samples: u64,
}

impl Quantiles {
    /// By nearest rank, so that each figure is one that was measured.
    pub fn of(seconds: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<_> = seconds.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        Self::by_rank(sorted.len() as u64, |rank| sorted.get(rank as usize - 1).copied())
    }

    /// `at` gives the sample of a rank, counted from 1.
    pub fn by_rank(samples: u64, at: impl Fn(u64) -> Option<f64>) -> Option<Self> {
        let percentile = |percent: u64| at((samples * percent).div_ceil(100).max(1));
        Some(Self {
            min_seconds: percentile(0),
            p10_seconds: percentile(10),
            p25_seconds: percentile(25),
            median_seconds: percentile(50)?,
            p75_seconds: percentile(75),
            p90_seconds: percentile(90),
            p99_seconds: percentile(99)?,
            max_seconds: percentile(100),
            samples,
        })
    }

    /// Each known percentile with its seconds, lowest first.
    pub fn percentiles(&self) -> impl Iterator<Item = (f64, f64)> + use<> {
        let all = [
            (0.0, self.min_seconds),
            (10.0, self.p10_seconds),
            (25.0, self.p25_seconds),
            (50.0, Some(self.median_seconds)),
            (75.0, self.p75_seconds),
            (90.0, self.p90_seconds),
            (99.0, Some(self.p99_seconds)),
            (100.0, self.max_seconds),
        ];
        all.into_iter().filter_map(|(percent, seconds)| Some((percent, seconds?)))
    }
}

#[cfg(test)]
#[test]
fn a_path_that_was_faster_at_another_time_was_not_idle() {
    let is_idle = |before: &[f64], loaded: &[f64]| {
        let [before, loaded] =
            [before, loaded].map(|ms| Quantiles::of(ms.iter().map(|ms| ms / 1e3)));
        let latency = Latency::new(LatencySource::Probe, before, loaded);
        assert_eq!(latency.before(), before);
        latency.idle.is_some()
    };
    assert!(is_idle(&[20.0, 20.4, 21.0], &[20.1, 300.0]) && is_idle(&[0.05, 2.0, 2.0], &[0.03]));
    assert!(!is_idle(&[250.0, 252.0, 255.0], &[190.0, 300.0]));
    assert!(!is_idle(&[22.0, 60.0, 90.0], &[300.0]));
}

#[cfg(test)]
#[test]
fn quantiles_are_taken_by_nearest_rank() {
    let of = |count: u32| {
        Quantiles::of((1..=count).rev().map(f64::from)).map(|q| (q.median_seconds, q.p99_seconds))
    };
    assert_eq!(
        [0, 1, 5, 200].map(of),
        [None, Some((1.0, 1.0)), Some((3.0, 5.0)), Some((100.0, 198.0))]
    );
}
