//! Decides, by trying, whether a group's receivers should have their data acknowledged in batches.
//!
//! Linux acknowledges every packet at once while less than the low-water mark is waiting, and
//! otherwise only when the data is read (`__tcp_ack_snd_check`). Handling those ACKs takes about a
//! third of a busy sender's core. But fewer make the sender burstier, so they are thinned only
//! while that raises the rate, which it cannot where the path is the limit.

use portable_atomic::AtomicU64;
use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

/// Between two reads, and so between two ACKs. A network card holds interrupts about as long.
pub const PAUSE: Duration = Duration::from_micros(50);
/// Below 8 Gbit/s, a pause holds less than one large packet.
const MIN_BYTES_PER_NANO: f64 = 1.0;
const PERIOD_NANOS: u64 = 5_000_000;
/// Many streams take longer to change over, so each so many lengthen the period by as much again.
const STREAMS_TO_A_PERIOD: u64 = 48;
/// One period in so many tries the other way, after the first few trials.
const TRIAL_EVERY: u32 = 32;
const QUICK_TRIALS: u32 = 3;
/// Of the natural logarithm of the rate.
const MIN_GAIN: f64 = 0.06;

#[derive(Default)]
pub(crate) struct AckThinning {
    period_nanos: u64,
    is_on: AtomicBool,
    bytes: AtomicU64,
    period_start: AtomicU64,
    trials: Mutex<Trials>,
}

impl AckThinning {
    pub fn new(streams: u32) -> Self {
        Self {
            period_nanos: PERIOD_NANOS * (1 + u64::from(streams) / STREAMS_TO_A_PERIOD),
            ..Self::default()
        }
    }

    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Takes each read of each stream. No stream waits for another.
    pub fn follow(&self, bytes: u64, now: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
        let elapsed = || now.saturating_sub(self.period_start.load(Relaxed));
        if elapsed() >= self.period_nanos
            && let Ok(mut trials) = self.trials.try_lock()
            && elapsed() >= self.period_nanos
        {
            self.is_on.store(trials.end_period(self.bytes.swap(0, Relaxed), elapsed()), Relaxed);
            self.period_start.store(now, Relaxed);
        }
    }

    /// The share of the bytes that were acknowledged in batches, if thinning was ever tried.
    pub fn percent(&self) -> Option<u32> {
        let trials = self.trials.lock().ok().filter(|trials| trials.thinned_bytes > 0)?;
        Some((100.0 * trials.thinned_bytes as f64 / trials.all_bytes as f64).round() as u32)
    }
}

#[derive(Default)]
struct Trials {
    is_on: bool,
    /// What thinning has gained, smoothed over the trials.
    gain: f64,
    count: u32,
    /// Fast periods since the last trial.
    periods: u32,
    /// During a trial, and for one period after it: the rates of the period before it and of itself.
    before: Option<f64>,
    tried: Option<f64>,
    thinned_bytes: u64,
    all_bytes: u64,
}

impl Trials {
    /// Gives whether to thin in the next period.
    fn end_period(&mut self, bytes: u64, nanos: u64) -> bool {
        let rate = bytes as f64 / nanos as f64;
        self.all_bytes += bytes;
        self.thinned_bytes += if self.is_on { bytes } else { 0 };
        match (self.before, self.tried) {
            (Some(_), None) => self.tried = Some(rate),
            // Against both neighbours, so that a rate that grows or falls by itself is no gain.
            (Some(before), Some(tried)) => {
                let ratio = (2.0 * tried / (before + rate)).clamp(0.5, 2.0).ln();
                self.gain += (if self.is_on { -ratio } else { ratio } - self.gain) / 3.0;
                (self.before, self.tried, self.periods, self.count) =
                    (None, None, 0, self.count + 1);
            }
            _ if rate < MIN_BYTES_PER_NANO => self.gain /= 2.0,
            _ => {
                self.periods += 1;
                let gap = if self.count < QUICK_TRIALS { 1 } else { TRIAL_EVERY };
                self.before = (self.periods >= gap).then_some(rate);
            }
        }
        let is_trial = self.before.is_some() && self.tried.is_none();
        self.is_on = (self.gain > MIN_GAIN) != is_trial;
        self.is_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share thinned in ten seconds, given the Gbit/s by the period and by whether it is thinned.
    fn thinned(gigabits: impl Fn(u64, bool) -> f64) -> Option<u32> {
        let thinning = AckThinning::new(1);
        for period in 1..=2000 {
            let bytes = gigabits(period, thinning.is_on()) / 8.0 * PERIOD_NANOS as f64;
            thinning.follow(bytes as u64, period * PERIOD_NANOS);
        }
        thinning.percent()
    }

    #[test]
    fn acks_are_thinned_only_while_that_raises_the_rate() {
        assert_eq!(thinned(|_, on| if on { 60.0 } else { 45.0 }), Some(98));
        assert_eq!(thinned(|_, _| 25.0), Some(3), "a full link has only the trials");
        assert_eq!(
            thinned(|period, _| 8.0 + period as f64 / 4.0),
            Some(3),
            "a rate that grows by itself"
        );
        assert_eq!(
            thinned(|_, on| if on { 12.0 } else { 25.0 }),
            Some(1),
            "bursts overflow a queue"
        );
        assert_eq!(thinned(|_, _| 5.0), None);
        let for_half = thinned(|period, on| if on || period > 1000 { 40.0 } else { 30.0 }).unwrap();
        assert!((50..60).contains(&for_half), "{for_half}");
    }
}
