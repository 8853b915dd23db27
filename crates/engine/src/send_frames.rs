//! The loop that sends a frame in each period and nothing in between, as video does.

use crate::{Worker, payload};
use model::Plan;
use std::{
    io,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

/// What each stream sends, in place of an even rate.
#[derive(Debug, Clone, Copy)]
pub struct Frames {
    pub period: Duration,
    /// The sizes have a log-normal distribution.
    pub mean_bytes: f64,
    pub deviation_bytes: f64,
    /// Of a frame, and of a datagram: room for the protocol's fields.
    pub min_bytes: u32,
    /// Between the writes of one frame.
    pub gap: Duration,
    /// Puts the protocol's fields into a write or a datagram.
    pub mark: fn(&mut [u8], &Frame),
}

#[derive(Debug, Clone, Copy)]
pub struct Frame {
    /// The number of its period, from 1. A period that a slow frame overran has no frame.
    pub id: u64,
    pub previous_id: u64,
    pub bytes: u64,
    /// Still to send, this write included.
    pub remaining_bytes: u64,
    pub period: Duration,
    /// When the first frame was due.
    pub start: Instant,
}

impl Frames {
    const MAX_BYTES: f64 = i32::MAX as f64;

    fn draw_bytes(&self, random: &mut fastrand::Rng) -> u64 {
        let variance = (1.0 + (self.deviation_bytes / self.mean_bytes).powi(2)).ln();
        // Twelve uniform numbers are near enough to normal, and have no extreme tail.
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let bytes = self.mean_bytes * (variance.sqrt() * normal - variance / 2.0).exp();
        bytes.round().min(Self::MAX_BYTES) as u64
    }

    /// The frame after `previous_id`, when the first was due `elapsed` ago.
    fn next_id(&self, previous_id: u64, elapsed: Duration) -> u64 {
        let current = elapsed.as_nanos() as u64 / (self.period.as_nanos() as u64).max(1);
        current.max(previous_id) + 1
    }
}

/// Sends one write or datagram whole, and counts it, unless it is time to stop.
type Send<'a> = &'a mut dyn FnMut(&mut Worker, &mut [u8]) -> io::Result<()>;

pub(crate) fn run(worker: &mut Worker, frames: Frames, udp: bool, send: Send) -> io::Result<()> {
    let min = u64::from(frames.min_bytes);
    let length = min.max(worker.job().length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES).into());
    let (filler, mut buffer) = (payload::bytes(worker.job().payload), vec![0; length as usize]);
    let (mut random, start, mut previous_id) = (fastrand::Rng::new(), Instant::now(), 0);
    loop {
        let id = if previous_id == 0 { 1 } else { frames.next_id(previous_id, start.elapsed()) };
        let mut due = start + Duration::from_nanos(frames.period.as_nanos() as u64 * (id - 1));
        if !worker.sleep_until(due) {
            return Ok(());
        }
        let bytes = match worker.claim(frames.draw_bytes(&mut random).max(min)) {
            0 => return Ok(()),
            bytes if udp && (1..min).contains(&(bytes % length)) => bytes - bytes % length + min,
            bytes => bytes.max(min),
        };
        let period = frames.period;
        let mut frame = Frame { id, previous_id, bytes, remaining_bytes: bytes, period, start };
        while frame.remaining_bytes > 0 {
            if !worker.sleep_until(due) {
                return Ok(());
            }
            let size = frame.remaining_bytes.min(length) as usize;
            let data = &mut buffer[..size];
            data.copy_from_slice(&filler[random.usize(..=filler.len() - size)..][..size]);
            (frames.mark)(data, &frame);
            // A late write moves the rest, which would otherwise leave as a burst.
            due = Instant::now().max(due + frames.gap / 2) + frames.gap / 2;
            send(worker, data)?;
            frame.remaining_bytes -= size as u64;
        }
        previous_id = id;
    }
}

impl Worker {
    /// Returns false if it is time to stop, which ends the sleep.
    pub fn sleep_until(&self, due: Instant) -> bool {
        let (job, shared) = (self.job(), &self.shared);
        let end = job.time.filter(|_| job.stop_at_time).zip(shared.started.get());
        let end = end.map(|(time, at)| shared.epoch + Duration::from_nanos(*at) + job.omit + time);
        let wake = end.map_or(due, |end| end.min(due));
        while let Some(left) = wake.checked_duration_since(Instant::now()) {
            if shared.stop.load(Ordering::Relaxed) {
                break;
            }
            os::timer::park(left);
        }
        !self.should_stop()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(deviation_bytes: f64) -> Frames {
        Frames {
            period: Duration::from_millis(10),
            mean_bytes: 10_000.0,
            deviation_bytes,
            min_bytes: 0,
            gap: Duration::ZERO,
            mark: |_, _| {},
        }
    }

    #[test]
    fn sizes_have_the_mean_and_the_deviation_asked_for() {
        let random = &mut fastrand::Rng::with_seed(1);
        assert_eq!(frames(0.0).draw_bytes(random), 10_000);
        let sizes = Vec::from_iter((0..20_000).map(|_| frames(3000.0).draw_bytes(random) as f64));
        let mean = sizes.iter().sum::<f64>() / 20_000.0;
        let deviation = (sizes.iter().map(|n| (n - mean).powi(2)).sum::<f64>() / 20_000.0).sqrt();
        assert!((mean - 10_000.0).abs() < 100.0 && (deviation - 3000.0).abs() < 100.0);
    }

    #[test]
    fn only_a_period_that_has_passed_whole_is_skipped() {
        let next = |millis| frames(0.0).next_id(1, Duration::from_millis(millis));
        assert_eq!([1, 19, 20, 45].map(next), [2, 2, 3, 5]);
    }
}
