//! What a stream's thread tells its session beyond the engine's counts.

use super::{Burst, Delays, ExtraCounts, Timed};
use crate::lock;
use engine::{Bins, Histogram};
use std::{
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};
use wire::iperf2::{Opening, Reply, Stamp};

/// What is done for each read and write. Any of it costs some speed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Instruments {
    /// Fill in each row's [`ExtraCounts`]. The others need it.
    pub detailed: bool,
    pub histograms: Option<Bins>,
    pub write_times: bool,
    /// Acknowledge at once what is read.
    pub quick_ack: bool,
    /// Read each TCP stream no faster.
    pub read_bits_per_second: Option<u64>,
}

/// The wall clock, which iperf2 stamps on the wire.
pub(super) fn stamp_now() -> Stamp {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().into()
}

pub(super) fn stamp_of(past: Instant) -> Stamp {
    // A thread that is held up between reading the two clocks would be wrong by that long.
    let mut tries_left = 3;
    loop {
        let before = Instant::now();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        tries_left -= 1;
        if tries_left == 0 || before.elapsed() < Duration::from_micros(5) {
            return now.saturating_sub(before.saturating_duration_since(past)).into();
        }
    }
}

#[derive(Default)]
pub(super) struct StreamStats {
    /// Since the session last took it. Only a test that asks for detail pays for the lock.
    pub extra: Mutex<ExtraCounts>,
    pub delays: Mutex<Vec<Delays>>,
    pub bursts: Mutex<Vec<Burst>>,
    pub instruments: Instruments,
    pub first: OnceLock<FirstDatagram>,
    pub last: OnceLock<FinalDatagram>,
    pub reply: OnceLock<Reply>,
}

impl StreamStats {
    /// Adds a delay to the histogram of its kind, if those are kept.
    pub fn record(&self, timed: Timed, seconds: f64) {
        let Some(bins) = self.instruments.histograms else { return };
        let mut all = lock(&self.delays);
        let at = all.iter().position(|delays| delays.timed == timed).unwrap_or_else(|| {
            let worst = (f64::MIN, Stamp::default());
            all.push(Delays { timed, histogram: Histogram::new(bins), worst });
            all.len() - 1
        });
        all[at].histogram.record(seconds);
        if seconds > all[at].worst.0 {
            all[at].worst = (seconds, stamp_now());
        }
    }

    /// The same, and to the row's own delay.
    pub fn add_delay(&self, timed: Timed, seconds: f64) {
        lock(&self.extra).delay.add(seconds);
        self.record(timed, seconds);
    }
}

pub(super) struct FirstDatagram {
    pub opening: Opening,
    pub arrival: Instant,
    pub length: usize,
    /// Datagrams that were sent before this end listened, and so are not lost.
    pub missed: u64,
    /// By how much `arrival` is known to be too late.
    pub late_micros: AtomicU32,
}

impl FirstDatagram {
    /// The first datagrams wait for their stream's thread, and carry no arrival time. Later ones
    /// show how long that was: none can have travelled faster than the first by much.
    pub fn compare(&self, sent: Stamp, arrival: Instant) {
        let sent_after = sent.seconds_since(self.opening.prefix.sent);
        // iperf announces a scheduled start with a datagram, which waits for that start.
        let scheduled = self.opening.header.as_ref().is_some_and(|it| it.scheduled_start.is_some());
        if (0.0..1.0).contains(&sent_after) && !scheduled {
            let late = sent_after - (arrival.saturating_duration_since(self.arrival)).as_secs_f64();
            self.late_micros.fetch_max((late * 1e6) as u32, Ordering::Relaxed);
        }
    }

    /// When a stream of `datagrams` would end with no queue on the way: by its final datagram's
    /// stamp, or sooner by its rate, since a repeat may be stamped anew.
    pub fn end_of(&self, datagrams: u64, sent: Stamp) -> Option<Instant> {
        let rate = self.opening.header.as_ref().and_then(|header| header.rate_bits_per_second);
        let bits = 8.0 * datagrams as f64 * self.length as f64;
        let by_rate = rate.map_or(f64::MAX, |rate| bits / rate as f64);
        let seconds = sent.seconds_since(self.opening.prefix.sent).min(by_rate);
        self.true_arrival().checked_add(model::units::time_from_seconds(seconds)?)
    }

    pub fn true_arrival(&self) -> Instant {
        let late = Duration::from_micros(self.late_micros.load(Ordering::Relaxed).into());
        self.arrival.checked_sub(late).unwrap_or(self.arrival)
    }
}

pub(super) struct FinalDatagram {
    /// The datagrams sent, apart from those missed.
    pub total: u64,
    pub sent: Stamp,
    pub arrival: Instant,
}
