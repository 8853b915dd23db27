//! One run, split into the time it lost at the start and the rate it then kept.
//!
//! A short run's mean rate includes TCP's slow start, which a long transfer pays only once.

use super::weighting::Moment;
use crate::reading::Burst;
use jiff::tz::TimeZone;
use model::{Basis, Direction, Flow, Run};

/// Ten segments (RFC 6928).
const INITIAL_WINDOW_BYTES: f64 = 14_480.0;
/// Slow start and the recovery from its overshoot are over after about this many round trips.
const SETTLING_RTTS: f64 = 20.0;
const MIN_SETTLING_SECONDS: f64 = 0.9;
/// The rate is read from the intervals only if this much of the run came after settling.
const MIN_STEADY_SECONDS: f64 = 2.0;
/// In less time, a shaper's burst or one delay in scheduling decides the rate.
const MIN_RUN_SECONDS: f64 = 0.1;
/// A run that was mostly slow start does not show what rate would have followed.
const MAX_RAMP_SHARE: f64 = 0.6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub(super) at: Moment,
    /// Connecting, logging in and waiting for the first byte.
    setup_seconds: f64,
    /// The time lost on the way up to the steady rate.
    ramp_seconds: f64,
    bytes_per_second: f64,
    /// A start that was faster than that.
    burst: Option<Burst>,
    rtt_seconds: Option<f64>,
    initial_window_bytes: f64,
    /// An upload's clock also runs while its data crosses the path and the answer comes back.
    idle_rtts: f64,
    /// What the run itself moved, and how long that took without the set-up.
    pub bytes: f64,
    pub seconds: f64,
    /// The run may have ended before TCP reached the path's rate.
    pub too_short: bool,
}

impl Sample {
    /// `None` unless `run` is complete and moved data in `direction`.
    pub fn of(run: &Run, direction: Direction, zone: &TimeZone) -> Option<Self> {
        let flow = run.flow(direction).filter(|_| run.is_complete())?;
        let (seconds, tcp) = (flow.total.seconds, flow.total.tcp.as_ref());
        let bytes = flow.total.bits_per_second * seconds / 8.0;
        let mut sample = Self {
            at: Moment::of(&run.time.to_zoned_datetime(zone.clone())),
            setup_seconds: flow.startup.map_or(0.0, |startup| startup.total_seconds().max(0.0)),
            ramp_seconds: 0.0,
            bytes_per_second: bytes / seconds,
            burst: Burst::of(flow).filter(|_| run.plan.time.is_some() || run.plan.streams == 1),
            rtt_seconds: rtt(flow),
            initial_window_bytes: INITIAL_WINDOW_BYTES * f64::from(run.plan.streams.max(1)),
            idle_rtts: if direction == Direction::Up { 1.0 } else { 0.0 },
            bytes,
            seconds,
            too_short: seconds < MIN_RUN_SECONDS,
        };
        if !(bytes >= 1.0 && bytes.is_finite() && seconds >= 1e-6) {
            return None;
        }
        if let Some(burst) = sample.burst {
            sample.settle_at(burst.sustained / 8.0);
        // A run with an omitted warm-up has no slow start in it.
        } else if run.plan.omit.is_zero() {
            match steady_rate(flow, sample.rtt_seconds) {
                Some(rate) => sample.settle_at(rate),
                None => {
                    sample.settle_by_rtt();
                    sample.too_short |=
                        sample.rtt_seconds.is_none() && seconds < MIN_STEADY_SECONDS;
                    sample.too_short |= tcp.and_then(|tcp| tcp.slow_start) == Some(true);
                }
            }
        }
        Some(sample)
    }

    /// The samples that say something about a transfer of `bytes`: small ones are left out
    /// where there are larger ones, unless they lasted long enough to show the rate.
    pub fn representative(mut samples: Vec<Self>, bytes: u64) -> Vec<Self> {
        let largest = samples.iter().map(|sample| sample.bytes).fold(0.0, f64::max);
        let large_enough = largest.min(bytes as f64) / 4.0;
        samples.retain(|s| s.bytes >= large_enough || (s.seconds >= 1.0 && !s.too_short));
        // A run that fitted into a burst allowance says nothing of a transfer that does not.
        let bursts = Vec::from_iter(samples.iter().filter_map(|sample| sample.burst));
        let fitted = |run: &Self, burst: &Burst| {
            let is_fast = 8.0 * run.bytes_per_second > 1.3 * burst.sustained;
            is_fast && run.bytes < 1.25 * burst.bytes && bytes as f64 > 1.25 * burst.bytes
        };
        samples.retain(|run| run.burst.is_some() || !bursts.iter().any(|burst| fitted(run, burst)));
        samples
    }

    fn settle_at(&mut self, bytes_per_second: f64) {
        self.bytes_per_second = bytes_per_second;
        self.ramp_seconds = (self.seconds - self.bytes / bytes_per_second).max(0.0);
    }

    /// Finds the rate that, after a textbook slow start, gives the time that the run took.
    fn settle_by_rtt(&mut self) {
        let most = MAX_RAMP_SHARE * self.seconds;
        // The ramp grows with the logarithm of the rate, so this converges in a few steps.
        for _ in 0..12 {
            let ramp = self.slow_start_seconds(f64::INFINITY).unwrap_or(0.0);
            self.too_short |= ramp > most;
            self.settle_at(self.bytes / (self.seconds - ramp.min(most)));
        }
    }

    /// The time that doubling the window each round trip loses against the steady rate, over
    /// the first `bytes`.
    fn slow_start_seconds(&self, bytes: f64) -> Option<f64> {
        let rtt = self.rtt_seconds?;
        let full_window = self.bytes_per_second * rtt;
        let (mut window, mut sent) = (self.initial_window_bytes, 0.0);
        let mut lost = self.idle_rtts * rtt;
        while window < full_window && sent + window < bytes {
            lost += rtt * (1.0 - window / full_window);
            sent += window;
            window *= 2.0;
        }
        Some(lost)
    }

    /// The part of the ramp that a transfer of `bytes` goes through.
    pub(super) fn ramp_for(&self, bytes: f64) -> f64 {
        let share = match (self.slow_start_seconds(bytes), self.slow_start_seconds(f64::INFINITY)) {
            (Some(part), Some(whole)) if part < whole => part / whole,
            _ => 1.0,
        };
        self.ramp_seconds * share
    }

    pub(super) fn startup_for(&self, bytes: f64) -> f64 {
        self.setup_seconds + self.ramp_for(bytes)
    }

    /// How long `bytes` would have taken at the time of this run.
    pub(super) fn seconds_for(&self, bytes: f64) -> f64 {
        let steady = |bytes: f64| bytes / self.bytes_per_second;
        let after_burst =
            |burst: Burst| steady(bytes - burst.excess_bytes).max(8.0 * bytes / burst.peak);
        self.startup_for(bytes) + self.burst.map_or(steady(bytes), after_burst)
    }

    /// How long the run itself took.
    pub(super) fn whole_seconds(&self) -> f64 {
        self.setup_seconds + self.seconds
    }

    /// How far off the time for `bytes` is, as a share, if the ramp is misjudged by half.
    pub(super) fn ramp_error(&self, bytes: f64) -> f64 {
        let misjudged_seconds = self.ramp_seconds / 2.0 * (bytes / self.bytes - 1.0).max(0.0);
        misjudged_seconds / self.seconds_for(bytes)
    }
}

/// The round trip with empty queues, as near as the run knows it.
fn rtt(flow: &Flow) -> Option<f64> {
    let of_tcp =
        flow.total.tcp.as_ref().and_then(|tcp| tcp.base_rtt_seconds.or(tcp.min_rtt_seconds));
    // Only a sender has TCP's figure; a TCP handshake takes one round trip too.
    let idle = flow.latency.and_then(|latency| Some(latency.before()?.median_seconds));
    let known = of_tcp.or(idle).or(flow.startup.and_then(|startup| startup.connect_seconds));
    known.filter(|seconds| (1e-6..60.0).contains(seconds))
}

/// In bytes per second, from the intervals after the connection has settled.
fn steady_rate(flow: &Flow, rtt: Option<f64>) -> Option<f64> {
    let settled = (SETTLING_RTTS * rtt.unwrap_or(0.0)).max(MIN_SETTLING_SECONDS);
    // A sender's own intervals show its buffer filling, not data arriving.
    let steady = flow.intervals.iter().filter(|i| i.start >= settled && i.basis != Basis::Sender);
    let (bytes, seconds) = steady.fold((0.0, 0.0), |(bytes, seconds), interval| {
        (bytes + interval.bytes as f64, seconds + interval.end - interval.start)
    });
    (seconds >= MIN_STEADY_SECONDS && bytes > 0.0).then(|| bytes / seconds)
}
