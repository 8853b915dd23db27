//! The rate at which a train leaves the path's slowest link, from its arrival times.

use analysis::stats::median;
use std::time::{Duration, Instant};
use wire::iperf3::watch::{Datagram, Dispersion, Train};

/// After this long without a part, the rest of a train was lost.
const END_WAIT: Duration = Duration::from_millis(120);
const MIN_PARTS: usize = 4;
/// Of the time that a train takes to arrive.
const SKIPPED_SHARE: f64 = 0.4;

/// In seconds since the train's first was sent, and arrived.
#[derive(Debug, Clone, Copy)]
struct Part {
    index: u16,
    sent: f64,
    arrived: f64,
}

#[derive(Debug, Default)]
pub(super) struct TrainArrivals {
    id: Option<u8>,
    /// The first and the last arrival, until the train has been reported.
    times: Option<(Instant, Instant)>,
    parts: Vec<Part>,
    frame_bytes: u64,
    highest: u16,
    count: u16,
    socket_drops: u32,
}

impl TrainArrivals {
    pub fn add(&mut self, part: Datagram, frame_bytes: u64, arrival: Instant) {
        let Datagram::TrainPart { id, index, count, sent_micros } = part else { return };
        if self.id.replace(id) != Some(id) {
            self.parts.clear();
            self.times = Some((arrival, arrival));
        } else if index <= self.highest {
            // One that was held back or duplicated says nothing of the link.
            return;
        }
        let Some((first, last)) = &mut self.times else { return };
        (*last, self.highest, self.frame_bytes) = (arrival, index, frame_bytes);
        self.count = count.min(Train::MAX_COUNT);
        let arrived = arrival.saturating_duration_since(*first).as_secs_f64();
        self.parts.push(Part { index, sent: f64::from(sent_micros) / 1e6, arrived });
    }

    /// The report on a train that has just ended, unless this host dropped some of it.
    pub fn finish(
        &mut self,
        now: Instant,
        socket_drops: impl Fn() -> Option<u32>,
    ) -> Option<Datagram> {
        let has_last = self.highest >= self.count.saturating_sub(1);
        self.times.take_if(|(_, last)| has_last || now - *last > END_WAIT)?;
        let drops = socket_drops().unwrap_or(0);
        let overflowed = std::mem::replace(&mut self.socket_drops, drops) != drops;
        let mut dispersion =
            dispersion(&self.parts, self.frame_bytes as f64).filter(|_| !overflowed)?;
        // From a fast sender, a shallow queue drops the whole end, which leaves no gaps.
        let missing = 1.0 - self.parts.len() as f32 / f32::from(self.count.max(1));
        dispersion.lost_share = dispersion.lost_share.max(missing);
        Some(Datagram::TrainReport { id: self.id?, dispersion })
    }
}

fn dispersion(mut parts: &[Part], frame_bytes: f64) -> Option<Dispersion> {
    // On a path that reorders, the last few may be far behind the others.
    let span = parts.last()?.arrived;
    let mut late = parts.len().saturating_sub(3).max(2 * MIN_PARTS)..parts.len();
    if let Some(gap) = late.find(|at| parts[*at].arrived - parts[at - 1].arrived > 0.75 * span) {
        parts = &parts[..gap];
    }
    // A shaper's burst is over early, even where a slow host draws it out.
    let last = parts.last()?.arrived;
    let skipped = parts.iter().take_while(|part| part.arrived < SKIPPED_SHARE * last).count();
    let tail = &parts[skipped.min(parts.len().checked_sub(MIN_PARTS)?)..];
    // Over a third of the tail each, so that one stall spoils fewer than half.
    let lag = (tail.len() / 3).max(1);
    let gaps = tail
        .iter()
        .zip(&tail[lag..])
        .map(|(early, late)| (late.arrived - early.arrived) / lag as f64);
    let bytes_per_second = frame_bytes / median(&gaps.collect::<Vec<_>>())?.max(1e-8);
    // The link set their spacing if they waited for each other, which those of one batch always do.
    let transit = parts.iter().map(|part| part.arrived - part.sent).fold(f64::INFINITY, f64::min);
    let sends = || tail.windows(2).filter(|pair| pair[1].sent > pair[0].sent);
    let waited = sends().filter(|pair| pair[1].sent + transit < pair[0].arrived).count();
    // A shallow queue shows by what it drops.
    let lost_share =
        1.0 - tail.len() as f32 / (f32::from(tail.last()?.index - tail[0].index) + 1.0);
    let met_queue = 2 * waited > sends().count() || lost_share > 0.4;
    let busy =
        (tail.len() as f64 * frame_bytes / bytes_per_second / (1.0 - SKIPPED_SHARE)).min(last);
    Some(Dispersion {
        bits_per_second: (8.0 * bytes_per_second) as f32,
        burst_bytes: (parts.len() as f64 * frame_bytes - bytes_per_second * last).max(0.0) as f32,
        queued_seconds: if met_queue { busy as f32 } else { 0.0 },
        lost_share,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Frames of 1000 bytes, sent at 2 Gbit/s through a token bucket. The sender may stall once.
    fn through(megabits: f64, burst_bytes: f64, count: u32, stall: (u32, f64)) -> Dispersion {
        let (rate, mut full_at) = (megabits * 125e3, 0.0f64);
        let part = |n: u32| {
            let sent = f64::from(n) * 4e-6 + if n >= stall.0 { stall.1 } else { 0.0 };
            full_at = full_at.max(sent) + 1000.0 / rate;
            Part { index: n as u16, sent, arrived: sent.max(full_at - burst_bytes / rate) }
        };
        dispersion(&Vec::from_iter((0..count).map(part)), 1000.0).unwrap()
    }

    #[test]
    fn the_rate_is_that_behind_a_shapers_burst() {
        for (megabits, burst_bytes, count) in
            [(5.0, 3000.0, 9), (100.0, 1000.0, 60), (500.0, 250e3, 560)]
        {
            let found = through(megabits, burst_bytes, count, (0, 0.0));
            assert!(
                (f64::from(found.bits_per_second) / megabits / 1e6 - 1.0).abs() < 0.01,
                "{found:?}"
            );
            assert!((f64::from(found.burst_bytes) - burst_bytes).abs() < 2000.0, "{found:?}");
            assert!(found.queued_seconds > 0.003, "{found:?}");
        }
    }

    #[test]
    fn a_train_that_met_no_queue_says_so_however_long_its_sender_stalled() {
        for stall in [(0, 0.0), (50, 0.02), (98, 0.02)] {
            assert_eq!(through(500.0, 250e3, 100, stall).queued_seconds, 0.0);
        }
        let found = through(100.0, 1000.0, 100, (20, 0.03));
        assert!((found.bits_per_second / 100e6 - 1.0).abs() < 0.01, "{found:?}");
    }
}
