//! Turns one target's probes and trains into events, a timeline and totals.

use super::Update;
use analysis::{
    events::{Detector, Fate, Subject},
    stats::median,
};
use jiff::Timestamp;
use model::{
    Direction, Warning,
    watch::{WatchMethod, WatchSample, WatchedPath},
};
use std::{sync::mpsc::SyncSender, time::Instant};

/// For this long the timeline has a sample each second, so that a short watch has a picture.
const DETAILED_SECONDS: u32 = 600;
/// The rates may take longer to learn than the round trip, or never be.
const MAX_LEARNING_SECONDS: f64 = 20.0;

/// Seconds since the watch began. They never go back, and take in the time that this host slept.
#[derive(Debug, Clone, Copy)]
pub(super) struct Clock {
    pub began: Timestamp,
    zero: Instant,
    slept: f64,
}

impl Clock {
    pub fn start() -> Self {
        Self { began: Timestamp::now(), zero: Instant::now(), slept: 0.0 }
    }

    pub fn now(&mut self) -> f64 {
        let wall = Timestamp::now().duration_since(self.began).as_secs_f64();
        let awake = self.zero.elapsed().as_secs_f64();
        if wall - awake > self.slept + 1.0 {
            self.slept = wall - awake;
        }
        awake + self.slept
    }
}

/// What a target's threads share.
#[derive(Clone)]
pub(super) struct Reporter {
    pub subject: Subject,
    pub clock: Clock,
    index: usize,
    updates: SyncSender<(usize, Update)>,
}

impl Reporter {
    pub fn send(&self, update: Update) {
        // The receiver outlives every thread.
        let _ = self.updates.send((self.index, update));
    }

    pub fn warn(&self, code: &str, words: impl std::fmt::Display) {
        let message = format!("{}: {words}", self.subject.target);
        self.send(Update::Warning(Warning { code: code.into(), message }));
    }
}

pub(super) struct Observer {
    pub reporter: Reporter,
    pub detector: Detector,
    pub path: WatchedPath,
    /// Sent and received since the last report.
    bytes: [u64; 2],
    reported_at: f64,
    sample_seconds: u32,
    sample: WatchSample,
    round_trips: Vec<f64>,
    rates: [Vec<f64>; 2],
    /// A bit for each of the last trains that met no queue.
    lower_bounds: [u8; 2],
}

impl Observer {
    pub fn new(
        subject: Subject,
        (index, targets): (usize, usize),
        clock: Clock,
        updates: SyncSender<(usize, Update)>,
    ) -> Self {
        let (bytes, reported_at, sample, round_trips, rates, lower_bounds) = Default::default();
        Self {
            path: WatchedPath { target: subject.target.clone(), ..Default::default() },
            detector: Detector::new(subject.clone()),
            reporter: Reporter { subject, clock, index, updates },
            // So that a day of any watch is small.
            sample_seconds: 10 * targets.div_ceil(4) as u32,
            bytes,
            reported_at,
            sample,
            round_trips,
            rates,
            lower_bounds,
        }
    }

    pub fn now(&mut self) -> f64 {
        self.reporter.clock.now()
    }

    pub fn begin(&mut self, method: WatchMethod) {
        self.path.method = Some(method);
        self.report();
    }

    pub fn count_bytes(&mut self, [sent, received]: [u64; 2]) {
        self.bytes = [self.bytes[0] + sent, self.bytes[1] + received];
    }

    /// In the order in which they were sent.
    pub fn probe(&mut self, at: f64, fate: Fate) {
        if at >= f64::from(self.sample.end) {
            self.close_sample();
            let seconds = if (at as u32) < DETAILED_SECONDS {
                self.sample_seconds / 10
            } else {
                self.sample_seconds
            };
            let start = at as u32 / seconds * seconds;
            self.sample = WatchSample { start, end: start + seconds, ..Default::default() };
        }
        let is_lost = !matches!(fate, Fate::Answered { .. });
        (self.sample.probes, self.sample.lost) =
            (self.sample.probes + 1, self.sample.lost + u32::from(is_lost));
        (self.path.probes, self.path.lost) =
            (self.path.probes + 1, self.path.lost + u64::from(is_lost));
        if let Fate::Answered { round_trip, .. } = fate {
            self.round_trips.push(round_trip);
        }
        self.detector.probe(at, fate);
        self.pass_on_events();
        if at - self.reported_at >= 1.0 {
            self.reported_at = at;
            self.report();
        }
    }

    pub fn train(
        &mut self,
        at: f64,
        direction: Direction,
        bits_per_second: f64,
        is_lower_bound: bool,
    ) {
        self.detector.train(at, direction, bits_per_second, is_lower_bound);
        let recent = &mut self.lower_bounds[direction as usize];
        *recent = *recent << 1 | u8::from(is_lower_bound);
        self.rates[direction as usize].extend((!is_lower_bound).then_some(bits_per_second));
        self.pass_on_events();
    }

    fn pass_on_events(&mut self) {
        self.detector
            .take_ended()
            .into_iter()
            .for_each(|event| self.reporter.send(Update::Event(event)));
    }

    fn close_sample(&mut self) {
        let round_trips = std::mem::take(&mut self.round_trips);
        let [up, down] =
            std::mem::take(&mut self.rates).map(|rates| median(&rates).map(|rate| rate as f32));
        if self.sample.probes > 0 {
            self.reporter.send(Update::Sample(WatchSample {
                median_seconds: median(&round_trips).map(|seconds| seconds as f32),
                max_seconds: round_trips.into_iter().reduce(f64::max).map(|seconds| seconds as f32),
                up_bits_per_second: up,
                down_bits_per_second: down,
                ..self.sample
            }));
        }
    }

    fn report(&mut self) {
        let path = &mut self.path;
        path.round_trip_seconds = self.detector.normal_round_trip();
        [path.up_bits_per_second, path.down_bits_per_second] =
            Direction::ALL.map(|way| self.detector.normal_rate(way).map(f64::round));
        let is_lower_bound = |way: usize| self.lower_bounds[way].count_ones() >= 3;
        path.up_is_lower_bound = path.up_bits_per_second.map(|_| is_lower_bound(0));
        path.down_is_lower_bound = path.down_bits_per_second.map(|_| is_lower_bound(1));
        let awaits_rates = path.method == Some(WatchMethod::Goodput)
            && path.up_bits_per_second.and(path.down_bits_per_second).is_none()
            && self.reported_at < MAX_LEARNING_SECONDS;
        let has_learned = path.round_trip_seconds.is_some() && !awaits_rates;
        self.reporter.send(Update::Bytes(std::mem::take(&mut self.bytes)));
        self.reporter.send(Update::State {
            path: path.clone(),
            open: self.detector.open(),
            has_learned,
        });
    }

    pub fn finish(mut self) {
        self.close_sample();
        self.report();
    }
}
