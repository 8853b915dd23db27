//! nuttcp's jitter: how far the gap between two arrivals is from the gap that the rate implies.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use wire::nuttcp::Params;

/// nuttcp prints milliseconds to four decimals.
const TICK_SECONDS: f64 = 1e-7;

/// The largest of all streams, in ticks plus one, so that 0 is none.
#[derive(Default)]
pub struct MaxJitter {
    interval: AtomicU32,
    total: AtomicU32,
}

fn seconds(stored: u32) -> Option<f64> {
    Some(f64::from(stored.checked_sub(1)?) * TICK_SECONDS)
}

impl MaxJitter {
    /// Since the last call.
    pub fn take_interval(&self) -> Option<f64> {
        seconds(self.interval.swap(0, Relaxed))
    }

    pub fn total(&self) -> Option<f64> {
        seconds(self.total.load(Relaxed))
    }
}

/// Of one stream.
pub struct GapMeter {
    expected: Duration,
    last: Option<Instant>,
    max: Arc<MaxJitter>,
}

impl GapMeter {
    /// `None` unless the test asks for jitter.
    pub fn new(params: &Params, max: &Arc<MaxJitter>) -> Option<Self> {
        let kilobits = params.kilobits_per_second.filter(|_| params.jitter)?;
        let round_bits = 8 * u64::from(params.buffer_bytes) * u64::from(params.streams);
        let expected = Duration::from_nanos(round_bits * 1_000_000 / kilobits.max(1));
        Some(Self { expected, last: None, max: max.clone() })
    }

    pub fn record(&mut self, arrival: Instant) {
        let Some(last) = self.last.replace(arrival) else { return };
        let jitter = arrival.saturating_duration_since(last).abs_diff(self.expected);
        let stored = (jitter.as_secs_f64() / TICK_SECONDS + 1.5) as u32;
        self.max.interval.fetch_max(stored, Relaxed);
        self.max.total.fetch_max(stored, Relaxed);
    }
}

#[test]
fn the_largest_departure_from_the_rates_gap_is_kept() {
    let kilobits_per_second = Some(800);
    let params =
        Params { buffer_bytes: 1000, kilobits_per_second, jitter: true, ..Params::default() };
    let (max, start) = (Arc::default(), Instant::now());
    let mut meter = GapMeter::new(&params, &max).unwrap();
    let mut interval = |arrivals_ms: &[u64]| {
        arrivals_ms.iter().for_each(|ms| meter.record(start + Duration::from_millis(*ms)));
        max.take_interval().map(|seconds| (seconds * 1e6).round())
    };
    let each = [interval(&[0]), interval(&[10, 23, 26]), interval(&[36]), interval(&[])];
    assert_eq!(each, [None, Some(7000.0), Some(0.0), None]);
    assert_eq!(max.total().map(|seconds| (seconds * 1e6).round()), Some(7000.0));
}
