//! Round-trip time with and without the load.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LatencySource {
    /// goodput's own exchanges, on a connection beside the load.
    Probe,
    /// The sender's smoothed estimate, which hides short peaks.
    Tcp,
    /// The receiver's estimate from TCP timestamps, to about a millisecond.
    TcpReceiver,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub source: LatencySource,
    /// Just before the data.
    pub idle: Option<Quantiles>,
    pub loaded: Option<Quantiles>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Quantiles {
    pub median_seconds: f64,
    /// With fewer than 100 samples, the highest.
    pub p99_seconds: f64,
    pub samples: u64,
}

impl Quantiles {
    /// By nearest rank, so that each figure is one that was measured.
    pub fn of(seconds: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<_> = seconds.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let rank = |percent: usize| {
            sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
        };
        Some(Self {
            median_seconds: rank(50)?,
            p99_seconds: rank(99)?,
            samples: sorted.len() as u64,
        })
    }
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
