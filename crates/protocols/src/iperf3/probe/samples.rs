//! The round trips under load, each weighted by the time that it stands for. Long ones come less
//! often, and would otherwise count for too little.

use super::one_way::{Exchange, added_delay};
use engine::{Downsampled, RoundTrips};
use model::{Latency, LatencySource, Quantiles};
use std::{sync::Arc, time::Duration};

const TICK_SECONDS: f64 = 0.02;
/// A sample stands for no more than this, and a round trip or two, before it.
const MAX_GAP_SECONDS: f64 = 1.5;

#[derive(Default)]
pub(super) struct Samples {
    /// For the intervals of each direction.
    pub round_trips: Vec<Arc<RoundTrips>>,
    /// Seconds on the probe's clock: the end of the warm-up, and the latest sample.
    measured_from: f64,
    last_at: f64,
    ticks: Downsampled<Exchange>,
    count: u64,
    covered_seconds: f64,
}

impl Samples {
    /// What is timed before `at` goes only to the intervals.
    pub fn measure_from(&mut self, at: f64) {
        (self.measured_from, self.last_at) = (at, at);
    }

    pub fn add(&mut self, one: Exchange) {
        let time = Duration::from_secs_f64(one.round_trip);
        self.round_trips.iter().for_each(|direction| direction.record(time));
        if one.at >= self.measured_from {
            let seconds =
                (one.at - self.last_at).clamp(0.0, MAX_GAP_SECONDS + 2.0 * one.round_trip);
            (0..((seconds / TICK_SECONDS).round() as u32).max(1))
                .for_each(|_| self.ticks.push(one));
            (self.last_at, self.count) = (self.last_at.max(one.at), self.count + 1);
            self.covered_seconds += seconds;
        }
    }

    /// `load_ended` is on the probe's clock.
    pub fn latency(&self, before: &[Exchange], load_ended: f64) -> Latency {
        let loaded = self.ticks.values();
        let quantiles = |all: &[Exchange]| Quantiles::of(all.iter().map(|one| one.round_trip));
        let under_load =
            quantiles(loaded).map(|quantiles| Quantiles { samples: self.count, ..quantiles });
        let last = loaded.last().map(|last| MAX_GAP_SECONDS + last.round_trip);
        let covered =
            last.map(|tail| self.covered_seconds + tail.min(load_ended - self.last_at).max(0.0));
        Latency {
            added: added_delay(before, loaded),
            coverage: covered
                .map(|seconds| (seconds / (load_ended - self.measured_from).max(1e-3)).min(1.0)),
            ..Latency::new(LatencySource::Probe, quantiles(before), under_load)
        }
    }
}

#[cfg(test)]
#[test]
fn a_growing_queue_has_the_median_of_its_time_and_a_silence_is_not_covered() {
    let mut samples = Samples::default();
    // One at a time, while the round trip grows from 20 to 420 ms in 10 s.
    let mut at = 0.0;
    while at < 10.0 {
        let round_trip = 0.02 + 0.04 * at;
        samples.add(Exchange { at, round_trip, up: None });
        at += round_trip;
    }
    let latency = samples.latency(&[], 10.0);
    assert!((latency.loaded.unwrap().median_seconds - 0.22).abs() < 0.012, "{latency:?}");
    assert!(latency.coverage > Some(0.99) && samples.latency(&[], 30.0).coverage < Some(0.4));
}
